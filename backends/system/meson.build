sources += files(
  'cpu.c',
  'huge_pages.c',
  'load.c',
  'memory.c',
  'nodes.c',
  'sensors.c',
  'temperatures.c',
)
