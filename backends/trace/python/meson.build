sources += files(
  'code.c',
  'frames.c',
  'interpreter.c',
  'join.c',
  'layouts.c',
  'line_table.c',
  'samples.c',
  'threads.c',
  'timed_reader.c',
  'variables.c',
  has_bpf ? 'walks.c' : 'without_walks.c',
)
