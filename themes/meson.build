themes = files(
  'default.ini',
  'light.ini',
  'high-contrast.ini',
  'monochrome.ini',
  'dracula.ini',
  'gruvbox.ini',
  'nord.ini',
)

built_in_themes = custom_target(
  'built_in_themes',
  input: themes,
  output: 'built_in_themes.c',
  command: [find_program('../scripts/embed_themes.py'), '@OUTPUT@', '@INPUT@'],
)

# The program has its own copies; these are for users to start from.
install_data(themes, install_dir: get_option('datadir') / 'hwtop' / 'themes')
