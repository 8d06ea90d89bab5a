sources += files(
  'app.c',
  'batch.c',
  'counter_options.c',
  'interactive.c',
  'leftovers.c',
  'log_info.c',
  'main.c',
  'options.c',
  'report_setup.c',
  'trace_options.c',
)

subdir('doctor')
