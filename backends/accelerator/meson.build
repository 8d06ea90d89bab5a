sources += files(
  'activity.c',
  'collector.c',
  'columns.c',
  'devices.c',
  'events.c',
  'faults.c',
  'numa_nodes.c',
  'numbering.c',
  'pci.c',
  'placement.c',
  'reading.c',
  'rows.c',
  'state.c',
  'sysfs.c',
  'vendor.c',
)

subdir('clients')
subdir('vendors')
