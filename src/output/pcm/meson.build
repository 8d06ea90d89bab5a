sources += files('formats.c', 'history.c', 'metrics.c')
