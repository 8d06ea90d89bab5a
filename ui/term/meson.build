sources += files(
  'actions.c',
  'canvas.c',
  'crash_restore.c',
  'default_keymap.c',
  'keymap.c',
  'terminal.c',
)
