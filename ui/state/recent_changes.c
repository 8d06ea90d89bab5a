#include "ui/state/recent_changes.h"

#include "ui/state/ui_state.h"

#define MOST_ENDED 1000 /* a build can end thousands of processes in a few seconds */

static void note_end(void *context, const struct row *before, const struct row *now)
{
    struct recent_changes *changes = context;
    const struct table_spec *spec = changes->processes->spec;
    if (now || changes->ended.count >= MOST_ENDED)
        return;
    struct row *row = row_copy(before);
    row_set_string(row, spec_column(spec, "state"), "X");
    for (int column = 0; column < spec->column_count; column++) /* it must not count in totals */
        if (spec->columns[column].kind == KIND_GAUGE && spec->columns[column].aggregate == AGG_SUM)
            row_set(row, column, 0);
    vector_push(&changes->ended, (struct ended_process){row, changes->sampled_ns});
}

static void drop_old_rows(struct recent_changes *changes, int64_t shown_ns)
{
    size_t kept = 0;
    vector_each(ended, &changes->ended) {
        if (changes->sampled_ns - ended->ended_ns < shown_ns)
            changes->ended.items[kept++] = *ended;
        else
            row_unref(ended->row);
    }
    changes->ended.count = kept;
}

/* Replaces a reading with a copy that has the ended rows too. */
static void add_rows(struct table **reading, const struct recent_changes *changes)
{
    struct table *old = *reading;
    if (!old)
        return;
    *reading = table_new(old->spec, old->time_ns, old->uptime_ns);
    table_copy_missing_reasons(*reading, old);
    vector_each(row, &old->rows)
        table_share_next(*reading, *row);
    vector_each(ended, &changes->ended)
        if (!table_find(old, ended->row->key))
            table_share(*reading, ended->row);
    table_seal(*reading);
    table_unref(old);
}

struct snapshot *add_ended_processes(struct ui *ui, struct snapshot *sample)
{
    struct recent_changes *changes = &ui->recent_changes;
    int slot = schema_slot(ui->schema, "processes");
    if (!ui->setup->highlight_ns || !sample->now[slot])
        return sample;
    if (sample->time_ns < changes->sampled_ns)
        recent_changes_free(changes);
    changes->sampled_ns = sample->time_ns;
    drop_old_rows(changes, ui->setup->highlight_ns);
    if (changes->processes)
        table_diff(changes->processes, sample->now[slot], note_end, changes);
    table_unref(changes->processes);
    changes->processes = table_ref(sample->now[slot]);
    if (!changes->ended.count)
        return sample;

    struct snapshot *extended = snapshot_copy(sample);
    add_rows(&extended->now[slot], changes);
    add_rows(&extended->before[slot], changes);
    snapshot_unref(sample);
    return extended;
}

void recent_changes_free(struct recent_changes *changes)
{
    vector_each(ended, &changes->ended)
        row_unref(ended->row);
    vector_free(&changes->ended);
    table_unref(changes->processes);
    *changes = (struct recent_changes){0};
}

enum process_news news_of_process(struct ui *ui, struct row_pair process)
{
    if (!ui->setup->highlight_ns || !process.now)
        return NEWS_NONE;
    const struct relation *processes = schema_relation(ui->schema, "processes");
    struct value state = field_value(ui->shown, relation_field(processes, "state"), process);
    struct value age = field_value(ui->shown, relation_field(processes, "age_seconds"), process);
    if (equals(text_or(state.text, ""), "X"))
        return NEWS_ENDED;
    return age.known && age.number < to_seconds(ui->setup->highlight_ns) ? NEWS_STARTED : NEWS_NONE;
}
