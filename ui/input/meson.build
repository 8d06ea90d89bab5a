sources += files(
  'container_actions.c',
  'dispatch.c',
  'environment_actions.c',
  'list_actions.c',
  'navigation.c',
  'period_actions.c',
  'playback_actions.c',
  'process_actions.c',
  'stack_actions.c',
  'trace_actions.c',
)
