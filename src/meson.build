core_sources = []
subdir('util')
subdir('model')
subdir('log')
subdir('output')
subdir('app')
