sources += files(
  'dialog.c',
  'flame_view.c',
  'list.c',
  'list_draw.c',
  'list_layout.c',
  'prompt.c',
  'widgets.c',
)
