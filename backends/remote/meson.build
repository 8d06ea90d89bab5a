sources += files('collector.c', 'columns.c', 'discovery.c', 'fuse.c', 'lustre.c', 'nfs.c', 'waiters.c')
