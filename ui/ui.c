/* Snapshots in, pages and drawing out. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "ui/pages/process_views.h"
#include "ui/state/drilldown.h"

#define MESSAGE_DURATION (4 * SECOND)

/* A running process's clock advances by scheduler ticks, so shorter rates would flicker. */
#define SHORTEST_SMOOTH_RATE (400 * MILLISECOND)
#define INTERVAL_JITTER (10 * MILLISECOND)

struct list *page_add_list(struct ui *ui, struct page *page, const char *title, const char *table,
                           const char *columns)
{
    struct list *list = page->lists[page->list_count] = &page->own_lists[page->list_count];
    page->list_count++;
    list_init(list, ui->schema, title, table, columns);
    return list;
}

static struct page *page_new(struct ui *ui, const struct page_ops *ops, const struct filter *scope,
                             struct key row_key, const char *label)
{
    struct page *page = xcalloc(1, sizeof *page);
    page->ops = ops;
    page->row_key = row_key;
    FORMAT(page->label, "%s", label);
    filter_copy(&page->scope, scope);
    ops->open(ui, page);
    return page;
}

static void page_free(struct page *page)
{
    array_each(list, page->own_lists)
        list_free(list);
    filter_free(&page->scope);
    free(page);
}

struct ui *ui_new(const struct ui_setup *setup)
{
    struct ui *ui = xcalloc(1, sizeof *ui);
    ui->setup = setup;
    ui->schema = setup->schema;
    ui->settings = setup->settings;
    ui->kernel_threads = ui->settings->switches[SWITCH_KERNEL_THREADS];
    ui->shown = snapshot_new(ui->schema);
    ui->generation = 1;
    ui->playback = (struct playback){setup->timeline, .is_replay = setup->recording != NULL};
    process_list_init(ui, &ui->processes);
    for (const struct page_ops *const *ops = tab_registry; *ops; ops++)
        if (schema_relation(ui->schema, (*ops)->table))
            vector_push(&ui->tabs,
                        page_new(ui, *ops, setup->filter, (struct key){0}, (*ops)->name));
    for (size_t i = 0; setup->first_table && i < ui->tabs.count; i++)
        if (equals(ui->tabs.items[i]->ops->table, setup->first_table))
            ui->tab = i;
    terminal_use_theme(&setup->theme);
    terminal_use_mouse(ui->settings->switches[SWITCH_MOUSE]);
    return ui;
}

