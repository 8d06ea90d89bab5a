sources += files('disks.c', 'filesystems.c')
