sources += files(
  'backend_set.c',
  'damage.c',
  'live.c',
  'replay.c',
  'sampler.c',
)
