core_sources += files(
  'base.c',
  'buffer.c',
  'clock.c',
  'descriptors.c',
  'errand.c',
  'file.c',
  'moment.c',
  'nearest.c',
  'scan.c',
  'text.c',
  'unicode.c',
  'units.c',
)
