sources += files(
  'archive.c',
  'ascend.c',
  'bundle_sink.c',
  'cores.c',
  'files.c',
  'machine.c',
  'modules.c',
  'subprocess.c',
)
