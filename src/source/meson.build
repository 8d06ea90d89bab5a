sources += files('backend_set.c', 'replay.c', 'sampler.c')
