sources += files('client_totals.c', 'clients.c', 'drm.c', 'fd_scan.c', 'fdinfo.c', 'kfd.c')
