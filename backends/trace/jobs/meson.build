sources += files(
  'account.c',
  'classify.c',
  'collector.c',
  'columns.c',
  'counters.c',
  'known_frames.c',
  'members.c',
  'progress.c',
  'suspects.c',
  'watched.c',
  'watcher.c',
  'watchpoint.c',
)
