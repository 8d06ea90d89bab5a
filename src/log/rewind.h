/* The rewind buffer: the latest samples of a live run, kept as a recording in limited memory. */
#pragma once

#include "log/reader.h"
#include "log/writer.h"

struct rewind {
    struct log *log; /* one source for each segment, so that the oldest can be freed */
    struct log_writer writer;
    uint64_t limit;
    bool too_small; /* the latest sample does not fit even when cut; the buffer is empty */
};

void rewind_init(struct rewind *rewind, const struct schema *schema, const struct filter *filter,
                 uint64_t limit);
void rewind_free(struct rewind *rewind);
/* A smaller limit drops old samples when the next one is added. */
void rewind_set_limit(struct rewind *rewind, uint64_t limit);

void rewind_add(struct rewind *rewind, const struct snapshot *snapshot);
/* Adds all its segments and their indexes to `out`, without a log header. */
void rewind_export(const struct rewind *rewind, struct buffer *out);
