/* Writes stacks in the folded form that flame graph tools read. */
#pragma once

#include "query/flame.h"

/* Writes a line for each stack: "process;outer;inner COUNT", in samples or microseconds. */
void write_folded(const struct flame *flame, struct buffer *out);
