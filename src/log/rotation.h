/*
 * Rotates and deletes old recordings. A full FILE becomes FILE.000001, FILE.000002 and so on; the
 * highest number is the newest.
 */
#pragma once

#include "util/buffer.h"
#include "util/clock.h"

#define LEAST_MAX_SIZE (UINT64_C(64) << 10)
/* After the warning that "6m" is not six months, the user has this long to stop hwtop. */
#define KEEP_WARNING_DELAY (60 * SECOND)

/* A zeroed rotation keeps everything in one file. */
struct rotation {
    uint64_t max_size;
    enum {
        KEEP_ALL,
        KEEP_FILES,
        KEEP_FOR
    } keeps;
    int64_t keep;         /* a number of files, or nanoseconds */
    bool may_mean_months; /* --keep was written like "6m" */
};

/* Parses the value of --keep: a number of files, or a length of time. */
bool rotation_parse_keep(struct rotation *rotation, const char *argument, struct buffer *problem);

/* A new file begins at each multiple of this period on the wall clock. Returns 0 for no period. */
int64_t rotation_period(const struct rotation *rotation);

/*
 * The functions below return 0 or -errno. They delete only recordings that have a numbered name and
 * that nobody is writing.
 */

/*
 * Gives the file a number above `*number` and above all in its folder, and stores it in `*number`.
 */
int rotate_file(const char *path, int *number);

/* What is known of the wall clock, which may be wrong. */
struct wall_clock {
    int64_t now_ns;
    int64_t steady_ns;  /* how long the clock has run without a step */
    int64_t written_ns; /* the time of the last write to the current file */
};

/* Deletes the files that --keep does not keep. docs/recording.md has the rule for their ages. */
int prune_rotated(const char *path, const struct rotation *rotation, struct wall_clock clock);

/*
 * Deletes the oldest rotated file, adds its name to `name`, and adds its size to `*freed`. Returns
 * -ENOENT if no file can be deleted.
 */
int delete_oldest_rotated(const char *path, struct buffer *name, uint64_t *freed);
