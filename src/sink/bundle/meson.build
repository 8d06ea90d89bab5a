sources += files(
  'archive.c',
  'ascend.c',
  'bundle.c',
  'cores.c',
  'files.c',
  'machine.c',
  'modules.c',
  'subprocess.c',
)
