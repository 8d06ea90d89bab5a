/*
 * Declarations of tables and columns. A back end declares each column once; screens, sorting,
 * every output format and the column reference are all derived from that.
 */
#pragma once

#include "util/base.h"

#define COLUMN_LIMIT 64 /* in one declaration; extensions add as many again */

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

enum column_flag {
    COLUMN_INTERNAL = 1 << 0,     /* only there for other columns or back ends to use */
    COLUMN_SUMS = 1 << 1,         /* adds up over a group or subtree */
    COLUMN_WRAPS = 1 << 2,        /* the kernel's counter has 32 bits */
    COLUMN_SEARCHED = 1 << 3,     /* typed searches and filters look here */
    COLUMN_LONG = 1 << 4,         /* text that goes last and takes the remaining width */
    COLUMN_SATURATION = 1 << 5,   /* a percentage that is bad news near 100 */
    COLUMN_WARN_NONZERO = 1 << 6, /* anything but zero deserves a look */
    COLUMN_NULL_IS_UNLIMITED =
        1 << 7,               /* unknown means "none": no limit is set, or it does not apply */
    COLUMN_OPTIONAL = 1 << 8, /* takes no room on the screen until some row has it */
    COLUMN_FALLS_BACK =
        1 << 9, /* a back end's reason is worth giving even where there is a value */
    COLUMN_IDLE_IS_ZERO = 1 << 10, /* a ratio of nothing to nothing is 0, not unknown */
    COLUMN_SPARSE = 1 << 11,       /* most rows have no part in it, and leave it blank */
    COLUMN_OPT_IN = 1 << 12,       /* costly: asking for every column does not ask for this */
    COLUMN_TENTHS = 1 << 13,       /* a percentage whose small values matter */
    COLUMN_LEAST = 1 << 14,        /* of several rows, the least counts */
    COLUMN_MOST = 1 << 15,         /* or the most */
    COLUMN_WHOLE = 1 << 16,        /* the sum of `of` over the rows whose keys have the same id */
};

struct column {
    const char *name;   /* in JSON, CSV and options: snake_case, ending in the unit */
    const char *header; /* on the screen */
    enum column_kind kind;
    enum unit unit;
    const char *help;   /* what it means */
    const char *source; /* where it is read */
    const char *absent; /* why a value is unknown, when the back end gives no reason */
    double scale;       /* turns the derived value into the unit; 0 stands for 1 */
    unsigned flags;
    int of, per; /* other columns of this declaration, see column_kind */

    int priority;      /* above 0 it is shown by default; the lowest leave a narrow screen first */
    const char *after; /* is shown after this column rather than in declared order */
    const char *ranks_with[3]; /* columns added to this one when looking for the busiest rows */
};

struct table_spec {
    const char *name;
    const char *help;
    const struct column *columns;
    int column_count;

    /* An extension adds its columns to the rows with the same keys in another table. */
    const char *extends;
    const char *needs;        /* a table on request that is collected while this one is shown */
    const char *printed_with; /* a table that follows this one in text */

    bool single;          /* has one row, with a zero key */
    bool on_request;      /* costly: collected only while someone asks for it */
    bool momentary;       /* its rows belong to one sample, and describe themselves */
    bool concerns_others; /* a row is about a process, or cgroups, or else the whole machine */
    bool traced;          /* a row tells of one interval, and its back end has applied the filter */
    bool starts_at_zero;  /* a new row's counters count from the table's previous reading */
    const char *birth;    /* a KIND_AGE column: the same holds for rows born since that reading */
    const char *parent;   /* the column that holds the key id of a row's parent */
    const char *path;     /* the column with a row's own cgroup, if that is not `cgroup` */
    const char *bar;      /* a percentage that is also drawn as a bar */
    const char *order;    /* the column to sort by when nobody chose one */
    const char *ties; /* a text column that orders equal rows, where keys have no useful order */
};

#define COLUMNS(array) .columns = (array), .column_count = (int)COUNT_OF(array)

static inline bool column_is_rate(const struct column *column)
{
    return column->kind == KIND_RATE || column->kind == KIND_RATE_OF;
}

static inline bool column_has_cell(const struct column *column)
{
    return column->kind != KIND_TOTAL && column->kind != KIND_RATE_OF && column->kind != KIND_SHARE;
}

/* -1 if there is none, or `name` is NULL. */
static inline int spec_column(const struct table_spec *spec, const char *name)
{
    for (int i = 0; name && i < spec->column_count; i++)
        if (equals(spec->columns[i].name, name))
            return i;
    return -1;
}
