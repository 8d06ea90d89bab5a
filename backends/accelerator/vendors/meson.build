sources += files(
  'amd.c',
  'ascend.c',
  'habana.c',
  'intel.c',
  'library.c',
  'metax.c',
  'nvidia.c',
  'registry.c',
  'supervisor.c',
  'vendor_process.c',
)
