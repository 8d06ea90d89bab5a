sources += files(
  'csv.c',
  'folded.c',
  'json.c',
  'list_columns.c',
  'period_totals.c',
  'printer.c',
  'stacks_text.c',
  'summary.c',
  'text.c',
  'trace_text.c',
)

subdir('metrics')
subdir('pcm')
subdir('report')
