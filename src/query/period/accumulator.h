/*
 * The accumulator takes the samples of a period and gives an ordinary snapshot, so that sorting,
 * filters, formats and screens work on a period unchanged. Summaries, reports and trace totals all
 * use it. In the result:
 *
 * - a rate is the mean over the time that the samples cover, and a gauge is its mean while known;
 * - rows that began or ended inside the period are kept;
 * - trace tables are totals, and events and findings are all those of the period;
 * - `usage` says who used how much, and `machine` has the machine's means and peaks.
 *
 * A sample costs only its changed rows, and memory is bounded however long the period is.
 */
#pragma once

#include "query/filter.h"
#include "query/period/series.h"
#include "query/period/tables.h"
#include "util/clock.h"

/* A table of totals with more rows than this drops its oldest events, or its smallest rows. */
#define TOTAL_ROW_LIMIT 50000
/* When more rows than this have ended, the smaller half of them is left out or added together. */
#define ENDED_ROW_LIMIT 10000

struct accumulator_config {
    /* Narrows `usage`, traces, events and findings. It may be NULL, and must outlive the user. */
    const struct filter *filter;
    /* The tables to add up. The result has the other tables as they are in the latest sample. */
    struct slot_set slots;
    unsigned groupings;     /* BIT(grouping) for each way in which `usage` is wanted */
    size_t ended_row_limit; /* in place of ENDED_ROW_LIMIT, unless it is 0 */
};

/* The time that an accumulator has been given. */
struct period {
    uint64_t samples;
    int64_t from_ns, to_ns; /* wall time */
    int64_t covered_ns;     /* the samples' intervals added up */
    double clock;           /* seconds since the start, with the gaps; the x axis of a series */
    uint64_t gaps, reboots;
};

struct accumulator;

struct accumulator *accumulator_new(const struct schema *schema, struct accumulator_config config);
void accumulator_free(struct accumulator *accumulator);

/* Samples come in order. A sample that was just added is ignored. */
void accumulator_add(struct accumulator *accumulator, const struct snapshot *sample);
/* Empties the accumulator for a period that directly follows. */
void accumulator_restart(struct accumulator *accumulator);

/*
 * Returns the period so far, or NULL if it has no sample. More samples may follow. The result has
 * `usage` if the configuration has this grouping.
 */
struct snapshot *accumulator_result(const struct accumulator *accumulator, enum grouping grouping);
/* A copy of the latest result, with `usage` in another grouping. It shares the other tables. */
struct snapshot *accumulator_with_usage(const struct accumulator *accumulator,
                                        const struct snapshot *result, enum grouping grouping);

const struct period *accumulator_period(const struct accumulator *accumulator);
/* NULL unless the table `machine` is being added up. */
const struct period_series *accumulator_series(const struct accumulator *accumulator,
                                               enum machine_measure measure);

/* The counters that `usage` adds up. CPU time is in nanoseconds, and the others are in bytes. */
enum usage_flow {
    FLOW_CPU,
    FLOW_READ,
    FLOW_WRITTEN,
    FLOW_RECEIVED,
    FLOW_SENT,
    FLOWS
};

/* What the processes that pass the filter used in one sample. NAN means unknown. */
struct sample_usage {
    double amounts[FLOWS], memory;
};

/* For the latest sample. It needs BY_NOTHING in the configuration. */
struct sample_usage accumulator_latest_usage(const struct accumulator *accumulator);

/* For `slots`: a table with its extensions, and all tables of traces. */
struct slot_set relation_slots(const struct schema *schema, const char *table);
struct slot_set interval_slots(const struct schema *schema);

/* A local time, with the date or the seconds only where the period's length calls for them. */
char *format_in_period(char out[TIME_TEXT_SIZE], const struct period *period, int64_t wall_ns);
