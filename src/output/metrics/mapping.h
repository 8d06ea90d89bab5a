/* Which metrics and labels a table's declaration makes, and their names. */
#pragma once

#include "model/schema.h"

/* How a metric's value comes from its field. */
enum reading {
    READ_VALUE,    /* as it is shown */
    READ_COUNTER,  /* the cell, which is a running total */
    READ_INTEGRAL, /* the cell is one interval's rate, which is added up over time */
    READ_STATE,    /* 1, with the text as one more label */
};

struct metric {
    const struct field *field;
    char *name, *help;
    enum reading reading;
    double factor; /* to the base unit */
};

struct label {
    const struct field *field;
    const char *name;
};

typedef VECTOR(struct label) label_vector;

/* One table as it is served. */
struct subject {
    const struct relation *relation;
    label_vector identity; /* on all of its series */
    label_vector facts;    /* only on its `summary` */
    VECTOR(struct metric) metrics;
    char *summary; /* the name of the series that counts the rows with the same labels */
    const char *summary_help;
    bool merges; /* such rows are added up, with their pod; otherwise the first stands for all */
};

struct naming {
    double tick_seconds; /* of /proc/stat */
    bool commands;       /* command lines may be served */
};

/* False for a table whose rows would make series without end, or that is costly to collect. */
bool subject_init(struct subject *subject, const struct relation *relation,
                  const struct naming *naming);
void subject_free(struct subject *subject);

/* Returns "hwtop_PREFIX_NAME" for a metric of this table. The caller frees it. */
char *metric_name(const struct table_spec *spec, const char *name);
