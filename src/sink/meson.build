sources += files(
  'check.c',
  'check_hosts.c',
  'every_sink.c',
  'excerpt.c',
  'output_sink.c',
  'print.c',
  'progress.c',
  'record_sink.c',
  'recorder.c',
  'report_sink.c',
  'report_writer.c',
  'screen_recording.c',
  'shared_output.c',
  'shared_stacks.c',
  'sink.c',
  'stacks_verdict.c',
  'stream_sink.c',
  'summary_sink.c',
  'trace_warnings.c',
)

subdir('alert')
subdir('bundle')
subdir('redact')
subdir('serve')
