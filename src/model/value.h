/*
 * Derives the values that are shown from raw cells. Only this code computes rates and detects
 * counter resets.
 */
#pragma once

#include "model/snapshot.h"
#include "util/clock.h"
#include "util/units.h"

/* Start times and /proc/uptime are both rounded down to 10 ms. */
#define START_TIME_TOLERANCE (20 * MILLISECOND)

/*
 * A row and its previous reading. `before` is NULL for a new row, and `now` for an unchanged one.
 */
struct row_pair {
    const struct row *now, *before;
};

struct value {
    bool known;
    bool partial; /* a sum with unknown terms: the true value is at least `number` */
    double number;
    const struct text *text; /* set for a known text, and valid while the snapshot is */
};

/* `now` is NULL if there is no such row. */
struct row_pair row_pair_find(const struct snapshot *snapshot, int slot, struct key key);
struct row_pair row_pair_find_id(const struct snapshot *snapshot, int slot, uint64_t id);

/* Unknown if `field` or `pair.now` is NULL. */
struct value field_value(const struct snapshot *snapshot, const struct field *field,
                         struct row_pair pair);

/* Whether a row that `before` lacks has begun since then. `birth` is as in `struct field`. */
bool row_counts_from_zero(const struct table *before, int birth, const struct row *row);
/* False if the counter was reset. */
bool counter_difference(const struct column *column, uint64_t earlier, uint64_t now,
                        uint64_t *increase);

/* A value of the `system` table, by name. */
struct value system_value(const struct snapshot *snapshot, const char *name);

/* The reason that the back end gave for a field's unknown values, or NULL. */
const struct missing_reason *field_missing_reason(const struct snapshot *snapshot,
                                                  const struct field *field);
/* The sentence of that reason, "not collected" if the sample lacks the table, or NULL. */
const char *field_missing_sentence(const struct snapshot *snapshot, const struct field *field);
/* Why a field's value may be unknown. Never NULL: without a reason, it gives a general sentence. */
const char *field_reason(const struct snapshot *snapshot, const struct field *field);

/*
 * Whether some values are substitutes, such as an id in place of a name. field_missing_sentence()
 * says why.
 */
static inline bool field_fell_back(const struct snapshot *snapshot, const struct field *field)
{
    return field->column->flags & COLUMN_FALLS_BACK && snapshot->now[field->slot] &&
           field_missing_sentence(snapshot, field);
}

static inline double value_or(struct value value, double otherwise)
{
    return value.known ? value.number : otherwise;
}

static inline int to_int(struct value value)
{
    return (int)CLAMP(value.number, INT32_MIN, INT32_MAX);
}

/* For people: a short form with a size prefix, or "-" if unknown. Text is returned unchanged. */
const char *value_brief(char out[NUMBER_SIZE], const struct column *column, struct value value);
/* For programs: a known number in the column's unit. */
const char *value_exact(char out[NUMBER_SIZE], const struct column *column, struct value value);
