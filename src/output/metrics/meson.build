sources += files(
  'by_program.c',
  'exposition.c',
  'health.c',
  'mapping.c',
  'metrics.c',
  'rate_totals.c',
  'series.c',
)
