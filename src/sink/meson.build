sources += files(
  'check.c',
  'excerpt.c',
  'print.c',
  'record_sink.c',
  'recorder.c',
  'report_sink.c',
  'report_writer.c',
  'screen_recording.c',
  'sink.c',
  'trace_warnings.c',
)

subdir('alert')
subdir('bundle')
subdir('redact')
subdir('serve')
