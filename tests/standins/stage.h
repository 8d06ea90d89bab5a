/* A made-up machine that gives snapshots in made-up time. Figures are set as users see them. */
#pragma once

#include "model/snapshot.h"

struct fact {
    const struct field *field;
    uint64_t id;
    double number; /* a gauge, a rate or a ratio; for an age, its start on the boot clock, in ns */
    const char *text;
};

struct stage {
    struct schema *schema;
    VECTOR(struct fact) facts;
    struct snapshot *now;
};

struct actor {
    struct stage *stage;
    const char *table;
    uint64_t id;
};

void stage_open(struct stage *stage);
void stage_close(struct stage *stage);

/* Pairs of a column and a double, up to NULL. */
#define SET(actor, ...) stage_set(actor, __VA_ARGS__, NULL)
struct actor stage_set(struct actor actor, ...) __attribute__((sentinel));
struct actor stage_name(struct actor actor, const char *column, const char *text);
void stage_remove(struct actor actor);

/* Makes `now` the next snapshot. Rows that stay the same are shared, as a back end's are. */
void stage_step(struct stage *stage, int64_t interval_ns);
