sources += files('job.c', 'output_tee.c', 'subreaper.c')
