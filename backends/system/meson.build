sources += files('cpu.c', 'load.c', 'memory.c', 'sensors.c')
