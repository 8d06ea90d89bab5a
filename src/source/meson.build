sources += files(
  'backend_set.c',
  'damage.c',
  'live.c',
  'recorded_hosts.c',
  'replay.c',
  'sampler.c',
)
