/* Level 3 cache occupancy and traffic, from a resctrl that someone else has mounted. */
#pragma once

#include "backends/pmu/meter.h"
#include "backends/root.h"
#include "model/table.h"

#define RESCTRL_FILES 3

struct l3_totals {
    int socket;
    uint64_t bytes[RESCTRL_FILES];
    bool known[RESCTRL_FILES];
};

struct l3_domain {
    int id, socket;
};

/* A zeroed one is ready. */
struct resctrl {
    VECTOR(struct l3_domain) domains;
    VECTOR(struct l3_totals) now, before;
    uint64_t groups; /* a hash of their names */
    int64_t read_ns, span_ns;
    bool mounted;
};

void resctrl_read(struct resctrl *resctrl, const struct root *root, const cpu_vector *cpus);
void resctrl_fill(const struct resctrl *resctrl, int socket, struct table *table, struct row *row);
void resctrl_free(struct resctrl *resctrl);
