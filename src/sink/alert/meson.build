sources += files('alert_sink.c', 'command.c', 'queue.c')
