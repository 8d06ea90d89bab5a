sources += files(
  'backend_set.c',
  'damage.c',
  'host_tables.c',
  'hosts_timeline.c',
  'live.c',
  'recorded_hosts.c',
  'remote_clock.c',
  'replay.c',
  'sampler.c',
  'stream.c',
  'unpacking_pipe.c',
)
subdir('ssh')
