sources += files(
  'footer.c',
  'header.c',
  'layout.c',
  'row_marks.c',
  'scope_line.c',
  'tab_bar.c',
  'timeline_bar.c',
  'ui.c',
)

subdir('input')
subdir('pages')
subdir('state')
subdir('term')
subdir('widgets')
