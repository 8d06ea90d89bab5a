/* The parts of the accumulator. Each adds up one kind of table. The free functions accept NULL. */
#pragma once

#include "query/period/card_energy.h"
#include "query/period/step.h"

/* state_totals.c: a table of things that exist, such as processes or disks. */
struct state_totals;
struct state_totals *state_totals_new(const struct schema *schema, int slot);
void state_totals_add(struct state_totals *totals, const struct step *step);
/* Replaces the table in `result`, which starts as a copy of the latest sample. */
void state_totals_put(const struct state_totals *totals, struct snapshot *result);
void state_totals_free(struct state_totals *totals);

/* row_totals.c: traces, events and findings. `*total` starts as NULL. */
void row_totals_add(struct table **total, const struct step *step, int slot);

/* usage.c */
struct usage_totals;
struct usage_totals *usage_totals_new(const struct schema *schema, unsigned groupings);
void usage_totals_add(struct usage_totals *usage, const struct step *step);
struct table *usage_totals_table(const struct usage_totals *usage, enum grouping grouping,
                                 const struct period *period, const struct snapshot *latest);
struct sample_usage usage_totals_latest(const struct usage_totals *usage);
void usage_totals_free(struct usage_totals *usage);

/* machine.c */
struct machine_totals {
    const struct field *fields[MACHINE_MEASURES], *cpu_count;
    struct period_series series[MACHINE_MEASURES];
    struct card_energy energy;
    double cpu_seconds, card_joules;
};
struct machine_totals *machine_totals_new(const struct schema *schema);
void machine_totals_add(struct machine_totals *machine, const struct step *step);
struct table *machine_totals_table(const struct machine_totals *machine,
                                   const struct snapshot *latest);
