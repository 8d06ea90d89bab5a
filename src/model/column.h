/*
 * Declarations of tables and columns. A back end declares each column once; screens, sorting,
 * every output format and the column reference are all derived from that.
 */
#pragma once

#include "util/base.h"

#define COLUMN_LIMIT 64 /* in one declaration; each extension can have as many again */

/*
 * What a cell holds, and so how its value is derived. Recordings store the numbers of kinds, units
 * and flags, so new ones go at the end.
 */
enum column_kind {
    KIND_GAUGE,   /* the cell */
    KIND_TEXT,    /* the cell's bytes */
    KIND_RATE,    /* a counter's rise per second */
    KIND_RATIO,   /* a counter's rise over the rise of the counter `per` */
    KIND_AGE,     /* the time since the cell, in nanoseconds after boot */
    KIND_TOTAL,   /* no cell: the counter `of` as it stands */
    KIND_RATE_OF, /* no cell: the rise per second of the counter `of` */
    KIND_SHARE,   /* no cell: the gauge `of` over the gauge `per` */
};

#define LAST_KIND KIND_SHARE

enum unit {
    UNIT_COUNT,
    UNIT_ID, /* shown in full, never abbreviated */
    UNIT_FLAG,
    UNIT_DECIMAL,
    UNIT_PERCENT,
    UNIT_BYTES,
    UNIT_SECONDS,
    UNIT_CELSIUS,
    UNIT_HERTZ,
    UNIT_BITS,
    UNIT_WATTS,
};

#define LAST_UNIT UNIT_WATTS

/* Recordings store these bits. Bits 1 and 14 to 16 hold the column's `aggregate` there. */
enum column_flag {
    COLUMN_INTERNAL = 1 << 0,          /* hidden from users; other columns or back ends use it */
    COLUMN_WRAPS = 1 << 2,             /* the kernel's counter has 32 bits */
    COLUMN_SEARCHED = 1 << 3,          /* typed searches and filters look in this column */
    COLUMN_LONG = 1 << 4,              /* text that goes last and takes the remaining width */
    COLUMN_SATURATION = 1 << 5,        /* a percentage that is bad near 100 */
    COLUMN_WARN_NONZERO = 1 << 6,      /* any value but zero is shown as a warning */
    COLUMN_NULL_IS_UNLIMITED = 1 << 7, /* no value means that no limit is set, or none applies */
    COLUMN_OPTIONAL = 1 << 8,          /* takes no room on the screen until some row has a value */
    COLUMN_FALLS_BACK = 1 << 9, /* may hold a substitute (an id for a name); the reason says why */
    COLUMN_IDLE_IS_ZERO = 1 << 10, /* a ratio of 0 to 0 is 0, not unknown */
    COLUMN_SPARSE = 1 << 11,       /* applies to few rows; the others show a blank, not "-" */
    COLUMN_OPT_IN = 1 << 12,       /* costly: collected only when it is asked for by name */
    COLUMN_TENTHS = 1 << 13,       /* a percentage that is shown with a decimal below 10 */
};

/* How a column adds up across rows: in a group, a subtree, a program or a trace's total. */
enum aggregate {
    AGG_NONE, /* the rows have no common value */
    AGG_SUM,
    AGG_MIN,
    AGG_MAX,
    AGG_GROUP_TOTAL, /* the sum of the column `of` over the rows whose keys have the same id */
};

/* How a column adds up over time. */
enum over_time {
    /*
     * A counter's increases add up, and a gauge's values do not. A TABLE_INTERVAL uses `aggregate`.
     */
    TIME_BY_KIND,
    TIME_INTEGRATED, /* a gauge that holds a rate; rate times interval adds up */
    TIME_CUMULATIVE, /* a gauge that holds a running total, which only a reset lowers */
    TIME_SUMMED,     /* a gauge that holds one interval's count */
    TIME_HIGHEST,    /* a gauge that holds a high-water mark */
};

/*
 * When a column of `processes` is reread. Most processes sleep, and the collector skips those, so
 * each column says what can change it. Every column is read when a process is first seen. Other
 * tables leave this unset, and recordings do not store it.
 */
enum reread {
    REREAD_UNSET,
    REREAD_ONCE,      /* never changes, so it is read only until it is known */
    REREAD_WHEN_RUN,  /* only the process itself changes it, so it is reread when that has run */
    REREAD_WITH_STAT, /* others can change it too, but then /proc/PID/stat changes as well */
    REREAD_PERIODIC,  /* others can change it, so it is also reread for a sleeper, within 55 s */
    REREAD_ALWAYS,    /* for every process in every sample, which is very costly */
};

/*
 * What a column holds, and so what --redact keeps of it. Every text column must say, and so must a
 * number that is a variable's value. Recordings do not store this.
 */
enum holds {
    HOLDS_UNDECLARED, /* a number is kept; a text, as from a newer release's recording, is removed
                       */
    HOLDS_NAME,       /* a state, or the name of a user, program, container or device: kept */
    HOLDS_TIME,       /* RFC 3339 in UTC: kept. Text output shows it in the local zone */
    HOLDS_SECRET,     /* can be an argument or a variable, as a path or address can: removed */
    HOLDS_COMMAND,    /* is made from a command line: replaced by the row's `name` */
    HOLDS_STACK,      /* functions: kept without the names of their source files */
    HOLDS_NOTE,       /* hwtop's words, which quote no process: kept without paths */
    HOLDS_SUBJECT,    /* a name or a title: a title is replaced by the process's name */
    HOLDS_SENTENCE,   /* can quote any column: written again from the redacted columns */
};

