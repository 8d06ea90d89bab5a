sources += files('figures.c', 'formats.c', 'history.c')
