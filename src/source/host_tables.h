/*
 * Makes one snapshot out of the samples of several hosts, for the pages that list them. It has only
 * the tables `hosts`, `host_cards` and `host_problems`. A row's key id is the host's index.
 */
#pragma once

#include "model/snapshot.h"

enum host_state {
    HOST_UP,
    HOST_CONNECTING,
    HOST_LATE,   /* connected, but its latest sample is too old to show */
    HOST_ABSENT, /* its recordings have no sample from this time */
    HOST_DOWN,
};

struct host_reading {
    const char *name;
    enum host_state state;
    const struct snapshot *sample; /* for HOST_UP; it may have a schema of its own */
    int64_t clock_offset_ns;       /* for HOST_UP */
    const char *cause, *fix;       /* for the other states; either may be NULL */
    int64_t lasted_ns;             /* how long that state has lasted; 0 if it is unknown */
    int64_t retry_in_ns;           /* 0 if no attempt is planned, or one is under way */
};

/* `own` with the three tables. `own` must outlive it. */
struct schema *host_schema_new(const struct schema *own);
/* The caller sets the snapshot's times. */
struct snapshot *host_tables_new(const struct schema *schema, const struct host_reading *hosts,
                                 size_t count);

/* The tables of a host's sample that these are made from, or that tell what happened there. */
struct slot_set overview_slots(const struct schema *schema);
