/*
 * --stacks across hosts, as text. It keeps one reading of each host, and prints them together when
 * every host has one, when a host has its next, or when they would be too far apart in time.
 */
#pragma once

#include "output/printer.h"

struct held_stacks {
    const char *host;
    struct snapshot *snapshot;
    const struct filter *filter; /* must stay valid until the reading is printed */
    int64_t taken_ns;            /* wall time on this machine's clock */
};

struct shared_stacks {
    size_t host_count; /* in the set */
    bool ascii;
    VECTOR(struct held_stacks) held;
    bool has_printed;
    /* For the end of the run, in any format: */
    bool has_stacks, has_told_reason;
};

/* Takes its own reference to the snapshot. */
void shared_stacks_add(struct shared_stacks *stacks, struct held_stacks reading,
                       struct buffer *out);
/* Prints the readings that are held, and frees them. */
void shared_stacks_flush(struct shared_stacks *stacks, struct buffer *out);
