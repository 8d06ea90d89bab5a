sources += files(
  'alert_state.c',
  'attribution.c',
  'engine.c',
  'explanations.c',
  'replay.c',
  'rule_api.c',
  'tables.c',
  'thresholds.c',
)

subdir('rules')
subdir('hosts')
subdir('incidents')
