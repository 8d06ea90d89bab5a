sources += files(
  'ascend.c',
  'library.c',
  'metax.c',
  'nvidia.c',
  'registry.c',
  'supervisor.c',
  'vendor_process.c',
)
