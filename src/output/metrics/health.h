/* Reports the state of sampling, and which tables could be read. */
#pragma once

#include "model/snapshot.h"
#include "output/metrics/exposition.h"

void expose_health(struct exposition *exposition, const struct snapshot *snapshot);
/* Writes the same facts as JSON, with the reasons. `snapshot` is NULL before the first sample. */
void print_health(struct buffer *out, const char *status, const struct snapshot *snapshot);