void ui_free(struct ui *ui)
{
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
    dialog_close(ui);
    series_store_free(&ui->series);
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

struct page *ui_page(const struct ui *ui)
{
    return ui->opened.count ? ui->opened.items[ui->opened.count - 1] : ui->tabs.items[ui->tab];
}

struct list *ui_list(struct ui *ui)
{
    struct page *page = ui_page(ui);
    list_refresh(ui, page->lists[page->focus]);
    return page->lists[page->focus];
}

void ui_changed(struct ui *ui)
{
    ui->generation++;
}

struct page *ui_open_page(struct ui *ui, const struct page_ops *ops, struct key row_key,
                          const char *label)
{
    struct page *page = page_new(ui, ops, &ui_page(ui)->scope, row_key, label);
    vector_push(&ui->opened, page);
    ui->hotspots.count = 0;
    return page;
}

void ui_close_page(struct ui *ui)
{
    page_free(ui->opened.items[--ui->opened.count]);
    ui->hotspots.count = 0;
}

void ui_switch_tab(struct ui *ui, size_t tab)
{
    while (ui->opened.count)
        ui_close_page(ui);
    ui->tab = tab;
    ui->hotspots.count = 0;
}

size_t ui_tab_of(const struct ui *ui, const struct page_ops *ops)
{
    for (size_t i = 0; i < ui->tabs.count; i++)
        if (ui->tabs.items[i]->ops == ops)
            return i;
    return 0;
}

void ui_pause(struct ui *ui, bool paused)
{
    ui->paused = paused;
    if (paused || !ui->latest)
        return;
    snapshot_unref(ui->shown);
    ui->shown = snapshot_ref(ui->latest);
    tracing_show(ui);
    ui->series.shown = ui->series.count;
    if (!ui->playback.in_history)
        ui->playback.position = ui->playback.timeline->range(ui->playback.timeline).last;
    ui_changed(ui);
}

/* Rates are taken from a base that is renewed in turn with a spare, so it is never too fresh. */
static struct snapshot *smoothed(struct ui *ui, struct snapshot *snapshot)
{
    struct snapshot **base = &ui->smoothing[0], **spare = &ui->smoothing[1];
    bool needed = snapshot->interval_ns < SHORTEST_SMOOTH_RATE - INTERVAL_JITTER;
    if (!needed || !*spare || snapshot->time_ns - (*spare)->time_ns >= SHORTEST_SMOOTH_RATE) {
        snapshot_unref(*base);
        *base = *spare;
        *spare = needed ? snapshot_ref(snapshot) : NULL;
    }
    return needed && *base ? snapshot_since(snapshot, *base) : snapshot_ref(snapshot);
}

static void forget_smoothing(struct ui *ui)
{
    array_each(older, ui->smoothing) {
        snapshot_unref(*older);
        *older = NULL;
    }
}

void ui_clear_graphs(struct ui *ui)
{
    forget_smoothing(ui);
    series_store_restart(&ui->series);
    tracing_reset(ui);
}

void ui_add_sample(struct ui *ui, struct snapshot *snapshot)
{
    if (ui->latest && !snapshot_follows(ui->latest, snapshot) &&
        !snapshot_same_sample(ui->latest, snapshot))
        forget_smoothing(ui);
    snapshot_unref(ui->latest);
    ui->latest = smoothed(ui, snapshot);
    series_store_add(&ui->series, ui->latest);
    tracing_add_sample(ui, snapshot);
    if (!ui->playback.in_history)
        retain_series(ui);
}

static void show_event_message(struct ui *ui)
{
    enum severity severity;
    const char *text = worst_event_text(ui, ui->live, &severity);
    if (!text || ui->paused || ui->playback.in_history)
        return;
    /* A passing message gives way only to what is critical, and a warning to nothing. */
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
    if (!ui->playback.in_history) {
        ui_add_sample(ui, snapshot);
        ui_pause(ui, ui->paused);
    }
    if (is_new) {
        event_history_add(ui, range.empty ? snapshot->sequence : range.last, snapshot);
        show_event_message(ui);
    }
}

void ui_set_recording(struct ui *ui, bool recording, uint64_t size)
{
    ui->recording = recording;
    ui->recorded_bytes = size;
}

int ui_wait_ms(struct ui *ui)
{
    return playback_wait_ms(ui);
}

static void set_message(struct ui *ui, enum style style, int64_t until_ns, const char *format,
                        va_list arguments) __attribute__((format(printf, 4, 0)));

static void set_message(struct ui *ui, enum style style, int64_t until_ns, const char *format,
                        va_list arguments)
{
    vsnprintf(ui->message, sizeof ui->message, format, arguments);
    ui->message_style = style;
    ui->message_until_ns = until_ns;
}

void ui_say(struct ui *ui, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(ui, STYLE_ACCENT, monotonic_ns() + MESSAGE_DURATION, format, arguments);
    va_end(arguments);
}

void ui_notice(struct ui *ui, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(ui, STYLE_ACCENT, INT64_MAX, format, arguments);
    va_end(arguments);
}

void ui_warn(struct ui *ui, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(ui, STYLE_WARNING, INT64_MAX, format, arguments);
    va_end(arguments);
}

void ui_hotspot(struct ui *ui, struct hotspot hotspot)
{
    vector_push(&ui->hotspots, hotspot);
}

void ui_watch(struct ui *ui, const struct relation *relation, struct row_pair pair)
{
    struct value pid = field_value(ui->shown, relation_field(relation, "pid"), pair);
    if (pid.known)
        vector_push(&ui->request.watched, to_int(pid));
    if (!ui->playback.in_history && equals(relation->spec->name, "processes"))
        retain_process_series(ui, pair);
}

int64_t ui_interval(const struct ui *ui)
{
    return ui->playback.is_replay ? MIN(ui->shown->interval_ns, LONGEST_INTERVAL)
                                  : ui->settings->interval_ns;
}

const char *ui_span(char out[NUMBER_SIZE], const struct ui *ui, int width)
{
    double seconds = series_span(&ui->series, graph_samples(&ui->canvas, width), ui_interval(ui));
    if (seconds >= 1 && seconds < 119.5)
        return format_into(out, NUMBER_SIZE, "%.0fs", seconds);
    return format_duration(out, seconds < 1 ? seconds : round(seconds));
}

static void draw_page(struct ui *ui)
{
    struct rect rect = {0};
    terminal_size(&rect.width, &rect.height);
    canvas_reset(&ui->canvas, rect.width, rect.height, ui->settings->switches[SWITCH_ASCII]);
    ui->hotspots.count = 0;
    ui->request.interval_ns = ui->settings->interval_ns;
    ui->request.slots = (struct slot_set){0};
    ui->request.focus.count = 0;
    ui->request.cgroup = drilldown_path(ui) ? hash_string(drilldown_path(ui)) : 0;
    vector_copy(&ui->request.watched, &ui->setup->filter->pids);

    struct rect whole = rect;
    struct page *page = ui_page(ui);
    draw_header(ui, &rect);
    draw_footer(ui, &rect);
    int footer_y = rect.y + rect.height;
    draw_timeline(ui, &rect);
    draw_last_event(ui, &rect);
    draw_scope_line(ui, &rect);
    page->ops->draw(ui, page, rect);
    dialog_draw(ui, whole, footer_y);
    ui->request.all_threads = !ui->request.focus.count;
    tracing_request(ui);
}

void ui_draw(struct ui *ui)
{
    playback_advance(ui);
    draw_page(ui);
    if (playback_fill_graphs(ui))
        draw_page(ui);
    terminal_show(&ui->canvas);
}

const struct request *ui_request(const struct ui *ui)
{
    return &ui->request;
}
