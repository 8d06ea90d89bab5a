sources += files(
  'collector.c',
  'columns.c',
  'controllers.c',
  'hierarchy_status.c',
  'membership.c',
  'oom.c',
  'shm.c',
  'traffic.c',
  'tree.c',
)

subdir('runtimes')
