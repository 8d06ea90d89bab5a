sources += files(
  'attach.c',
  'collector.c',
  'counter_group.c',
  'counter_rows.c',
  'derived_rows.c',
  'errors.c',
  'multiplex.c',
  'powercap.c',
  'resctrl.c',
  'tables.c',
  'targets.c',
)

subdir('events')
