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
    int64_t written_ns; /* wall time */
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

/* For a newer or foreign file, `problem` says so. */
enum header_verdict judge_log_file(int fd, const char *name, uint32_t *version,
                                   struct buffer *problem);
bool log_file_is_locked(int fd);
/* Whether a regular file has a log's header, of any version. */
bool is_log_file(const char *path);
