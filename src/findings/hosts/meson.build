sources += files('host_findings.c', 'verdicts.c')
