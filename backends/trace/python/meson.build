sources += files('code.c', 'frames.c', 'interpreter.c', 'join.c', 'layouts.c', 'line_table.c', 'threads.c')
