sources += files(
  'host_list.c',
  'ini_file.c',
  'settings.c',
  'settings_file.c',
  'theme.c',
  'theme_files.c',
  'theme_timed_reads.c',
)
