sources += files(
  'events.c',
  'key_map.c',
  'reason.c',
  'request.c',
  'request_line.c',
  'row.c',
  'schema.c',
  'snapshot.c',
  'table.c',
  'trace_spec.c',
  'value.c',
)
