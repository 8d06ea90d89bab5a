/* Level 3 cache occupancy and traffic, from resctrl. hwtop never mounts resctrl itself. */
#pragma once

#include "backends/backend.h"
#include "backends/pmu/counter_group.h"

#define RESCTRL_FILES 3

struct l3_totals {
    int socket;
    uint64_t bytes[RESCTRL_FILES];
    bool known[RESCTRL_FILES];
};

/* A zeroed struct is ready to use. */
struct resctrl {
    struct background *background; /* NULL while no resctrl is mounted */
    VECTOR(struct l3_totals) now, before;
    uint64_t groups; /* a hash of the control groups' names, to notice a change */
    int64_t read_ns, span_ns;
    struct reason reason; /* why no socket has figures at present, if that is so */
};

void resctrl_read(struct resctrl *resctrl, const struct sample_context *ctx,
                  const cpu_vector *cpus);
void resctrl_fill(const struct resctrl *resctrl, int socket, struct table *table, struct row *row);
void resctrl_free(struct resctrl *resctrl);
