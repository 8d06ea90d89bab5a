/*
 * Samples that one can go back to: a recording, or the rewind buffer. Each has a position.
 * Positions rise in the order of sampling whatever the wall clock did, and damage leaves holes
 * among them.
 */
#pragma once

#include "model/events.h"

enum direction {
    BACKWARDS = -1,
    FORWARDS = 1
};

struct time_range {
    bool empty;
    uint64_t first, last;
    int64_t first_ns, last_ns; /* wall time */
};

/* An equal part of the time that the extent covers. */
struct timeline_bucket {
    uint64_t position; /* of the first sample that covers some of it */
    double load;       /* of the CPUs, in percent */
    enum severity severity;
    bool sampled;
    bool after_gap; /* sampling resumed here */
};

/* Returns whether to go on. To keep the snapshot, take a reference. */
typedef bool sample_visitor(void *context, uint64_t position, struct snapshot *snapshot);

struct timeline {
    struct time_range (*range)(struct timeline *timeline);
    /* The position itself, or else the nearest that exists, that way if there is one. */
    uint64_t (*nearest)(struct timeline *timeline, uint64_t position, enum direction direction);
    /* The first sample from this time on, or else the last. If a time repeats, the one `near`. */
    uint64_t (*at_time)(struct timeline *timeline, int64_t wall_ns, uint64_t near);
    /* Visits each sample from a position on. */
    void (*read)(struct timeline *timeline, uint64_t from, sample_visitor *visit, void *context);
    /* Visits those with an event of at least this severity. They have only momentary tables. */
    void (*read_events)(struct timeline *timeline, uint64_t from, enum direction direction,
                        enum severity least, sample_visitor *visit, void *context);
    void (*summarize)(struct timeline *timeline, struct timeline_bucket *buckets, size_t count);

    /* Where marks are found by reading it all: */
    double unread;     /* the share that is left */
    uint64_t revision; /* counts what has been found */
};
