/* One table of a snapshot, filtered and arranged as a list, a tree or groups. */
#pragma once

#include "query/filter.h"
#include "query/sort.h"

/* A tree is indented for this many levels. Deeper lines are drawn at this depth. */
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
    bool tree;                    /* nest rows by the table's `parent` column */
    const key_vector *collapsed;  /* the rows of a tree whose children are hidden */
    const struct field *group_by; /* a text column: one line for each of its values */
    const position_vector *held;  /* from view_positions: keep this order, with new lines last */
};

struct line {
    uint32_t first, count; /* in view.rows: a row and its subtree, or a group's members */
    uint32_t depth;
    uint32_t branches; /* bit n: this row, or its ancestor, at depth n + 1 has a later sibling */
    bool summed;       /* the line shows the aggregate of its rows: a group or collapsed subtree */
};

/*
 * A view is valid as long as its snapshot. A zeroed view is empty. Building it again reuses its
 * memory.
 */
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

/* Returns a key that identifies the line from one snapshot to the next. */
struct key view_key(const struct view *view, size_t line);
bool view_find(const struct view *view, struct key key, size_t *line);
void view_positions(const struct view *view, position_vector *positions);

/*
 * Returns the value that a line shows. If the column has no aggregate, a group has a value only
 * when all of its members have the same one.
 */
struct value view_value(const struct view *view, size_t line, const struct field *field);
/*
 * Returns the aggregate of a line's rows: their sum, unless the column declares AGG_MIN or AGG_MAX.
 */
struct value view_total(const struct view *view, size_t line, const struct field *field);
