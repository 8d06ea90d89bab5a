sources += files(
  'cgroup_hierarchy.c',
  'events.c',
  'fd_scan.c',
  'links.c',
  'mounts.c',
  'netlink.c',
  'perf.c',
  'pressure.c',
  'procfs.c',
  'socket_names.c',
  'text_limits.c',
  'users.c',
)
