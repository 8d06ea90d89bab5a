/* Appending to a recording on disk. These calls wait for the disk, so they belong on a worker. */
#pragma once

#include "log/rotation.h"
#include "log/writer.h"

struct log_file {
    char *name; /* as the user gave it */
    char *path; /* with links resolved */
    struct rotation rotation;
    int fd;
    uint64_t size;
    int64_t written_ns; /* wall time of the last write */
    int64_t latest_ns;  /* the same, unless the clock has stepped back since an earlier write */
    int last_number;    /* that this run gave to a rotated file */
    bool rotation_due, pruning_due;       /* they stay set while a shortage delays the work */
    bool warned_of_delay, warned_of_cuts; /* since this file was begun */
    struct {
        bool begun;
        int64_t first_ns, stepped_ns; /* monotonic: the first sample, and the last step */
        int64_t offset_ns;            /* wall time less monotonic time */
    } clock;
    string_vector notices; /* for the user; the caller takes them */
    struct log_writer writer;
    struct buffer frames, out;
};

/* Each returns false and says why in `problem`. Call log_file_close whatever happened. */
bool log_file_open(struct log_file *file, const char *name, struct rotation rotation,
                   const struct filter *filter, struct buffer *problem);
bool log_file_add(struct log_file *file, const struct snapshot *snapshot, struct buffer *problem);
/* Whole frames, in one write. If it fails, the file is left as it was. */
bool log_file_append(struct log_file *file, const struct buffer *frames, struct buffer *problem);
/* Ends the chapter, and syncs. */
bool log_file_finish(struct log_file *file, struct buffer *problem);
void log_file_close(struct log_file *file);
