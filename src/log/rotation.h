/* Old recordings: a full FILE becomes FILE.000001, FILE.000002 and so on, the highest the newest.
 */
#pragma once

#include "util/buffer.h"
#include "util/clock.h"

#define LEAST_MAX_SIZE (UINT64_C(64) << 10)
/* After the warning that "6m" is not six months, the user has this long to stop hwtop. */
#define KEEP_WARNING_DELAY (60 * SECOND)

/* A zeroed one keeps everything in one file. */
struct rotation {
    uint64_t max_size;
    enum {
        KEEP_ALL,
        KEEP_FILES,
        KEEP_FOR
    } keeps;
    int64_t keep;         /* so many old files, or nanoseconds */
    bool may_mean_months; /* it was written like "6m" */
};

/* Takes the value of --keep: a number of files, or a length of time. */
bool rotation_parse_keep(struct rotation *rotation, const char *argument, struct buffer *problem);

/* Files also end at each multiple of this on the wall clock; 0 if they do not. */
int64_t rotation_period(const struct rotation *rotation);

/*
 * The functions below return 0 or -errno. They delete only recordings that have a numbered name and
 * that nobody is writing.
 */

/* Renames the file. Its number is above all in the folder and above `*number`, and is put there. */
int rotate_file(const char *path, int *number);

/* What is known of the wall clock, which may be wrong. */
struct wall_clock {
    int64_t now_ns;
    int64_t steady_ns;  /* how long it has been seen to run without a step */
    int64_t written_ns; /* what it showed when the current file was last written */
};

/* Deletes the files that --keep does not keep. docs/recording.md has the rule for their ages. */
int prune_rotated(const char *path, const struct rotation *rotation, struct wall_clock clock);

/* Gives the name of the deleted file, and adds its size to `*freed`. -ENOENT if there is none. */
int delete_oldest_rotated(const char *path, struct buffer *name, uint64_t *freed);
