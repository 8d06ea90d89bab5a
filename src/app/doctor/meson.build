sources += files(
  'accelerators.c',
  'cgroups.c',
  'checks.c',
  'doctor.c',
  'pmu.c',
  'processes.c',
  'tracing.c',
)
