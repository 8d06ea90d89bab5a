/* Which metrics and labels a table's declaration makes, and their names. */
#pragma once

#include "model/schema.h"

/* How a metric's value comes from its field. */
enum metric_source {
    FROM_VALUE,      /* as it is shown */
    FROM_COUNTER,    /* the cell, which is a running total */
    FROM_RATE_TOTAL, /* the cell is one interval's rate, which is added up over time */
    FROM_STATE,      /* 1, with the text as one more label */
};

struct metric {
    const struct field *field;
    char *name, *help;
    enum metric_source source;
    double factor; /* to the base unit */
};

struct label {
    const struct field *field;
    const char *name;
};

typedef VECTOR(struct label) label_vector;

/* One table as it is served. */
struct metric_group {
    const struct relation *relation;
    label_vector identity;    /* on all of its series */
    label_vector info_labels; /* only on its `summary` */
    VECTOR(struct metric) metrics;
    char *count_name; /* the name of the series that counts the rows with the same labels */
    const char *count_help;
    bool merges; /* such rows are added up, with their pod; otherwise the first stands for all */
};

struct metric_options {
    double tick_seconds; /* of /proc/stat */
    bool commands;       /* command lines may be served */
};

/* False for a table whose rows would make series without end, or that is costly to collect. */
bool metric_group_init(struct metric_group *group, const struct relation *relation,
                       const struct metric_options *options);
void metric_group_free(struct metric_group *group);

/* Returns "hwtop_PREFIX_NAME" for a metric of this table. The caller frees it. */
char *metric_name(const struct table_spec *spec, const char *name);
