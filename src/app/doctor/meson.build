sources += files('checks.c', 'doctor.c', 'fixes.c')
