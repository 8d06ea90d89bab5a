/* One table of a snapshot, filtered and arranged as a list, a tree or groups. */
#pragma once

#include "query/filter.h"
#include "query/sort.h"

/* Rails are kept for this many levels; deeper lines are drawn at this depth. */
#define MAX_INDENT 24

typedef VECTOR(struct key) key_vector;

struct line_position {
    struct key key;
    uint32_t position;
};

typedef VECTOR(struct line_position) position_vector;

struct query {
    const struct relation *relation;
    const struct filter *filter;
    struct sort_order order;
    bool tree;                    /* by the declaration's parent column */
    const key_vector *collapsed;  /* in a tree */
    const struct field *group_by; /* a text column: one line for each of its values */
    const position_vector *held;  /* from view_places: keep that order, with new lines last */
};

struct line {
    uint32_t first, count; /* its records: the row with its subtree, or the group's members */
    uint32_t depth;
    uint32_t branches; /* bit n: the ancestor or self at depth n + 1 has a later sibling */
    bool summed;       /* it stands for all of its records: a group or a collapsed subtree */
};

/* Valid while the snapshot is. A zeroed view is empty; building again reuses its memory. */
struct view {
    const struct snapshot *snapshot;
    const struct field *group_by;
    VECTOR(struct row_pair) rows;
    VECTOR(struct line) lines;
    sort_vector entries;
};

void view_build(struct view *view, const struct snapshot *snapshot, const struct query *query);
void view_free(struct view *view);

static inline struct row_pair view_row_pair(const struct view *view, size_t line)
{
    return view->rows.items[view->lines.items[line].first];
}

/* A line's identity from one snapshot to the next. */
struct key view_key(const struct view *view, size_t line);
bool view_find(const struct view *view, struct key key, size_t *line);
void view_positions(const struct view *view, position_vector *positions);

/* What a line shows. A group shows a column that does not add up only if its members agree. */
struct value view_value(const struct view *view, size_t line, const struct field *field);
/* The aggregate of a line's rows: the sum, unless the column declares AGG_MIN or AGG_MAX. */
struct value view_total(const struct view *view, size_t line, const struct field *field);
