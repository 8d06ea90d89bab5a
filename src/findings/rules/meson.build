sources += files('accelerators.c', 'cpu.c', 'io.c', 'memory.c', 'registry.c', 'tasks.c')
