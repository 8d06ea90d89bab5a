/* The screen's own state, shared by the files of ui/. */
#pragma once

#include "ui/state/event_history.h"
#include "ui/state/playback.h"
#include "ui/state/trace_state.h"
#include "ui/ui.h"
#include "ui/widgets/dialog.h"
#include "ui/widgets/list.h"
#include "ui/widgets/widgets.h"

#define PAGE_LISTS 9
#define PROCESS_LABEL_SIZE 96

struct page;

/* A kind of page: a tab, or what Enter opens. */
struct page_ops {
    const char *name;
    const char *table; /* a tab is left out if the snapshots have no such table */
    void (*open)(struct ui *ui, struct page *page); /* sets up its lists */
    void (*draw)(struct ui *ui, struct page *page, struct rect rect);
    void (*enter)(struct ui *ui, struct page *page); /* if Enter does not open the selected row */
    const char *short_name;                          /* for a narrow line of tabs; may be NULL */
    /* Sees each key first, and says whether it has used it; may be NULL. */
    bool (*take_key)(struct ui *ui, struct page *page, int key);
};

struct page {
    const struct page_ops *ops;
    char label[PROCESS_LABEL_SIZE]; /* in the breadcrumb */
    struct key row_key;             /* the row that it is about */
    struct filter scope;
    struct list *lists[PAGE_LISTS];
    struct list own_lists[PAGE_LISTS];
    int list_count, focus;
    bool focus_is_chosen; /* by the user */
    uint64_t drawn_in;    /* the generation, for a page that makes its own lists' sources */
};

enum hotspot_kind {
    HOT_KEY,
    HOT_LIST,
    HOT_HEADER,
    HOT_ROW,
    HOT_MENU_ITEM,
    HOT_TIME,
    HOT_FRAME
};

/* Somewhere to click. Later ones lie on top. */
struct hotspot {
    struct rect rect;
    enum hotspot_kind kind;
    struct list *list;
    const struct field *field;
    size_t line;
    int key;
};

struct drilldown {
    char *path;
    size_t from_tab;
};

struct ui {
    const struct ui_setup *setup;
    const struct schema *schema;
    struct settings *settings;
    struct canvas canvas;
    VECTOR(struct hotspot) hotspots;
    struct request request;

    struct snapshot *live;           /* the sampler's newest; NULL in a replay */
    struct snapshot *shown, *latest; /* the same unless paused; live, or from the timeline */
    struct snapshot *smoothing[2];   /* older ones, as bases for rates at short intervals */
    uint64_t generation;             /* changes whenever the lists have to be rebuilt */
    struct series_store series;
    struct playback playback;
    struct event_history event_history;
    struct trace_state tracing;
    bool paused, quit, recording;
    uint64_t recorded_bytes;

    VECTOR(struct page *) tabs;
    size_t tab;
    VECTOR(struct page *) opened;        /* on top of the tab, deepest last */
    VECTOR(struct drilldown) drilldowns; /* the cgroups drilled into, deepest last */
    struct list processes;               /* shared by the overview and the process tab */
    bool kernel_threads;
    char user[64];    /* the name of the user being filtered by */
    char search[128]; /* the last one, for F3 */

    char target[PROCESS_LABEL_SIZE]; /* the process being signalled or reniced */

    struct dialog dialog;
    char message[512];
    enum style message_style;
    int64_t message_until_ns;
};

struct page *ui_page(const struct ui *ui);
/* The focused list, up to date; never NULL. */
struct list *ui_list(struct ui *ui);
/* Opens a page within the scope of the current one. */
struct page *ui_open_page(struct ui *ui, const struct page_ops *ops, struct key row_key,
                          const char *label);
void ui_close_page(struct ui *ui);
void ui_switch_tab(struct ui *ui, size_t tab);
/* The first tab, if it has none. */
size_t ui_tab_of(const struct ui *ui, const struct page_ops *ops);
void ui_pause(struct ui *ui, bool paused);
/* Every list must be built again. */
void ui_changed(struct ui *ui);

/* Makes a sample the latest, and adds it to the graphs; or empties them, before a jump in time. */
void ui_add_sample(struct ui *ui, struct snapshot *snapshot);
void ui_clear_graphs(struct ui *ui);

void ui_hotspot(struct ui *ui, struct hotspot hotspot);
/* Notes that a row is on the screen, so that its process is kept fresh. */
void ui_watch(struct ui *ui, const struct relation *relation, struct row_pair pair);
int64_t ui_interval(const struct ui *ui);
/* The time that a graph of this width covers. */
const char *ui_span(char out[NUMBER_SIZE], const struct ui *ui, int width);

struct list *page_add_list(struct ui *ui, struct page *page, const char *title, const char *table,
                           const char *columns);

/* chrome.c: each takes its lines off the rectangle. */
void draw_header(struct ui *ui, struct rect *rect);
void draw_footer(struct ui *ui, struct rect *rect);
