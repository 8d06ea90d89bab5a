sources += files(
  'drilldown.c',
  'event_history.c',
  'finding_history.c',
  'messages.c',
  'page.c',
  'playback.c',
  'series_retention.c',
  'shown_row.c',
  'trace_state.c',
  'ui_state.c',
)
