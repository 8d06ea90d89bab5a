sources += files('client_totals.c', 'clients.c', 'drm.c', 'fdinfo.c', 'kfd.c', 'open_nodes.c')
