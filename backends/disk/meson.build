sources += files('disks.c', 'ext4_errors.c', 'filesystems.c', 'stacks.c')
