/* The functions of ui.h: samples come in, and the screen is drawn. */
#include "ui/layout.h"
#include "ui/pages/process_views.h"
#include "ui/pages/registry.h"
#include "ui/state/tags.h"

#define REFILL_MS 100
#define WORK_SLICE (10 * MILLISECOND) /* the longest that a key waits for background work */

static size_t start_tab(const struct ui *ui)
{
    const char *table = ui->setup->first_table;
    if (!table && ui->playback.is_replay)
        table = incident_spec.name;
    for (size_t i = 0; table && i < ui->tabs.count; i++)
        if (equals(ui->tabs.items[i]->ops->table, table))
            return i;
    return 0;
}

struct ui *ui_new(const struct ui_setup *setup)
{
    struct ui *ui = xcalloc(1, sizeof *ui);
    ui->setup = setup;
    ui->schema = setup->schema;
    ui->keymap = setup->keymap ? setup->keymap : &default_keymap;
    ui->settings = setup->settings;
    ui->dialog.owner = ui;
    ui->kernel_threads = ui->settings->switches[SWITCH_KERNEL_THREADS];
    ui->shown = snapshot_new(ui->schema);
    ui->generation = 1;
    ui->playback = (struct playback){setup->timeline, .is_replay = setup->recording != NULL};
    process_list_init(ui, &ui->processes);
    filter_set(&ui->processes.filter.words, setup->words);
    for (const struct page_ops *const *ops = setup->lists_hosts ? host_tab_registry : tab_registry;
         *ops; ops++)
        if (schema_relation(ui->schema, (*ops)->table))
            vector_push(&ui->tabs,
                        page_new(ui, *ops, setup->filter, (struct key){0}, (*ops)->name));
    ui->tab = start_tab(ui);
    terminal_use_theme(&setup->theme);
    terminal_use_mouse(ui->settings->switches[SWITCH_MOUSE]);
    return ui;
}

void ui_free(struct ui *ui)
{
    saved_sort_write(ui);
    while (drilldown_pop(ui))
        continue;
    vector_free(&ui->drilldowns);
    while (ui->opened.count)
        ui_close_page(ui);
    vector_each(tab, &ui->tabs)
        page_free(*tab);
    vector_free(&ui->tabs);
    vector_free(&ui->opened);
    vector_free(&ui->hotspots);
    list_free(&ui->processes);
    vector_free(&ui->tags);
    vector_free(&ui->targets.keys);
    recent_changes_free(&ui->recent_changes);
    dialog_close(&ui->dialog);
    series_store_free(&ui->series);
    series_store_free(&ui->graph_history.zoomed);
    periods_free(&ui->periods);
    event_history_free(&ui->event_history);
    tracing_free(&ui->tracing);
    vector_free(&ui->playback.buckets);
    snapshot_unref(ui->live);
    request_free(&ui->request);
    canvas_free(&ui->canvas);
    snapshot_unref(ui->shown);
    snapshot_unref(ui->latest);
    array_each(older, ui->smoothing)
        snapshot_unref(*older);
    free(ui);
}

static void show_event_message(struct ui *ui)
{
    enum severity severity;
    const char *text = worst_event_text(ui, ui->live, &severity);
    if (!text || ui->paused || ui->playback.in_history)
        return;
    /*
     * Only a critical event replaces a timed message. No event replaces one that waits for a key.
     */
    bool stays = ui->message_until_ns == INT64_MAX ||
                 (severity < SEVERITY_CRITICAL && monotonic_ns() < ui->message_until_ns);
    if (!ui->message[0] || !stays)
        (severity == SEVERITY_CRITICAL ? ui_warn : ui_say)(ui, "%s", text);
}

void ui_show(struct ui *ui, struct snapshot *snapshot)
{
    struct time_range range = ui->playback.timeline->range(ui->playback.timeline);
    bool is_new = !ui->live || !snapshot_same_sample(ui->live, snapshot);
    snapshot_unref(ui->live);
    ui->live = snapshot_ref(snapshot);
    tags_drop_ended(ui);
    if (!ui->playback.in_history) {
        ui_add_sample(ui, snapshot);
        ui_pause(ui, ui->paused);
    }
    if (is_new) {
        event_history_add(ui, range.empty ? snapshot->sequence : range.last, snapshot);
        show_event_message(ui);
    }
}

void ui_set_monotonic_offset(struct ui *ui, int64_t offset_ns)
{
    ui->monotonic_offset_ns = offset_ns;
}

static bool add_earlier_events(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct ui *ui = context;
    if (position < playback_range(ui).last) /* ui_show adds those of the last sample */
        event_history_add(ui, position, snapshot);
    return true;
}

void ui_catch_up(struct ui *ui, struct snapshot *latest)
{
    struct timeline *timeline = ui->playback.timeline;
    struct time_range range = timeline->range(timeline);
    int width, height;
    if (!range.empty)
        timeline->read_events(timeline, range.first, FORWARDS, SEVERITY_MINOR, add_earlier_events,
                              ui);
    ui_show(ui, latest);
    ui->opened_ns = range.empty ? 0 : range.last_ns;
    /* A drawing says which graphs there are, and the return from the past fills them. */
    terminal_size(&width, &height);
    draw_screen(ui, width, height);
    ui->playback.in_history = true;
    playback_go_live(ui);
}

void ui_go_to_time(struct ui *ui, int64_t wall_ns)
{
    struct timeline *timeline = ui->playback.timeline;
    if (!timeline->range(timeline).empty)
        playback_seek(ui, timeline->at_time(timeline, wall_ns, ui->playback.position), FORWARDS);
}

int64_t ui_shown_time(const struct ui *ui)
{
    return ui->shown->wall_ns;
}

void ui_set_outage(struct ui *ui, const char *text)
{
    FORMAT(ui->outage, "%s", text);
}

void ui_set_recording(struct ui *ui, bool recording, uint64_t size)
{
    ui->recording = recording;
    ui->recorded_bytes = size;
}

int ui_wait_ms(struct ui *ui)
{
    return ui->dialog.refill ? REFILL_MS : playback_wait_ms(ui);
}

bool ui_work(struct ui *ui)
{
    int64_t until_ns = monotonic_ns() + WORK_SLICE;
    return (!ui->periods.pending && graph_history_work(ui, until_ns)) || periods_work(ui, until_ns);
}

void ui_draw(struct ui *ui)
{
    int width, height;
    terminal_size(&width, &height);
    playback_advance(ui);
    if (ui->dialog.refill)
        ui->dialog.refill(ui);
    draw_screen(ui, width, height);
    bool has_filled = playback_fill_graphs(ui);
    /* Most graphs are filled in one step, and so never appear empty. */
    if (graph_history_work(ui, monotonic_ns() + WORK_SLICE) || has_filled)
        draw_screen(ui, width, height);
    terminal_show(&ui->canvas);
}

const struct request *ui_request(const struct ui *ui)
{
    return &ui->request;
}
