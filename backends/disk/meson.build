sources += files('disks.c', 'filesystems.c', 'stacks.c')
