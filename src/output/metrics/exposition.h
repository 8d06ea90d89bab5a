/* Prometheus's text format, version 0.0.4. */
#pragma once

#include "util/buffer.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4"

struct exposition {
    struct buffer *out;
    bool headers_only;              /* every family's HELP and TYPE, and no samples */
    const char *name, *type, *help; /* of the family being written */
    bool has_header;
};

/* A family with no sample leaves nothing behind. The strings must last until the next one. */
void expose_family(struct exposition *exposition, const char *name, const char *type,
                   const char *help);
/* `labels` is what label_add made, and may be NULL. */
void expose_sample(struct exposition *exposition, const char *labels, double value);

/* An empty value is no label. A byte that is not UTF-8 is spelled out as \xNN. */
void label_add(struct buffer *labels, const char *name, const char *value);
