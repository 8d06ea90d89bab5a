/* Which line of the source each part of a code object's bytecode belongs to. */
#pragma once

#include "util/vector.h"

struct line_range {
    uint32_t end; /* in bytes of bytecode; the range starts where the one before it ends */
    int line;     /* 0 for instructions that belong to no line */
};

typedef VECTOR(struct line_range) line_table;

/* Decodes co_lnotab or co_linetable, in the format of Python 3.`minor`. Any bytes are safe. */
void line_table_decode(line_table *table, int minor, int first_line, const uint8_t *bytes,
                       size_t size);
/* The range that has this offset, and its start. Beyond the table, the range has no line. */
struct line_range line_table_find(const line_table *table, uint32_t offset, uint32_t *start);
