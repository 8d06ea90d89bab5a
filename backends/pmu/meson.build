# Only its headers are needed to build: the library is loaded when a name needs it.
cc.has_header('perfmon/pfmlib_perf_event.h', required: true)

pmu_sources = files(
  'attach.c',
  'collector.c',
  'counts.c',
  'devices.c',
  'event.c',
  'figures.c',
  'generic.c',
  'libpfm.c',
  'meter.c',
  'names.c',
  'reasons.c',
  'recipes.c',
  'resctrl.c',
  'tables.c',
  'targets.c',
  'turns.c',
)
