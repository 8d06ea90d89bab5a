#include "ui/state/periods.h"

#include <math.h>

#include "ui/state/ui_state.h"
#include "util/path.h"

/* A key may read for this long, so that in a short recording the next key finds its result. */
#define READING_FOR_A_KEY (50 * MILLISECOND)

void periods_free(struct periods *periods)
{
    period_scan_free(periods->whole);
    period_scan_free(periods->narrow);
    forget_incident(periods);
}

struct period_scan *whole_period(struct ui *ui)
{
    struct periods *periods = &ui->periods;
    struct time_range range = playback_range(ui);
    if (periods->whole && (range.empty || periods->whole->first != range.first)) {
        period_scan_free(periods->whole); /* the timeline has dropped its oldest samples */
        periods->whole = NULL;
    }
    if (!periods->whole && !range.empty)
        periods->whole = period_scan_new(ui->schema, ui->playback.timeline, ui->setup->filter,
                                         range.first, UINT64_MAX);
    periods->wants_whole = true;
    return periods->whole;
}

struct period_scan *chosen_period(struct ui *ui)
{
    struct periods *periods = &ui->periods;
    struct period_scan *whole = whole_period(ui), *narrow = periods->narrow;
    const char *path = drilldown_path(ui);
    if (periods->mark_count == 2 && (!whole || periods->marks[1].position < whole->first))
        periods->mark_count = 0;
    bool has_range = periods->mark_count == 2;
    if (!whole || (!path && !has_range))
        return whole;

    uint64_t first = has_range ? periods->marks[0].position : whole->first;
    uint64_t last = has_range ? periods->marks[1].position : UINT64_MAX;
    periods->wants_narrow = true;
    if (narrow && narrow->first == first && narrow->last == last &&
        equals(narrow->filter.within ? narrow->filter.within : "", path ? path : ""))
        return narrow;
    struct filter filter = {0};
    filter_copy(&filter, ui->setup->filter);
    filter_set(&filter.within, path);
    period_scan_free(narrow);
    periods->narrow = period_scan_new(ui->schema, ui->playback.timeline, &filter, first, last);
    filter_free(&filter);
    return periods->narrow;
}

/* An incident of the whole machine, or of a card, concerns every container. */
static bool concerns_open_container(const struct ui *ui, const struct row *incident)
{
    const char *open = drilldown_path(ui), *path = row_string(incident, INCIDENT_CGROUP);
    if (!open || !*path)
        return true;
    for (; path; path = strchr(path, '\n') ? strchr(path, '\n') + 1 : NULL)
        if (path_within(path, open))
            return true;
    return false;
}

static uint64_t position_of(const struct row *incident)
{
    return row_counter(incident, INCIDENT_POSITION);
}

/* Of several incidents in one sample, it gives the most serious. */
static struct row *nearest_incident(struct ui *ui, const struct table *incidents, int direction)
{
    struct row *nearest = NULL;
    uint64_t from = ui->playback.position + (direction == BACKWARDS && !ui->playback.in_history);
    vector_each(row, &incidents->rows) {
        if (COMPARE(position_of(*row), from) != direction || !concerns_open_container(ui, *row))
            continue;
        int order = nearest ? COMPARE(position_of(nearest), position_of(*row)) : direction;
        if (order == direction || (!order && incident_severity(*row) > incident_severity(nearest)))
            nearest = *row;
    }
    return nearest;
}

/* Until an incident is over, a death can still move the sample that stands for it. */
static bool is_settled(const struct period_scan *scan, const struct row *incident)
{
    return incident && row_has(incident, INCIDENT_END_NS) &&
           scan->read_ns - row_number(incident, INCIDENT_END_NS) > RECURRENCE_TIME;
}

static void show_incident(struct ui *ui, struct row *incident, enum direction direction)
{
    struct playback *playback = &ui->playback;
    ui->periods.visited = row_ref(incident);
    playback_seek(ui, position_of(incident), direction);
    FORMAT(playback->event, "%s", row_string(incident, INCIDENT_TEXT));
    playback->event_severity = incident_severity(incident);
    playback->event_position = playback->position;
    playback->event_ns = ui->shown->wall_ns;
    if (!equals(row_string(incident, INCIDENT_EVIDENCE), "processes"))
        return;
    ui->processes.selected_key = incident_evidence(incident);
    ui->processes.pinned = true;
    list_changed(&ui->processes);
}

static void finish_jump(struct ui *ui)
{
    struct periods *periods = &ui->periods;
    enum direction direction = periods->pending;
    struct period_scan *scan = whole_period(ui);
    struct row *incident =
        scan ? nearest_incident(ui, period_scan_incidents(scan), direction) : NULL;
    double unread = scan ? period_scan_unread(scan) : 0;
    if (scan && unread > 0 && !(scan->next > ui->playback.position && is_settled(scan, incident))) {
        ui_say(ui, "Looking for incidents: %.0f%% read", 100 - 100 * unread);
        return;
    }
    forget_incident(periods);
    ui->message[0] = '\0';
    if (incident)
        show_incident(ui, incident, direction);
    else
        ui_say(ui, "There is no %s incident", direction == FORWARDS ? "later" : "earlier");
}

void go_to_incident(struct ui *ui, enum direction direction)
{
    if (!require_history(ui))
        return;
    ui->playback.playing = false;
    ui->periods.pending = direction;
    period_scan_step(whole_period(ui), monotonic_ns() + READING_FOR_A_KEY);
    finish_jump(ui);
}

void forget_incident(struct periods *periods)
{
    row_unref(periods->visited);
    periods->visited = NULL;
    periods->pending = 0;
}

/* A recording is read once without being asked, so that its incidents are ready. */
bool periods_work(struct ui *ui, int64_t until_ns)
{
    struct periods *periods = &ui->periods;
    if (periods->wants_narrow && !periods->pending && period_scan_step(periods->narrow, until_ns))
        return true;
    bool reads_ahead = ui->playback.is_replay && !periods->has_read_whole && !ui->playback.playing;
    if (!periods->wants_whole && !periods->pending && !reads_ahead)
        return false;
    struct period_scan *scan = whole_period(ui);
    bool has_read = scan && period_scan_step(scan, until_ns), was_pending = periods->pending;
    periods->has_read_whole |= !has_read;
    if (was_pending)
        finish_jump(ui);
    return has_read || was_pending;
}

bool is_column_marked(const struct ui *ui, size_t column)
{
    const struct periods *periods = &ui->periods;
    uint64_t one = periods->marks[0].position;
    uint64_t other = periods->mark_count == 2 ? periods->marks[1].position : ui->playback.position;
    return periods->mark_count && column >= playback_column(&ui->playback, MIN(one, other)) &&
           column <= playback_column(&ui->playback, MAX(one, other));
}

const char *load_name(enum load_kind kind)
{
    static const char *const names[LOAD_KINDS] = {"CPU", "memory", "disk", "cards"};
    return names[kind];
}

enum style load_style(enum load_kind kind)
{
    static const enum style styles[LOAD_KINDS] = {STYLE_CPU, STYLE_MEMORY, STYLE_IN, STYLE_GOOD};
    return styles[kind];
}

void load_shares(struct ui *ui, enum load_kind kind, double *shares, size_t count)
{
    const struct period_scan *scan = whole_period(ui);
    period_scan_loads(scan, kind, shares, count);
    double full = period_scan_figures(scan, kind).full;
    for (size_t i = 0; i < count; i++)
        full = fmax(full, shares[i]);
    for (size_t i = 0; i < count; i++)
        shares[i] = full > 0 ? shares[i] / full : NAN;
}
