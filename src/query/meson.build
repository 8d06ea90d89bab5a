sources += files(
  'aggregate.c',
  'card_use.c',
  'cgroup_match.c',
  'comparison.c',
  'expression.c',
  'filter.c',
  'flame.c',
  'job_time.c',
  'launches.c',
  'name_pattern.c',
  'overview.c',
  'profile_functions.c',
  'quantity.c',
  'snapshot_filter.c',
  'sort.c',
  'stack_groups.c',
  'stack_labels.c',
  'trace_filter.c',
  'tree.c',
  'view.c',
)

subdir('period')
