sources += files(
  'collector.c',
  'columns.c',
  'devices.c',
  'events.c',
  'pci.c',
  'reading.c',
  'rows.c',
  'state.c',
  'sysfs.c',
  'vendor.c',
)

subdir('clients')
subdir('vendors')
