sources += files('client_totals.c', 'clients.c', 'drm.c', 'fdinfo.c', 'open_nodes.c')
