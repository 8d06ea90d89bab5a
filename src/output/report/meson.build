sources += files(
  'accelerators.c',
  'annotations.c',
  'chrome_trace.c',
  'html.c',
  'msprof.c',
  'msprof_os_runtime.c',
  'plot.c',
  'processes.c',
  'run_summary.c',
  'summary.c',
  'traces.c',
)
