/* The latest samples of a live run, as a recording in bounded memory. */
#pragma once

#include "log/reader.h"
#include "log/writer.h"

struct rewind {
    struct log *log; /* with a volume for each chapter, so that the oldest can go */
    struct log_writer writer;
    uint64_t limit;
    bool too_small; /* for the latest sample, even when that is cut; the buffer is empty */
};

void rewind_init(struct rewind *rewind, const struct schema *schema, const struct filter *filter,
                 uint64_t limit);
void rewind_free(struct rewind *rewind);

void rewind_add(struct rewind *rewind, const struct snapshot *snapshot);
/* Adds all its chapters, as they would follow a log header. */
void rewind_export(const struct rewind *rewind, struct buffer *out);
