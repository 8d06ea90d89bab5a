sources += files(
  'batch.c',
  'batch_hosts.c',
  'check_line.c',
  'counter_options.c',
  'host_plan.c',
  'interactive.c',
  'interactive_hosts.c',
  'key_options.c',
  'leftovers.c',
  'log_info.c',
  'main.c',
  'messages.c',
  'options.c',
  'run.c',
  'run_plan.c',
  'run_plan_hosts.c',
  'run_plan_period.c',
  'signals.c',
  'trace_options.c',
  'where_option.c',
)

subdir('doctor')
