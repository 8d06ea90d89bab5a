sources += files('redactor.c', 'sentences.c', 'texts.c')
