sources += files(
  'accumulator.c',
  'baseline.c',
  'machine.c',
  'row_totals.c',
  'series.c',
  'state_totals.c',
  'step.c',
  'tables.c',
  'usage.c',
  'usage_cards.c',
  'usage_cgroups.c',
  'usage_processes.c',
)
