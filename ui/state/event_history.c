#include "findings/findings.h"
#include "ui/state/ui_state.h"

static void add_rows(struct ui *ui, uint64_t position, const struct snapshot *snapshot, size_t at)
{
    struct event_history *history = &ui->event_history;
    const struct field *when = schema_field(ui->schema, "events", "when");
    const struct table *events = snapshot->now[when->slot];
    int logged = relation_field(when->relation, "logged_ns")->index;
    char time[TIME_TEXT_SIZE];
    finding_history_add(&history->findings, position, snapshot);
    for (size_t i = 0; i < MIN(table_size(events), EVENT_HISTORY_LIMIT); i++) {
        struct row *row = row_copy(events->rows.items[i]);
        row->key = (struct key){UINT64_MAX - position, UINT64_MAX - i};
        int64_t wall_ns = row_has(row, logged) ? row_number(row, logged) : snapshot->wall_ns;
        row_set_string(row, when->index, format_local(time, "%m-%d %H:%M:%S", wall_ns));
        vector_insert(&history->rows, at + i, row);
        history->changed = true;
    }
}

/* Drops a minor event if the older half has one, so that many of them cannot push out the rest. */
static void drop_one(struct ui *ui)
{
    struct event_history *history = &ui->event_history;
    size_t dropped = 0;
    while (dropped < EVENT_HISTORY_LIMIT / 2 &&
           event_severity(ui->shown, (struct row_pair){history->rows.items[dropped]}) >
               SEVERITY_MINOR)
        dropped++;
    dropped %= EVENT_HISTORY_LIMIT / 2;
    row_unref(history->rows.items[dropped]);
    vector_remove(&history->rows, dropped);
}

void event_history_add(struct ui *ui, uint64_t position, const struct snapshot *snapshot)
{
    add_rows(ui, position, snapshot, ui->event_history.rows.count);
    while (ui->event_history.rows.count > EVENT_HISTORY_LIMIT)
        drop_one(ui);
}

void event_history_free(struct event_history *history)
{
    vector_each(row, &history->rows)
        row_unref(*row);
    vector_free(&history->rows);
    finding_history_free(&history->findings);
}

static bool add_earlier(void *context, uint64_t position, struct snapshot *sample)
{
    struct event_history *history = &((struct ui *)context)->event_history;
    add_rows(context, position, sample, 0);
    history->first = position;
    return history->at_start = history->rows.count < EVENT_HISTORY_LIMIT / 2 &&
                               history->findings.entries.count < FINDING_HISTORY_LIMIT / 2;
}

static bool add_later(void *context, uint64_t position, struct snapshot *sample)
{
    struct event_history *history = &((struct ui *)context)->event_history;
    add_rows(context, position, sample, history->rows.count);
    history->last = position;
    return history->at_end = history->rows.count < EVENT_HISTORY_LIMIT &&
                             history->findings.entries.count < FINDING_HISTORY_LIMIT;
}

/* A recording can have any number of events, so only those near the sample shown are loaded. */
static void load_from_timeline(struct ui *ui)
{
    struct event_history *history = &ui->event_history;
    struct timeline *timeline = ui->playback.timeline;
    uint64_t here = ui->playback.position, last = timeline->range(timeline).last;
    if (!history->loaded || history->revision != timeline->revision ||
        (here < history->first && !history->at_start) ||
        (here > history->last && !history->at_end)) {
        event_history_free(history);
        *history = (struct event_history){
            .changed = true, true, here, here, true, true, timeline->revision};
        timeline->read_events(timeline, here, BACKWARDS, SEVERITY_MINOR, add_earlier, ui);
    }
    if (history->at_end && history->last < last)
        timeline->read_events(timeline, history->last + 1, FORWARDS, SEVERITY_MINOR, add_later, ui);
    if (history->at_end)
        history->last = last;
}

struct snapshot *event_history_snapshot(struct ui *ui)
{
    const struct relation *events = schema_relation(ui->schema, "events");
    struct snapshot *snapshot = snapshot_copy(ui->shown);
    struct table *table = table_new(events->spec, 0, -1);
    if (ui->playback.is_replay && ui->playback.in_history)
        load_from_timeline(ui);
    for (size_t i = ui->event_history.rows.count; i--;)
        table_share(table, ui->event_history.rows.items[i]);
    table_seal(table);
    snapshot_put(snapshot, events->slot, table);
    snapshot_put(snapshot, schema_slot(ui->schema, finding_spec.name),
                 finding_history_table(&ui->event_history.findings, ui->shown));
    ui->event_history.changed = false;
    return snapshot;
}

bool event_history_has_changed(const struct ui *ui)
{
    return ui->event_history.changed ||
           ui->event_history.revision != ui->playback.timeline->revision;
}

const char *worst_event_text(struct ui *ui, const struct snapshot *snapshot,
                             enum severity *severity)
{
    const struct field *text = schema_field(ui->schema, "events", "text");
    const struct field *severity_field = relation_field(text->relation, "severity");
    const struct table *events = snapshot->now[text->slot];
    const char *worst = NULL;
    if (!table_size(events))
        return NULL;
    struct filter filter = {0};
    struct compiled_filter compiled;
    filter_copy(&filter, ui->setup->filter);
    filter_set(&filter.within, drilldown_path(ui));
    filter_compile(&compiled, &filter, snapshot, text->relation);
    *severity = SEVERITY_MINOR;
    vector_each(row, &events->rows) {
        struct row_pair event = {*row};
        enum severity own = severity_named(field_value(snapshot, severity_field, event).text);
        if (own > *severity && filter_match(&compiled, event)) {
            *severity = own;
            worst = row_string(*row, text->index);
        }
    }
    compiled_filter_free(&compiled);
    filter_free(&filter);
    return worst;
}
