sources += files(
  'activity.c',
  'collector.c',
  'columns.c',
  'devices.c',
  'events.c',
  'faults.c',
  'numbering.c',
  'pci.c',
  'reading.c',
  'rows.c',
  'state.c',
  'sysfs.c',
  'vendor.c',
)

subdir('clients')
subdir('vendors')
