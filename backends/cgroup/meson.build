sources += files(
  'collector.c',
  'columns.c',
  'controllers.c',
  'disk_sums.c',
  'hierarchy_status.c',
  'membership.c',
  'oom.c',
  'restarts.c',
  'shm.c',
  'traffic.c',
  'tree.c',
)

subdir('runtimes')
