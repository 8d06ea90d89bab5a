sources += files(
  'calls.c',
  'disk.c',
  'files.c',
  'function.c',
  'offcpu.c',
  'profile.c',
  'pthread.c',
  'thread_library.c',
)
