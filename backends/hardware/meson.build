sources += files('collector.c', 'cpu_heat.c', 'memory_errors.c', 'pcie_errors.c')
