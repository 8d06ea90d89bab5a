sources += files('canvas.c', 'crash_restore.c', 'terminal.c')
