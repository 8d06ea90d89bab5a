/* Derives the names of metrics and labels from a table's declaration. */
#pragma once

#include "model/schema.h"

/* How a metric's value comes from its field. */
enum metric_source {
    FROM_VALUE,      /* the value that the screen shows */
    FROM_COUNTER,    /* the raw cell, which is a running total */
    FROM_RATE_TOTAL, /* a running total made from each interval's rate */
    FROM_STATE,      /* always 1, with the text as an extra label */
};

struct metric {
    const struct field *field;
    char *name, *help;
    enum metric_source source;
    double factor; /* converts the value to Prometheus's base unit */
};

struct label {
    const struct field *field;
    const char *name;
};

typedef VECTOR(struct label) label_vector;

/* The metrics and labels of one table. */
struct metric_group {
    const struct relation *relation;
    label_vector identity;    /* the labels on every series of the table */
    label_vector info_labels; /* the labels that only the `count_name` metric has */
    VECTOR(struct metric) metrics;
    char *count_name; /* the _info metric, or the metric that counts merged rows */
    const char *count_help;
    /*
     * If true, rows with equal labels are aggregated, and get `pod` and `namespace` labels. If
     * false, only the first such row is served.
     */
    bool merges;
};

struct metric_options {
    double tick_seconds; /* the length of one clock tick in /proc/stat */
    bool commands;       /* command lines may be served */
};

/*
 * Returns false if the table is not served, because its rows would create an unlimited number of
 * series, or because it is costly to collect.
 */
bool metric_group_init(struct metric_group *group, const struct relation *relation,
                       const struct metric_options *options);
void metric_group_free(struct metric_group *group);

/* Returns "hwtop_PREFIX_NAME" for a metric of this table. The caller frees it. */
char *metric_name(const struct table_spec *spec, const char *name);
