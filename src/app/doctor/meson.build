sources += files(
  'accelerators.c',
  'cgroups.c',
  'checks.c',
  'doctor.c',
  'kernel.c',
  'pmu.c',
  'processes.c',
  'tracing.c',
)
