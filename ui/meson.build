sources += files('header_footer.c', 'timeline_bar.c', 'ui.c')

subdir('input')
subdir('pages')
subdir('state')
subdir('term')
subdir('widgets')
