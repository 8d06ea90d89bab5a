/*
 * Earlier samples that can be read again: a recording, or the rewind buffer. Each sample has a
 * position. Positions rise in the order of sampling, even if the wall clock was set back. In a
 * damaged recording, some positions are missing.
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

/* One of the equal parts into which summarize() divides the time range. */
struct timeline_bucket {
    uint64_t position; /* of the first sample that overlaps the bucket */
    double load;       /* of the CPUs, in percent */
    enum severity severity;
    bool sampled;
    bool after_gap; /* sampling resumed here */
};

/* Returns whether to continue. To keep the snapshot, take a reference. */
typedef bool sample_visitor(void *context, uint64_t position, struct snapshot *snapshot);

struct timeline {
    struct time_range (*range)(struct timeline *timeline);
    /* `position` if it exists. Otherwise the nearest that does, preferably in `direction`. */
    uint64_t (*nearest)(struct timeline *timeline, uint64_t position, enum direction direction);
    /*
     * The first sample at or after this time, or else the last sample. If the clock was set back
     * and the time occurs twice, it chooses the occurrence that is closer to the position `near`.
     */
    uint64_t (*at_time)(struct timeline *timeline, int64_t wall_ns, uint64_t near);
    /* Visits each sample from a position on. */
    void (*read)(struct timeline *timeline, uint64_t from, sample_visitor *visit, void *context);
    /*
     * Visits the samples that have an event of at least this severity. These snapshots hold only
     * the events and the finding changes.
     */
    void (*read_events)(struct timeline *timeline, uint64_t from, enum direction direction,
                        enum severity least, sample_visitor *visit, void *context);
    void (*summarize)(struct timeline *timeline, struct timeline_bucket *buckets, size_t count);

    /* For a timeline that must read all its samples to find its marks: */
    double unread;     /* the fraction that has not been read yet */
    uint64_t revision; /* increases when a mark is found */
};
