/* Reads a part of a timeline in small steps, for its summary and its incidents. */
#pragma once

#include "findings/incidents/incidents.h"
#include "model/timeline.h"
#include "query/period/tables.h"

/* What a timeline can show. CPU and cards are percentages, memory is bytes, disk is bytes/s. */
enum load_kind {
    LOAD_CPU,
    LOAD_MEMORY,
    LOAD_DISK,
    LOAD_CARDS,
    LOAD_KINDS
};

struct load_figures {
    double mean, peak; /* NAN if no value was known */
    int64_t peak_ns;
    double full; /* the value that fills a graph */
};

struct period_scan {
    struct timeline *timeline;
    struct filter filter;
    uint64_t first, last; /* positions; `last` is UINT64_MAX to follow the timeline's end */
    uint64_t next;
    int64_t from_ns, read_ns; /* the wall times of the first sample and of the latest one read */
    bool has_clock_step;      /* the wall clock was set back */
    uint64_t revision;        /* differs after each step, also from that of any other scan */

    struct accumulator *accumulator;
    struct incidents *incidents;
    struct table *incident_table; /* NULL until it is asked for */
    double memory_bytes;          /* the machine's */
    const struct field *memory_total;
};

struct period_scan *period_scan_new(const struct schema *schema, struct timeline *timeline,
                                    const struct filter *filter, uint64_t first, uint64_t last);
void period_scan_free(struct period_scan *scan);

/* The fraction of the period that has not been read. */
double period_scan_unread(const struct period_scan *scan);
/* Reads samples until the monotonic time `until_ns`. Returns whether any were left to read. */
bool period_scan_step(struct period_scan *scan, int64_t until_ns);

/* Valid until the next step. */
struct table *period_scan_incidents(struct period_scan *scan);
/* A new snapshot with `usage` and `incidents`, or NULL before the first sample. */
struct snapshot *period_scan_summary(struct period_scan *scan, enum grouping grouping);

struct load_figures period_scan_figures(const struct period_scan *scan, enum load_kind kind);
/* Divides the period into `count` equal parts, and gives each one's mean, or NAN. */
void period_scan_loads(const struct period_scan *scan, enum load_kind kind, double *loads,
                       size_t count);
