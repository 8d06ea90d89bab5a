sources += files(
  'abbreviation.c',
  'dialog.c',
  'flame_view.c',
  'graph.c',
  'list.c',
  'list_draw.c',
  'list_layout.c',
  'prompt.c',
  'series.c',
  'stack_view.c',
  'widgets.c',
  'zoomed_series.c',
)
