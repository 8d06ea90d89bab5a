#include "ui/state/finding_history.h"

#include "findings/findings.h"
#include "util/clock.h"

static int compare_keys(const void *a, const void *b)
{
    return key_compare(*(const struct key *)a, *(const struct key *)b);
}

static void drop_oldest(struct casebook *casebook)
{
    struct case_entry *oldest = casebook->entries.items;
    vector_each(entry, &casebook->entries)
        if (entry->position < oldest->position)
            oldest = entry;
    row_unref(oldest->row);
    vector_remove(&casebook->entries, (size_t)(oldest - casebook->entries.items));
}

void casebook_add(struct casebook *casebook, uint64_t position, const struct snapshot *snapshot)
{
    const struct table *changes = snapshot_table(snapshot, finding_change_spec.name);
    for (size_t i = 0; i < table_size(changes); i++) {
        struct row *row = changes->rows.items[i];
        size_t at = vector_lower_bound(&casebook->entries, &row->key, compare_keys);
        if (at == casebook->entries.count || !key_equal(casebook->entries.items[at].key, row->key))
            vector_insert(&casebook->entries, at,
                          (struct case_entry){row->key, position, row_ref(row)});
        struct case_entry *entry = &casebook->entries.items[at];
        entry->position = MIN(entry->position, position);
        entry->end_ns = MAX(entry->end_ns, row_number(row, FINDING_END_NS));
        if (finding_severity(row) > finding_severity(entry->row)) {
            row_unref(entry->row);
            entry->row = row_ref(row);
        }
        if (casebook->entries.count > CASEBOOK_LIMIT)
            drop_oldest(casebook);
    }
}

static void add_row(struct table *table, const struct case_entry *entry, bool is_current)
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
    row_set(row, FINDING_RANK,
            is_current ? RANK_OF_CURRENT + (row_number(row, FINDING_RANK) & UINT32_MAX)
                       : finding_start_ns(row) / MILLISECOND);
    table_take(table, row);
}

/* After a seek in a recording that is judged anew, a finding's start may have been missed. */
static bool is_same_finding(const struct case_entry *entry, const struct row *current)
{
    return entry->key.id == current->key.id && entry->key.generation <= current->key.generation &&
           (!entry->end_ns || entry->end_ns >= finding_start_ns(current));
}

struct table *casebook_table(const struct casebook *casebook, const struct snapshot *shown)
{
    int slot = schema_slot(shown->schema, finding_spec.name);
    const struct table *current = shown->now[slot];
    struct table *table = table_new(shown->schema->specs.items[slot], 0, -1);
    bool *listed = xcalloc(casebook->entries.count + 1, sizeof *listed);
    for (size_t i = 0; i < table_size(current); i++) {
        struct case_entry now = {current->rows.items[i]->key, .row = current->rows.items[i]};
        size_t after = vector_lower_bound(
            &casebook->entries, (&(struct key){now.key.id, now.key.generation + 1}), compare_keys);
        if (after && is_same_finding(&casebook->entries.items[after - 1], now.row)) {
            now.key = casebook->entries.items[after - 1].key;
            now.end_ns = casebook->entries.items[after - 1].end_ns;
            listed[after - 1] = true;
        }
        add_row(table, &now, true);
    }
    for (size_t i = 0; i < casebook->entries.count; i++)
        if (!listed[i])
            add_row(table, &casebook->entries.items[i], false);
    free(listed);
    table_seal(table);
    return table;
}

uint64_t casebook_position(const struct casebook *casebook, struct key key)
{
    const struct case_entry *entry = vector_search(&casebook->entries, &key, compare_keys);
    return entry ? entry->position : 0;
}

void casebook_free(struct casebook *casebook)
{
    vector_each(entry, &casebook->entries)
        row_unref(entry->row);
    vector_free(&casebook->entries);
}
