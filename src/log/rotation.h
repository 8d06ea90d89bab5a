/* Old recordings: a full FILE becomes FILE.000001, FILE.000002 and so on, the highest the newest.
 */
#pragma once

#include "util/buffer.h"

#define LEAST_MAX_SIZE (UINT64_C(64) << 10)

/* A zeroed one keeps everything in one file. */
struct rotation {
    uint64_t max_size;
    enum {
        KEEP_ALL,
        KEEP_FILES,
        KEEP_FOR
    } keeps;
    int64_t keep; /* so many old files, or nanoseconds */
};

/* Takes the value of --keep: a number of files, or a length of time. */
bool rotation_parse_keep(struct rotation *rotation, const char *argument, struct buffer *problem);

/* Files also end at each multiple of this on the wall clock; 0 if they do not. */
int64_t rotation_period(const struct rotation *rotation);

bool rotate_away(const char *path, struct buffer *problem);
/* Deletes only recordings, with such a name, that nobody is writing. */
void prune_rotated(const char *path, const struct rotation *rotation);
