/* Appends to a recording on disk. These calls block on the disk, so run them on a worker thread. */
#pragma once

#include "log/rotation.h"
#include "log/writer.h"

struct log_file {
    char *name; /* as the user gave it */
    char *path; /* with links resolved */
    struct rotation rotation;
    int fd;
    uint64_t size;
    int64_t written_ns;             /* wall time of the last write */
    int64_t latest_ns;              /* highest wall time of any write, as the clock can step back */
    int last_number;                /* of the last file that this run rotated */
    bool rotation_due, pruning_due; /* stay set while a shortage delays the work */
    bool warned_of_delay, warned_of_cuts; /* for the current file */
    struct {
        bool begun;
        int64_t first_ns, stepped_ns; /* monotonic times of the first sample and the last step */
        int64_t offset_ns;            /* wall time minus monotonic time */
    } clock;
    string_vector notices; /* messages for the user; the caller removes them */
    struct log_writer writer;
    struct buffer frames, out;
};

/*
 * On failure, each returns false and adds the reason to `problem`. Call log_file_close even after
 * log_file_open has failed.
 */
bool log_file_open(struct log_file *file, const char *name, struct rotation rotation,
                   const struct filter *filter, struct buffer *problem);
bool log_file_add(struct log_file *file, const struct snapshot *snapshot, struct buffer *problem);
/* Appends whole frames in one write. On failure the file is left as it was. */
bool log_file_append(struct log_file *file, const struct buffer *frames, struct buffer *problem);
/* Writes the index of the last segment, and syncs the file. */
bool log_file_finish(struct log_file *file, struct buffer *problem);
void log_file_close(struct log_file *file);
