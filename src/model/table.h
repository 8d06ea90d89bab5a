/* One reading of one table: its rows in key order, its time, and why any values are missing. */
#pragma once

#include "model/reason.h"
#include "model/row.h"
#include "util/vector.h"

#define WHOLE_TABLE (-1)

/* A `struct reason` as a table keeps it. */
struct missing_reason {
    int column; /* or WHOLE_TABLE */
    enum reason_code code;
    struct text *sentence;
    struct text *fix; /* may be NULL */
};

struct table {
    atomic_uint references;
    const struct table_spec *spec;
    int64_t time_ns;   /* monotonic: rates are measured against this */
    int64_t uptime_ns; /* the observed machine's boot clock, for ages; -1 if unknown */
    VECTOR(struct row *) rows;
    VECTOR(struct missing_reason) missing_reasons;
    bool disordered; /* rows were added out of key order, and table_seal is still to come */
};

struct table *table_new(const struct table_spec *spec, int64_t time_ns, int64_t uptime_ns);
struct table *table_ref(struct table *table);
void table_unref(struct table *table);

/* Adds an empty row for the caller to fill. */
struct row *table_add(struct table *table, struct key key);
/* table_take() takes over the caller's reference to the row. table_share() adds a new reference. */
void table_take(struct table *table, struct row *row);
void table_share(struct table *table, struct row *row);
/* Like table_share(), but does not check the order: the row's key must be the highest. */
static inline void table_share_next(struct table *table, struct row *row)
{
    vector_push(&table->rows, row_ref(row));
}

/*
 * These say why columns, or the WHOLE_TABLE, are unknown for some rows or for all. The first reason
 * that a column is given stays.
 */
/* For one column, where no command would help. */
void table_set_missing(struct table *table, int column, enum reason_code code, const char *format,
                       ...) PRINTF_LIKE(4);
/* Unlike the others, this keeps an earlier reason for the WHOLE_TABLE, after the new sentence. */
void table_prepend_reason(struct table *table, enum reason_code code, const char *sentence);
/* For the columns from `first` to `last`. A reason with REASON_NONE, or NULL, changes nothing. */
void table_set_reason(struct table *table, int first, int last, const struct reason *reason);
void table_copy_reason(struct table *table, int first, int last,
                       const struct missing_reason *reason);
void table_copy_missing_reasons(struct table *table, const struct table *from);

/* The column's own reason, or else the whole table's, or else NULL. */
const struct missing_reason *table_reason(const struct table *table, int column);
/* The sentence of that reason, or NULL. It is for showing, never for matching. */
const char *table_reason_sentence(const struct table *table, int column);

/* Orders pointers to rows by key. */
int compare_rows(const void *a, const void *b);
/* Puts the rows in key order and drops repeated keys. */
void table_seal(struct table *table);

/* These accept a NULL table. */
size_t table_lower_bound(const struct table *table, struct key key);
struct row *table_find(const struct table *table, struct key key);
struct row *table_find_id(const struct table *table, uint64_t id);

/* How many consecutive rows two tables share, from these indexes on. It compares only pointers. */
size_t table_shared_run(const struct table *a, size_t in_a, const struct table *b, size_t in_b);

/* Visits each row that was added (`before` is NULL), removed (`now` is NULL) or changed. */
typedef void row_visitor(void *context, const struct row *before, const struct row *now);
void table_diff(const struct table *before, const struct table *now, row_visitor *visit,
                void *context);

static inline size_t table_size(const struct table *table)
{
    return table ? table->rows.count : 0;
}
