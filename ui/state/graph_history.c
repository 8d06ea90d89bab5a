#include "ui/state/graph_history.h"

#include "ui/state/ui_state.h"
#include "ui/widgets/graph.h"
#include "ui/widgets/zoomed_series.h"

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

/* 0 stands for the latest samples, which cover a minute or a few at the usual interval. */
static const int64_t spans[] = {MINUTE,   0,   5 * MINUTE, 15 * MINUTE,   HOUR,
                                6 * HOUR, DAY, 7 * DAY,    WHOLE_TIMELINE};

struct series_store *ui_series(struct ui *ui)
{
    return ui->graph_history.zoomed.span_ns ? &ui->graph_history.zoomed : &ui->series;
}

static int64_t length_of(struct time_range range)
{
    return MAX(range.last_ns - range.first_ns, SECOND);
}

/* A span is skipped if it is longer than the timeline. */
static bool is_offered(const struct ui *ui, int64_t span_ns)
{
    return span_ns <= MINUTE || span_ns == WHOLE_TIMELINE ||
           span_ns < length_of(playback_range(ui));
}

void graphs_zoom(struct ui *ui, int direction)
{
    struct graph_history *history = &ui->graph_history;
    int at = 0, count = (int)COUNT_OF(spans);
    if (!require_history(ui))
        return;
    while (spans[at] != history->chosen_span_ns)
        at++;
    for (at += direction; at >= 0 && at < count && !is_offered(ui, spans[at]);)
        at += direction;
    bool has_moved = at >= 0 && at < count;
    history->chosen_span_ns = has_moved ? spans[at] : history->chosen_span_ns;

    char span[NUMBER_SIZE];
    const char *whole = ui->playback.is_replay ? "the whole recording" : "the whole rewind buffer";
    ui_say(ui, "The graphs %sshow %s", has_moved ? "" : "already ",
           history->chosen_span_ns == WHOLE_TIMELINE ? whole
           : history->chosen_span_ns ? format_span(span, to_seconds(history->chosen_span_ns))
                                     : "the latest samples");
}

/* A timeline that grows gets a span with room to spare, so that it is seldom read again. */
static int64_t wanted_span(struct ui *ui, struct time_range range)
{
    int64_t chosen = ui->graph_history.chosen_span_ns, now = ui->graph_history.zoomed.span_ns;
    int64_t length = length_of(range);
    if (chosen != WHOLE_TIMELINE)
        return chosen ? chosen : ui_page(ui)->span_ns;
    if (now >= length && now <= length + length / 4)
        return now;
    bool is_growing = !ui->playback.is_replay || (now < length && now >= length - length / 4);
    return is_growing ? length + length / 8 : length;
}

static void read_from_start(struct ui *ui)
{
    struct graph_history *history = &ui->graph_history;
    struct timeline *timeline = ui->playback.timeline;
    history->first = history->next =
        timeline->at_time(timeline, zoomed_store_start_ns(&history->zoomed), ui->playback.position);
    history->zoomed.open_point = UINT64_MAX;
    history->is_reading = true;
}

/*
 * The span ends at the sample shown, but does not begin before the timeline does. It stays in place
 * while the user steps back inside it, because moving it back means reading it all again.
 */
void graph_history_prepare(struct ui *ui)
{
    struct graph_history *history = &ui->graph_history;
    struct series_store *store = &history->zoomed;
    if (!history->chosen_span_ns && !ui_page(ui)->span_ns && !store->span_ns)
        return;
    struct time_range range = playback_range(ui);
    int64_t span_ns = range.empty ? 0 : wanted_span(ui, range), shown_ns = ui->shown->wall_ns;
    if (!span_ns) {
        series_store_free(store);
        history->is_reading = false;
        return;
    }
    int64_t least_end_ns = MIN(range.first_ns + span_ns, range.last_ns);
    int64_t end_ns = history->chosen_span_ns ? MAX(shown_ns, least_end_ns) : shown_ns;
    if (span_ns != store->span_ns || end_ns - zoomed_store_end_ns(store) > span_ns) {
        zoomed_store_reset(store, span_ns, end_ns);
        read_from_start(ui);
    } else if (MAX(shown_ns, range.first_ns + span_ns / ZOOMED_POINTS) <
               zoomed_store_start_ns(store)) {
        zoomed_store_reset(store, span_ns, CLAMP(shown_ns + span_ns / 2, end_ns, range.last_ns));
        read_from_start(ui);
    } else {
        history->is_reading |= end_ns > zoomed_store_end_ns(store) || !ui->playback.in_history;
        zoomed_store_advance(store, end_ns);
    }
    zoomed_store_set_cursor(store, shown_ns);
    zoomed_store_begin_drawing(store);
}

void graph_history_note_new_graphs(struct ui *ui)
{
    struct graph_history *history = &ui->graph_history;
    if (history->zoomed.has_blanks) {
        history->zoomed.has_blanks = false;
        zoomed_store_drop_unused(&history->zoomed);
        read_from_start(ui);
    }
    if (ui->series.wants_past && !ui->playback.in_history) {
        struct time_range range = playback_range(ui);
        history->fills_recent = !range.empty;
        history->next_recent =
            MAX(rise(MIN(ui->series.count, SERIES_LENGTH), range.last), range.first);
    }
    ui->series.wants_past = false;
}

struct reading {
    struct ui *ui;
    int64_t until_ns;
    bool was_interrupted;
};

static bool add_zoomed(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct reading *reading = context;
    struct graph_history *history = &reading->ui->graph_history;
    struct series_store *store = &history->zoomed;
    zoomed_store_add(store, snapshot);
    /* A sample after the span has filled its last points, and is read again when the span moves. */
    if (snapshot->wall_ns > zoomed_store_end_ns(store))
        return false;
    history->next = position + 1;
    store->unread =
        to_seconds(zoomed_store_end_ns(store) - snapshot->wall_ns) / to_seconds(store->span_ns);
    reading->was_interrupted = monotonic_ns() >= reading->until_ns;
    return !reading->was_interrupted;
}

static bool add_recent(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct reading *reading = context;
    series_store_fill(&reading->ui->series, snapshot);
    reading->ui->graph_history.next_recent = position + 1;
    reading->was_interrupted = monotonic_ns() >= reading->until_ns;
    return !reading->was_interrupted;
}

bool graph_history_work(struct ui *ui, int64_t until_ns)
{
    struct graph_history *history = &ui->graph_history;
    struct timeline *timeline = ui->playback.timeline;
    struct reading reading = {ui, until_ns};
    if (history->is_reading) {
        if (history->zoomed.all.count)
            timeline->read(timeline, history->next, add_zoomed, &reading);
        history->is_reading = reading.was_interrupted;
        history->zoomed.unread *= history->is_reading;
        return true;
    }
    if (!history->fills_recent)
        return false;
    if (!ui->playback.in_history)
        timeline->read(timeline, history->next_recent, add_recent, &reading);
    history->fills_recent = reading.was_interrupted;
    if (!history->fills_recent)
        series_store_end_fill(&ui->series);
    return true;
}
