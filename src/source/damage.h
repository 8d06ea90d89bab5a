/* Describes the parts of recordings that could not be read. */
#pragma once

#include "log/reader.h"

/* The size of an incomplete last frame. It is 0 for a file that is still being written. */
uint64_t torn_bytes(const struct log_source *source);
/* Adds a line for each damaged place, truncated file and lost file that has been found so far. */
void report_damage(const struct log *log, string_vector *lines);
