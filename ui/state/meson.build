sources += files(
  'drilldown.c',
  'event_history.c',
  'finding_history.c',
  'playback.c',
  'series.c',
  'series_retention.c',
  'trace_state.c',
)
