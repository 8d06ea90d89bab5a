sources += files(
  'amd.c',
  'amd_metrics.c',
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
