sources += files('keymap.c', 'list_actions.c', 'navigation.c', 'process_actions.c')
