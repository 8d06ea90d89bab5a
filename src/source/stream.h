/* The source that reads a recording from a pipe, as it arrives: `--replay -`, or a FIFO. */
#pragma once

#include "source/source.h"

/* Waits for the first sample, so that ssh can ask for a password before a screen opens. */
struct sample_source *stream_open(const struct schema *schema, const char *path,
                                  struct buffer *problem);
