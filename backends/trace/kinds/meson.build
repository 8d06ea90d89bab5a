sources += files('profile.c')
if has_bpf
  sources += files(
    'calls.c',
    'disk.c',
    'files.c',
    'function.c',
    'offcpu.c',
    'pthread.c',
    'thread_library.c',
  )
endif
