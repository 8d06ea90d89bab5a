#include "ui/state/finding_history.h"

#include "findings/findings.h"
#include "util/clock.h"

static void drop_oldest(struct finding_history *history)
{
    struct finding_entry *oldest = history->entries.items;
    vector_each(entry, &history->entries)
        if (entry->position < oldest->position)
            oldest = entry;
    row_unref(oldest->row);
    vector_remove(&history->entries, (size_t)(oldest - history->entries.items));
}

void finding_history_add(struct finding_history *history, uint64_t position,
                         const struct snapshot *snapshot)
{
    const struct table *changes = snapshot_table(snapshot, finding_change_spec.name);
    for (size_t i = 0; i < table_size(changes); i++) {
        struct row *row = changes->rows.items[i];
        size_t at = vector_lower_bound(&history->entries, &row->key, compare_keys);
        if (at == history->entries.count || !key_equal(history->entries.items[at].key, row->key))
            vector_insert(&history->entries, at,
                          (struct finding_entry){row->key, position, row_ref(row)});
        struct finding_entry *entry = &history->entries.items[at];
        entry->position = MIN(entry->position, position);
        entry->end_ns = MAX(entry->end_ns, row_number(row, FINDING_END_NS));
        /* A replay can read a finding's end before its start. */
        if (!row_has(entry->row, FINDING_IS_CLOSING) &&
            finding_has_better_text(row, finding_severity(entry->row))) {
            row_unref(entry->row);
            entry->row = row_ref(row);
        } else if (finding_is_explained(row) && !finding_is_explained(entry->row)) {
            row_copy_cell(row_edit(&entry->row), FINDING_EXPLAINED_BY, row, FINDING_EXPLAINED_BY);
        }
        if (history->entries.count > FINDING_HISTORY_LIMIT)
            drop_oldest(history);
    }
}

static void add_row(struct table *table, const struct finding_entry *entry, bool is_current)
{
    char from[TIME_TEXT_SIZE], until[TIME_TEXT_SIZE];
    const size_t date = strlen("12-31 ");
    int64_t end_ns = entry->end_ns;
    struct row *row = row_copy(entry->row);
    row->key = entry->key;
    format_local(from, "%m-%d %H:%M:%S", finding_start_ns(row));
    format_local(until, "%m-%d %H:%M:%S", end_ns);
    row_set_string(row, FINDING_FROM, from);
    row_set_string(row, FINDING_UNTIL,
                   end_ns       ? until + (strncmp(from, until, date) ? 0 : date)
                   : is_current ? "ongoing"
                                : NULL);
    if (row_has(row, FINDING_AS_OF_NS) && !row_has(row, FINDING_IS_CLOSING))
        row_set_string(row, FINDING_AT,
                       format_local(from, "%H:%M:%S", row_number(row, FINDING_AS_OF_NS)));
    row_set(row, FINDING_RANK,
            is_current ? RANK_OF_CURRENT + (row_number(row, FINDING_RANK) & UINT32_MAX)
                       : finding_start_ns(row) / MILLISECOND);
    table_take(table, row);
}

/* When a replay computes its findings, a seek can miss a finding's start, so keys can differ. */
static bool is_same_finding(const struct finding_entry *entry, const struct row *current)
{
    return entry->key.id == current->key.id && entry->key.generation <= current->key.generation &&
           (!entry->end_ns || entry->end_ns >= finding_start_ns(current));
}

struct table *finding_history_table(const struct finding_history *history,
                                    const struct snapshot *shown)
{
    int slot = schema_slot(shown->schema, finding_spec.name);
    const struct table *current = shown->now[slot];
    struct table *table = table_new(shown->schema->specs.items[slot], 0, -1);
    bool *listed = xcalloc(history->entries.count + 1, sizeof *listed);
    for (size_t i = 0; i < table_size(current); i++) {
        struct finding_entry now = {current->rows.items[i]->key, .row = current->rows.items[i]};
        size_t after = vector_lower_bound(
            &history->entries, (&(struct key){now.key.id, now.key.generation + 1}), compare_keys);
        if (after && is_same_finding(&history->entries.items[after - 1], now.row)) {
            now.key = history->entries.items[after - 1].key;
            now.end_ns = history->entries.items[after - 1].end_ns;
            listed[after - 1] = true;
        }
        add_row(table, &now, true);
    }
    for (size_t i = 0; i < history->entries.count; i++)
        if (!listed[i])
            add_row(table, &history->entries.items[i], false);
    free(listed);
    table_seal(table);
    return table;
}

uint64_t finding_history_position(const struct finding_history *history, struct key key)
{
    const struct finding_entry *entry = vector_search(&history->entries, &key, compare_keys);
    return entry ? entry->position : 0;
}

void finding_history_free(struct finding_history *history)
{
    vector_each(entry, &history->entries)
        row_unref(entry->row);
    vector_free(&history->entries);
}
