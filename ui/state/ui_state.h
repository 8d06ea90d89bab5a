/* All that the screen remembers. The pages draw it, and the handlers in input/ change it. */
#pragma once

#include "ui/state/drilldown.h"
#include "ui/state/event_history.h"
#include "ui/state/graph_history.h"
#include "ui/state/page.h"
#include "ui/state/periods.h"
#include "ui/state/playback.h"
#include "ui/state/recent_changes.h"
#include "ui/state/saved_sort.h"
#include "ui/state/series_retention.h"
#include "ui/state/trace_state.h"
#include "ui/ui.h"
#include "ui/widgets/dialog.h"
#include "ui/widgets/series.h"

/* What the open dialog will do, and to which processes. See ui/input/targets.h. */
struct targets {
    key_vector keys;
    char name[PAGE_LABEL_SIZE + 32]; /* "1234 (train.py)" or "40 tagged processes" */
    struct process_change change;
    char signal_name[24];
};

struct ui {
    const struct ui_setup *setup;
    const struct schema *schema;
    const struct keymap *keymap;
    struct settings *settings;

    /* The results of the last drawing: */
    struct canvas canvas;
    hotspot_vector hotspots;
    struct request request;

    struct snapshot *live;         /* the sampler's newest; NULL in a replay */
    struct snapshot *latest;       /* the newest in the graphs: live, or from the timeline */
    struct snapshot *shown;        /* the same as `latest`, unless the screen is paused */
    struct snapshot *smoothing[2]; /* older samples, as bases for rates at short intervals */
    uint64_t generation;           /* changes whenever the lists have to be rebuilt */
    int64_t monotonic_offset_ns;
    char outage[1024];
    int64_t opened_ns; /* the wall time up to which the timeline may lack processes, or 0 */
    struct series_store series;
    struct graph_history graph_history;
    struct playback playback;
    struct periods periods;
    struct event_history event_history;
    struct trace_state tracing;
    bool paused, quit, recording;
    uint64_t recorded_bytes;

    VECTOR(struct page *) tabs;
    size_t tab;
    VECTOR(struct page *) opened;        /* on top of the tab, the newest last */
    VECTOR(struct drilldown) drilldowns; /* the newest last */
    struct list processes;               /* shared by the Overview and Processes tabs */
    bool kernel_threads;
    char search[128];   /* the last search, for search-next */
    char typed_pid[12]; /* the digits of search-pid, until another key is pressed */
    key_vector tags;    /* sorted */
    struct targets targets;
    struct saved_sort saved_sort;
    struct recent_changes recent_changes;

    struct dialog dialog;
    char message[512];
    enum style message_style;
    int64_t message_until_ns;
};

/* Makes every list rebuild itself. */
void ui_changed(struct ui *ui);
/* With `paused` false, this also shows the latest sample. */
void ui_pause(struct ui *ui, bool paused);
/* Makes a sample the latest, and adds it to the graphs. */
void ui_add_sample(struct ui *ui, struct snapshot *snapshot);
/* Call this before a jump in time. */
void ui_clear_graphs(struct ui *ui);

int64_t ui_interval(const struct ui *ui);
/* The time now, on the monotonic clock of the machine that takes the live samples. */
int64_t ui_sampler_time_ns(const struct ui *ui);

struct surface ui_surface(struct ui *ui);
void ui_hotspot(struct ui *ui, struct hotspot hotspot);
/* A click in the rectangle runs the action. */
void ui_action_hotspot(struct ui *ui, struct rect rect, enum action action);
/* A click in the rectangle goes to the tab with this index. */
void ui_tab_hotspot(struct ui *ui, struct rect rect, size_t tab);
