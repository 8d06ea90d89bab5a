sources += files(
  'actions.c',
  'canvas.c',
  'crash_restore.c',
  'default_keymap.c',
  'key_names.c',
  'keymap.c',
  'named_keymaps.c',
  'rebinding.c',
  'terminal.c',
)
