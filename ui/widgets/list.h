/* A table with a selected row. This file has its state; list_draw.h draws it. */
#pragma once

#include "query/view.h"

struct cell_format;
struct pen;

struct list_column {
    const struct field *field;
    int priority;
    bool subtree;       /* shows each row's total with all its descendants */
    int max_text_width; /* 0: a share of the list's width */
    int width;          /* never shrinks until the next layout, so that the columns do not jump */
    bool seen;          /* some row has had a value */
    bool shown;
    bool is_chosen;    /* the user asked for it, so it is shown even if no row has a value */
    bool is_redundant; /* the screen says the same elsewhere, so it is the first to leave */
    const struct cell_format *format; /* NULL for the plain value; see list_layout.h */
};

struct list {
    /* What the list shows. Call list_changed after changing any of these. */
    const char *title;
    struct snapshot *source;         /* if set, a reference that replaces the snapshot shown */
    const struct relation *relation; /* NULL if the snapshots have no such table */
    VECTOR(struct list_column) columns;
    struct sort_order order;
    bool tree;
    const struct field *group_by;
    key_vector collapsed;
    struct filter filter;      /* typed words or a chosen user; the page adds its own scope */
    char user_name[64];        /* of the user in `filter` */
    const char *only_with;     /* if set, only the rows that have a value in this column */
    const uint64_t *only_id;   /* if set, only the rows whose keys have this id */
    size_t limit;              /* 0: no limit */
    const char *meter, *trend; /* columns that are also drawn as a bar and as a small graph */
    const char *empty;         /* the message for a list with no rows */
    bool optional;             /* the page hides the list while it has no rows */
    bool has_views;            /* the user can change its view (tree, groups) and its columns */
    /* If set, a plain list leaves out the rows for which this is true, unless the user filters. */
    bool (*hides)(void *owner, struct row_pair row);
    void *owner;
    /* If set and true for a line, this has drawn words in place of all its cells but the first. */
    bool (*draw_instead)(struct pen *pen, const struct list *list, size_t line);
    /* If set, this writes what follows the title, in place of the number of rows. */
    void (*write_counts)(struct pen *pen, const struct list *list);

    struct view view;
    size_t hidden_count;
    uint64_t built_in; /* the caller's generation at the last build; 0 after a change */
    uint64_t build_count;
    size_t count, selected, top;
    bool pinned; /* the user has selected a row, and the selection follows that row */
    struct key selected_key;
    position_vector held; /* the order that the rows keep for a moment while the user moves */
    int64_t held_until_ns;
    int scroll;       /* of the long column, in cells */
    int layout_width; /* the width that the columns were laid out for */
    int rows_shown;   /* at the last drawing */
};

/* `columns` is a comma-separated list of names, most important first, or NULL for the defaults. */
void list_init(struct list *list, const struct schema *schema, const char *title, const char *table,
               const char *columns);
void list_use_fields(struct list *list, const field_vector *fields);
void list_free(struct list *list);

static inline void list_changed(struct list *list)
{
    list->built_in = 0;
}

/* Fills the view with the rows that pass both `scope` and the list's own filter. */
void list_build(struct list *list, const struct snapshot *snapshot, const struct filter *scope);

/* The selected row; `now` is NULL if the list is empty. */
struct row_pair list_selected_pair(const struct list *list);
/* Selects a line, and keeps the order of the rows for a moment. */
void list_select(struct list *list, size_t line);
void list_move(struct list *list, int lines);
/* From now on, the selection stays on the first line. */
void list_unpin(struct list *list);
void list_sort_by(struct list *list, const struct field *field, bool reversed);
void list_collapse(struct list *list, bool collapsed);
/* Selects the first line from `first` on that has these words. The search wraps at the end. */
bool list_search(struct list *list, const char *words, size_t first, bool backwards);
/* Sets `top` so that the selected line is among the `rows_shown`. */
void list_scroll_to_selection(struct list *list);
