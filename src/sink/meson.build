sources += files('recorder.c', 'report_sink.c', 'screen_recording.c', 'trace_warnings.c')

subdir('bundle')
subdir('serve')
