# The folder above lists the files that a build without tracing has too.
sources += files(
  'capture.c',
  'descriptors.c',
  'futex_waits.c',
  'gil_queue.c',
  'progress_marks.c',
  'single_sample.c',
  'stack_reader.c',
  'task_state.c',
  'waits.c',
)
