/* Prometheus's text format, version 0.0.4. */
#pragma once

#include "util/buffer.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4"

struct exposition {
    struct buffer *out;
    bool headers_only;              /* write each family's HELP and TYPE, but no samples */
    const char *name, *type, *help; /* of the family being written */
    bool has_header;
};

/*
 * Starts a metric family. Nothing is written until its first sample. The strings must stay valid
 * until the next family starts.
 */
void expose_family(struct exposition *exposition, const char *name, const char *type,
                   const char *help);
/* `labels` is text from label_add, or NULL. */
void expose_sample(struct exposition *exposition, const char *labels, double value);

/* Adds nothing if the value is empty. Writes a byte that is not UTF-8 as \xNN. */
void label_add(struct buffer *labels, const char *name, const char *value);
