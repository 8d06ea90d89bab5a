sources += files(
  'accelerators.c',
  'containers.c',
  'contention.c',
  'cpu.c',
  'explanations.c',
  'io.c',
  'io_waits.c',
  'memory.c',
  'registry.c',
  'tasks.c',
)
