/* How sampling is going, and which back ends' tables could be read. */
#pragma once

#include "model/snapshot.h"
#include "output/metrics/exposition.h"

void expose_health(struct exposition *exposition, const struct snapshot *snapshot);
/* The same as JSON, with the reasons. `snapshot` is NULL before the first. */
void print_health(struct buffer *out, const char *status, const struct snapshot *snapshot);
