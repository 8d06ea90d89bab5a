/* A page is a tab, or something that the user has opened on top of a tab, such as a process. */
#pragma once

#include "ui/term/keymap.h"
#include "ui/widgets/list.h"

#define PAGE_LISTS 9
#define PAGE_LABEL_SIZE 144

struct ui;
struct page;

/* A kind of page. The tabs are listed in pages/registry.c. */
struct page_ops {
    const char *name;
    const char *short_name; /* for a narrow line of tabs; may be NULL */
    const char *table;      /* a tab is left out if the schema has no such table */
    /* Adds the page's lists. A page needs at least one. */
    void (*open)(struct ui *ui, struct page *page);
    void (*draw)(struct ui *ui, struct page *page, struct rect rect);

    /* The rest are optional. */
    /* Replaces the action `open`, which otherwise opens the selected process or group. */
    void (*enter)(struct ui *ui, struct page *page);
    /* Sees each action before its usual handler. Returns true if it has handled the action. */
    bool (*handle)(struct ui *ui, struct page *page, enum action action);
    /* If set, the page refuses each action for which this is false, and shows no hint for it. */
    bool (*takes)(struct ui *ui, enum action action);
    /* A click on a HOT_FRAME. Only a page that adds those needs it. */
    void (*click)(struct ui *ui, struct page *page, size_t frame);
    /* Frees the page's `state`. */
    void (*close)(struct page *page);
    enum key_context key_context; /* for keys that only this page has */
    bool has_own_timeline;        /* so the usual timeline is not drawn above it */
    bool hides_last_event;        /* the page tells of events itself */
    bool has_own_order;           /* its rows cannot be sorted or searched, only filtered */
    bool is_one_process;          /* the page shows the process with the key `row_key` */
};

struct page {
    const struct page_ops *ops;
    char label[PAGE_LABEL_SIZE]; /* in the breadcrumb */
    struct key row_key;          /* of the row that the page is about */
    struct filter scope;         /* applies to all its lists */
    void *state;                 /* for a page that keeps more than its lists */
    struct list *lists[PAGE_LISTS];
    struct list own_lists[PAGE_LISTS];
    int list_count, focus;
    bool focus_is_chosen; /* the user has moved the focus, so the page must not */
    int64_t span_ns;      /* if not 0, the time that its graphs cover unless the user has zoomed */
    uint64_t drawn_in;    /* the ui's generation, for a page that sets its lists' `source` */
};

struct page *page_new(struct ui *ui, const struct page_ops *ops, const struct filter *scope,
                      struct key row_key, const char *label);
void page_free(struct page *page);
/* `columns` is as for list_init. */
struct list *page_add_list(struct ui *ui, struct page *page, const char *title, const char *table,
                           const char *columns);

/* For a page that gives a column its own priority, or its own format. */
struct named_column {
    const char *name;
    int priority;
    const struct cell_format *format; /* NULL for the plain value */
};

/* Does nothing if the snapshots have no table for the list. */
void list_add_column(struct list *list, const struct named_column *choice);

/* The page on the screen. */
struct page *ui_page(const struct ui *ui);
/* The new page starts with the scope of the current one. */
struct page *ui_open_page(struct ui *ui, const struct page_ops *ops, struct key row_key,
                          const char *label);
bool page_takes(struct ui *ui, enum action action);
void ui_close_page(struct ui *ui);
void ui_switch_tab(struct ui *ui, size_t tab);
/* The index of a tab; 0 if the tab is left out. */
size_t ui_tab_of(const struct ui *ui, const struct page_ops *ops);

/* Rebuilds a list of the current page, if the list or the snapshot shown has changed. */
void list_refresh(struct ui *ui, struct list *list);
/* The focused list, refreshed; never NULL. */
struct list *ui_list(struct ui *ui);
/* Skips the lists that are hidden because they are empty. */
void ui_focus_next_list(struct ui *ui);