/* The colour that a list gives to a value that is large enough to matter. */
enum highlight {
    HIGHLIGHT_BY_UNIT, /* bytes get the colour of memory; byte rates, that of output */
    HIGHLIGHT_NEVER,
    HIGHLIGHT_CPU,
    HIGHLIGHT_CPU_WAIT,
    HIGHLIGHT_INPUT,
    HIGHLIGHT_STATE,
    HIGHLIGHT_SEVERITY,
};

/* How the exporter serves a column. Most columns leave this empty; see docs/exporter.md. */
struct column_metric {
    enum metric_use {
        METRIC_BY_KIND,
        METRIC_OMITTED,
        METRIC_GAUGE,  /* a UNIT_ID number that is a value, not a label */
        METRIC_STATE,  /* a text that changes: a series of its own, with the text as a label */
        METRIC_SECRET, /* may hold a password: no route serves it without --serve-commands */
    } use;
    const char *name; /* the name of its label, or of its metric after the table's prefix */
    const char *help; /* where the column's help would mislead; an internal column needs one */
    bool in_ticks;    /* this counter, and any that is divided by it, counts clock ticks */
};

struct column {
    const char *name;   /* in JSON, CSV and options: snake_case, ending in the unit */
    const char *header; /* on the screen */
    enum column_kind kind;
    enum unit unit;
    const char *help;   /* what the value means */
    const char *source; /* where the value is read */
    const char *absent; /* why a value is unknown, when the back end gives no reason */
    double scale;       /* turns the derived value into the unit; 0 stands for 1 */
    unsigned flags;
    int of, per;  /* indexes of other columns in this declaration; see column_kind */
    int formerly; /* if not 0, the text column that stands in for this one in older recordings */
    enum aggregate aggregate;
    enum over_time over_time;
    enum reread reread;
    enum holds holds;

    /* Above 0 the column is shown by default. A narrow screen drops the lowest priorities first. */
    int priority;
    enum highlight highlight;
    /*
     * Programs read CSV by position, so a new column of a released table must go last there. It
     * takes the next number here: 1, then 2, counted over the table with its extensions.
     */
    int added;
    const char *after;         /* is shown after this column rather than in declared order */
    const char *ranks_with[3]; /* columns added to this one when looking for the busiest rows */
    const char *aliases;       /* other names that users may type, such as top's, between commas */
    struct column_metric metric;
};

enum table_kind {
    TABLE_STATE,           /* a row is something that exists now, such as a process */
    TABLE_INTERVAL,        /* a row covers one interval; see also spec_is_trace */
    TABLE_EVENTS,          /* a row is something that happened, and is in one sample only */
    TABLE_FINDINGS,        /* a row is about a process, some cgroups, or the whole machine */
    TABLE_FINDING_CHANGES, /* a finding that began or ended, in one sample only */
};

/* How the exporter serves a table. Without `labels`, the searched columns tell the rows apart. */
struct table_metrics {
    const char *prefix;    /* follows hwtop_ in metric names; the default is the table's name */
    const char *labels[6]; /* the columns that tell its rows apart */
    /*
     * If these are set, rows with equal labels are added up, and this metric counts them. For
     * events and finding changes, it counts all rows since hwtop started, by kind and severity.
     */
    const char *count_name, *count_help;
};

struct table_spec {
    const char *name;
    const char *help;
    const struct column *columns;
    int column_count;
    enum table_kind kind;

    /* An extension adds its columns to the rows with the same keys in another table. */
    const char *extends;
    const char *needs;        /* an `on_request` table to collect while this one is shown */
    const char *printed_with; /* a table that follows this one in text */

    bool single;     /* has one row, with a zero key */
    bool on_request; /* costly: collected only while someone asks for it */
    bool of_period;  /* made from a period's samples, to which the filter was already applied */
    bool always_recorded; /* its columns are COLUMN_OPT_IN, but summaries need them */
    bool starts_at_zero;  /* a new row's counters were 0 at the table's previous reading */
    const char *birth; /* a KIND_AGE column; a row begun since the previous reading counts from 0 */
    const char *parent; /* the column that holds the key id of a row's parent */
    const char *path;   /* the column with a row's own cgroup, if that is not `cgroup` */
    const char *bar;    /* a percentage that is also drawn as a bar */
    const char *order;  /* the column to sort by when nobody chose one */
    const char *ties;   /* a text column that orders equal rows, where keys have no useful order */
    struct table_metrics metrics;
};

#define COLUMNS(array) .columns = (array), .column_count = (int)COUNT_OF(array)

/* Whether each row is in one sample only, and needs no earlier sample to be understood. */
static inline bool spec_is_momentary(const struct table_spec *spec)
{
    return spec->kind == TABLE_EVENTS || spec->kind == TABLE_FINDING_CHANGES;
}

/* The rows of a trace are already within the filter. */
static inline bool spec_is_trace(const struct table_spec *spec)
{
    return spec->kind == TABLE_INTERVAL && spec->on_request;
}

static inline bool spec_has_findings(const struct table_spec *spec)
{
    return spec->kind == TABLE_FINDINGS || spec->kind == TABLE_FINDING_CHANGES;
}

static inline bool column_is_rate(const struct column *column)
{
    return column->kind == KIND_RATE || column->kind == KIND_RATE_OF;
}

static inline bool column_has_cell(const struct column *column)
{
    return column->kind != KIND_TOTAL && column->kind != KIND_RATE_OF && column->kind != KIND_SHARE;
}
