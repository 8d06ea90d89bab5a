/* Reads /dev/kmsg without ever waiting. Under --sysroot it can be a plain file of records. */
#pragma once

#include "backends/backend.h"
#include "backends/kernel_log/record.h"

struct log_reader {
    int fd; /* the owner sets it to -1 first */
    bool is_device;
    struct reason failure; /* why `fd` is not open */
    int64_t tried_ns;
    bool has_caught_up; /* all the records from before hwtop's start have been read */
    uint64_t next_sequence;
    bool skips_known;     /* a plain file is being read again from its start */
    struct buffer unread; /* the start of a line whose end has not been read yet */
    int64_t read_uptime_ns;
};

/* `uptime_ns` is the record's time on the sample's clock. `lost` records came just before it. */
typedef void record_taker(void *context, const struct log_record *record, int64_t uptime_ns,
                          uint64_t lost);

/* Gives the new records to `take`. In a flood, the rest waits for the next sample. */
void log_reader_read(struct log_reader *reader, const struct sample_context *ctx,
                     record_taker *take, void *context);
void log_reader_close(struct log_reader *reader);
