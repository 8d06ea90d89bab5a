/* What the accumulator's parts are given for each sample: the sample, and what is new in it. */
#pragma once

#include "query/period/accumulator.h"

struct step {
    const struct snapshot *sample;
    const struct snapshot *previous; /* NULL if no sample came before */
    const struct period *period;     /* includes `sample` */
    const struct filter *filter;     /* NULL if it keeps everything */
    size_t ended_row_limit;
    bool is_first;         /* of the period: the parts have seen no row yet */
    bool follows;          /* no sample is missing between the two */
    bool after_reboot;     /* no row of `previous` exists any more */
    int64_t run_uptime_ns; /* when the period began, or else its last gap ended */
};

/* One table of a step. */
struct reading {
    const struct step *step;
    const struct table *now, *before; /* as in the sample */
    const struct table *seen;         /* the table whose rows the part has been given; or NULL */
    int64_t new_ns;                   /* the time that it covers; 0 if the table was not reread */
    bool continues;                   /* `before` is the reading that `seen` is */
};

struct reading reading_of(const struct step *step, int slot);

/* Visits the rows that differ from `seen`. After a reboot, every old row is removed first. */
void reading_diff(const struct reading *reading, row_visitor *visit, void *context);

/* For a row that reading_diff gave: the row that its rates are measured against, or NULL. */
const struct row *reading_base(const struct reading *reading, const struct row *seen,
                               const struct row *now);

/* Whether a row without a base began in this reading's time, so that its counters began at 0. */
bool reading_has_birth(const struct reading *reading, const struct row *now);

/* A counter's last known value. A counter can be unknown for a while without having been reset. */
struct last_count {
    uint64_t value;
    bool known;
};

/*
 * Gives how much a counter has risen in this reading. False if that is unknown, as after a reset.
 * For a row that has just begun, pass a `last` that is a known 0.
 */
bool reading_rise(const struct reading *reading, struct row_pair pair, int cell,
                  struct last_count *last, uint64_t *amount);

/* Pids and inodes begin again at each boot, so the keys of a period also hold the boot's number. */
static inline struct key key_in_period(const struct period *period, struct key key)
{
    return (struct key){key.id, key.generation + (period->reboots << 48)};
}

/* A cell for a number of any size. */
static inline int64_t to_cell(double number)
{
    return llround(CLAMP(number, -9e18, 9e18));
}
