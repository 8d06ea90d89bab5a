sources += files(
  'backend_set.c',
  'damage.c',
  'live.c',
  'recorded_hosts.c',
  'remote_clock.c',
  'replay.c',
  'sampler.c',
  'stream.c',
  'unpacking_pipe.c',
)
subdir('ssh')
