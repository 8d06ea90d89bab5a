/* The source that samples this machine, or the files under --sysroot. */
#pragma once

#include "source/source.h"

/* `sysroot` may be NULL. The schema must outlive the source. */
struct sample_source *live_open(const struct schema *schema, const char *sysroot,
                                struct buffer *problem);
