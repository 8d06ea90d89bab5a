#include "findings/findings.h"
#include "ui/state/drilldown.h"

static void add_rows(struct ui *ui, uint64_t position, const struct snapshot *snapshot, size_t at)
{
    struct journal *journal = &ui->journal;
    const struct field *when = schema_field(ui->schema, "events", "when");
    const struct table *events = snapshot->now[when->slot];
    char time[TIME_TEXT_SIZE];
    casebook_add(&journal->casebook, position, snapshot);
    for (size_t i = 0; i < MIN(table_size(events), JOURNAL_LIMIT); i++) {
        struct row *row = row_copy(events->rows.items[i]);
        row->key = (struct key){UINT64_MAX - position, UINT64_MAX - i};
        row_set_string(row, when->index, format_local(time, "%m-%d %H:%M:%S", snapshot->wall_ns));
        vector_insert(&journal->rows, at + i, row);
        journal->changed = true;
    }
}

/* Minor events go first, so that a flood of them does not wash out what matters. */
static void drop_one(struct ui *ui)
{
    struct journal *journal = &ui->journal;
    size_t victim = 0;
    while (victim < JOURNAL_LIMIT / 2 &&
           event_severity(ui->shown, (struct row_pair){journal->rows.items[victim]}) >
               SEVERITY_MINOR)
        victim++;
    victim %= JOURNAL_LIMIT / 2;
    row_unref(journal->rows.items[victim]);
    vector_remove(&journal->rows, victim);
}

void journal_add(struct ui *ui, uint64_t position, const struct snapshot *snapshot)
{
    add_rows(ui, position, snapshot, ui->journal.rows.count);
    while (ui->journal.rows.count > JOURNAL_LIMIT)
        drop_one(ui);
}

void journal_free(struct journal *journal)
{
    vector_each(row, &journal->rows)
        row_unref(*row);
    vector_free(&journal->rows);
    casebook_free(&journal->casebook);
}

static bool add_earlier(void *context, uint64_t position, struct snapshot *moment)
{
    struct journal *journal = &((struct ui *)context)->journal;
    add_rows(context, position, moment, 0);
    journal->first = position;
    return journal->at_start = journal->rows.count < JOURNAL_LIMIT / 2 &&
                               journal->casebook.entries.count < CASEBOOK_LIMIT / 2;
}

static bool add_later(void *context, uint64_t position, struct snapshot *moment)
{
    struct journal *journal = &((struct ui *)context)->journal;
    add_rows(context, position, moment, journal->rows.count);
    journal->last = position;
    return journal->at_end = journal->rows.count < JOURNAL_LIMIT &&
                             journal->casebook.entries.count < CASEBOOK_LIMIT;
}

/* A recording can have any number, so the journal holds those around the sample shown. */
static void gather(struct ui *ui)
{
    struct journal *journal = &ui->journal;
    struct timeline *timeline = ui->travel.timeline;
    uint64_t here = ui->travel.position, last = timeline->range(timeline).last;
    if (!journal->gathered || journal->revision != timeline->revision ||
        (here < journal->first && !journal->at_start) ||
        (here > journal->last && !journal->at_end)) {
        journal_free(journal);
        *journal =
            (struct journal){.changed = true, true, here, here, true, true, timeline->revision};
        timeline->read_events(timeline, here, BACKWARDS, SEVERITY_MINOR, add_earlier, ui);
    }
    if (journal->at_end && journal->last < last)
        timeline->read_events(timeline, journal->last + 1, FORWARDS, SEVERITY_MINOR, add_later, ui);
    if (journal->at_end)
        journal->last = last;
}

struct snapshot *journal_snapshot(struct ui *ui)
{
    const struct relation *events = schema_relation(ui->schema, "events");
    struct snapshot *snapshot = snapshot_copy(ui->shown);
    struct table *table = table_new(events->spec, 0, -1);
    if (ui->travel.is_replay && ui->travel.away)
        gather(ui);
    for (size_t i = ui->journal.rows.count; i--;)
        table_share(table, ui->journal.rows.items[i]);
    table_seal(table);
    snapshot_put(snapshot, events->slot, table);
    snapshot_put(snapshot, schema_slot(ui->schema, finding_spec.name),
                 casebook_table(&ui->journal.casebook, ui->shown));
    ui->journal.changed = false;
    return snapshot;
}

bool journal_has_changed(const struct ui *ui)
{
    return ui->journal.changed || ui->journal.revision != ui->travel.timeline->revision;
}

static const char *worst_in(struct ui *ui, const struct snapshot *snapshot, const char *table,
                            enum severity *severity)
{
    const struct field *text = schema_field(ui->schema, table, "text");
    const struct field *ended = relation_field(text->relation, "ended");
    const struct field *grade = relation_field(text->relation, "severity");
    const struct table *events = snapshot->now[text->slot];
    const char *worst = NULL;
    if (!table_size(events))
        return NULL;
    struct filter filter = {0};
    struct compiled_filter compiled;
    filter_copy(&filter, ui->setup->filter);
    filter_set(&filter.within, narrowed_path(ui));
    /* A search for events reads nothing else, so the sample shown says what the scopes mean. */
    filter_compile(&compiled, &filter, snapshot_table(snapshot, "cgroups") ? snapshot : ui->shown,
                   text->relation);
    *severity = SEVERITY_MINOR;
    vector_each(row, &events->rows) {
        struct row_pair event = {*row};
        enum severity own = severity_named(field_value(snapshot, grade, event).text);
        if (own > *severity && !field_value(snapshot, ended, event).known &&
            filter_match(&compiled, event)) {
            *severity = own;
            worst = row_string(*row, text->index);
        }
    }
    compiled_filter_free(&compiled);
    filter_free(&filter);
    return worst;
}

const char *headline(struct ui *ui, const struct snapshot *snapshot, enum severity *severity)
{
    return worst_in(ui, snapshot, "events", severity);
}

bool is_worth_a_stop(struct ui *ui, const struct snapshot *snapshot)
{
    enum severity severity;
    return headline(ui, snapshot, &severity) ||
           worst_in(ui, snapshot, finding_change_spec.name, &severity);
}
