/* A table to move through: its arrangement and selection here, its drawing in list_draw.c. */
#pragma once

#include "query/view.h"
#include "ui/term/canvas.h"

struct ui;

struct list_column {
    const struct field *field;
    int priority;
    bool subtree; /* shows totals with all descendants */
    int width;    /* only grows while the layout lasts, so that columns hold still */
    bool seen;    /* some row has had a value */
    bool shown;
};

struct list {
    /* What it shows. Call list_changed after changing any of these. */
    const char *title;
    struct snapshot *source;         /* if not the one shown; the list has a reference */
    const struct relation *relation; /* NULL if the snapshots have no such table */
    VECTOR(struct list_column) columns;
    struct sort_order order;
    bool tree;
    const struct field *group_by;
    key_vector collapsed;
    struct filter filter;      /* its own part: typed words, or a user; the page adds the rest */
    const char *only_with;     /* if set, only the rows that have a value in this column */
    const uint64_t *only_id;   /* if set, only the rows whose keys have this id */
    size_t limit;              /* 0: no limit */
    const char *meter, *trend; /* columns also drawn as a bar and as a small graph */
    const char *empty;         /* what to say when there are no rows */
    bool optional;             /* leaves the page when there are none */
    bool is_process_list;      /* the process list, with its several views and chosen columns */

    struct view view;
    uint64_t built_in; /* the ui's generation; 0 after a change */
    size_t count, selected, top;
    bool pinned; /* the user has chosen a row, and the selection follows it */
    struct key selected_key;
    position_vector held;
    int64_t held_until_ns;
    int scroll;       /* of the long column, in cells */
    int layout_width; /* the width that the columns were laid out for */
    int rows_shown;   /* at the last drawing */
};

/* `columns` is a comma-separated list of names in order of importance, or NULL for the defaults. */
void list_init(struct list *list, const struct schema *schema, const char *title, const char *table,
               const char *columns);
void list_use_fields(struct list *list, const field_vector *fields);
void list_free(struct list *list);

static inline void list_changed(struct list *list)
{
    list->built_in = 0;
}

/* Brings the view up to date with the snapshot shown, within the page's scope. */
void list_refresh(struct ui *ui, struct list *list);

/* The selected row; `now` is NULL if the list is empty. */
struct row_pair list_selected_pair(const struct list *list);
/* Selects a line, and holds the rows still for a moment. */
void list_select(struct list *list, size_t line);
void list_move(struct list *list, int lines);
/* Back to the top row, whichever that is. */
void list_unpin(struct list *list);
void list_sort_by(struct list *list, const struct field *field, bool reversed);
void list_collapse(struct list *list, bool collapsed);
/* Selects the next line from `first` on, going round, that has these words. */
bool list_search(struct list *list, const char *words, size_t first);

/* list_draw.c */
void list_draw(struct ui *ui, struct list *list, struct rect rect, bool focused);
