sources += files(
  'collector.c',
  'columns.c',
  'events.c',
  'mount_points.c',
  'patterns.c',
  'reader.c',
  'record.c',
)
