sources += files(
  'accelerators.c',
  'annotations.c',
  'chrome_trace.c',
  'flame_graph.c',
  'html.c',
  'incidents.c',
  'job_time.c',
  'limits.c',
  'markup.c',
  'msprof.c',
  'msprof_os_runtime.c',
  'plot.c',
  'processes.c',
  'run_summary.c',
  'samples.c',
  'summary.c',
  'traces.c',
  'usage.c',
)

sources += custom_target(
  'built_in_script',
  input: 'flame_graph.js',
  output: 'built_in_script.c',
  command: [find_program('embed_script.py'), '@OUTPUT@', '@INPUT@'],
)
