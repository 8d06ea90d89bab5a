sources += files('cpu.c', 'findings.c', 'load.c', 'memory.c', 'sensors.c')
