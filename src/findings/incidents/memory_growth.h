/*
 * Remembers how the memory of each cgroup with a limit, and of the machine, rose to where it is.
 * A leak begins hours before any finding about it, and this tells when.
 */
#pragma once

#include "model/value.h"

#define MEMORY_LEVELS 32 /* equal parts of the limit */

struct memory_reading {
    int64_t wall_ns;
    double bytes; /* without the page cache */
};

struct memory_history {
    uint64_t id;       /* the cgroup's; must be first */
    struct text *path; /* NULL for the machine */
    double limit;
    struct memory_reading latest;
    struct memory_reading left[MEMORY_LEVELS]; /* the last reading before it rose above a level */
};

struct memory_histories {
    VECTOR(struct memory_history) cgroups; /* by id */
    struct memory_history machine;
    const struct field *path, *limit, *working, *anonymous, *shm, *total, *available;
    int64_t read_ns;
};

struct memory_growth {
    double limit; /* 0 if no limit was near */
    bool is_machine;
    struct memory_reading from; /* its time is 0 if memory did not grow */
};

void memory_histories_init(struct memory_histories *histories, const struct schema *schema);
void memory_histories_clear(struct memory_histories *histories);
void memory_histories_add(struct memory_histories *histories, const struct snapshot *snapshot);

/* Which limit a process in this cgroup was closest to, and how memory came to reach it. */
struct memory_growth memory_growth_in(const struct memory_histories *histories, const char *path);
