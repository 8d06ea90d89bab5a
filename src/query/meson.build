sources += files(
  'accumulate.c',
  'aggregate.c',
  'cgroup_match.c',
  'filter.c',
  'flame.c',
  'name_pattern.c',
  'profile_functions.c',
  'snapshot_filter.c',
  'sort.c',
  'trace_filter.c',
  'tree.c',
  'view.c',
)
