sources += files(
  'accumulate.c',
  'aggregate.c',
  'cgroup_match.c',
  'filter.c',
  'flame.c',
  'name_pattern.c',
  'snapshot_filter.c',
  'sort.c',
  'tree.c',
  'view.c',
)
