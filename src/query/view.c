#include "query/view.h"

#include "query/aggregate.h"
#include "query/tree.h"

#define PREFETCH_DISTANCE 16

/*
 * Pairs each row with the same row of the previous reading, and applies the filter. An unchanged
 * row is the same pointer in both readings, so its keys are not compared.
 */
static void pair_rows(struct view *view, const struct query *query)
{
    static const struct filter everything;
    const struct table *now = view->snapshot->now[query->relation->slot];
    const struct table *before = view->snapshot->before[query->relation->slot];
    struct compiled_filter compiled;
    filter_compile(&compiled, query->filter ? query->filter : &everything, view->snapshot,
                   query->relation);

    size_t count = table_size(now), earlier_count = table_size(before), earlier = 0;
    const struct field *tested = compiled.kernel_thread;
    int tested_cell = tested && tested->relation == query->relation ? tested->index : 0;
    vector_reserve(&view->rows, count);
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count) {
            const struct row *ahead = now->rows.items[i + PREFETCH_DISTANCE];
            __builtin_prefetch(ahead);
            __builtin_prefetch(ahead->cells + tested_cell);
        }
        const struct row *row = now->rows.items[i];
        struct row_pair pair = {row, NULL};
        for (int order = -1; order < 0 && earlier < earlier_count; earlier += order <= 0) {
            const struct row *candidate = before->rows.items[earlier];
            order = candidate == row ? 0 : key_compare(candidate->key, row->key);
            if (order == 0)
                pair.before = candidate;
        }
        if (filter_match(&compiled, pair))
            vector_push(&view->rows, pair);
    }
    compiled_filter_free(&compiled);
}

static const char *group_name(const struct view *view, struct row_pair pair)
{
    return text_or(field_value(view->snapshot, view->group_by, pair).text, "");
}

static int compare_groups(const void *left, const void *right, void *view)
{
    const struct row_pair *a = left, *b = right;
    int order = strcmp(group_name(view, *a), group_name(view, *b));
    return order ? order : key_compare(a->now->key, b->now->key);
}

/* Makes one line for each row, or with `group_by` one line for each group. */
static void make_lines(struct view *view)
{
    struct row_pair *rows = view->rows.items;
    if (view->group_by)
        qsort_r(rows, view->rows.count, sizeof *rows, compare_groups, view);
    vector_reserve(&view->lines, view->rows.count);
    for (uint32_t i = 0; i < view->rows.count; i++) {
        if (view->group_by && i && equals(group_name(view, rows[i - 1]), group_name(view, rows[i])))
            view->lines.items[view->lines.count - 1].count++;
        else
            vector_push(&view->lines, (struct line){i, 1, .summed = view->group_by != NULL});
    }
}

static int compare_positions(const void *a, const void *b)
{
    return key_compare(((const struct line_position *)a)->key,
                       ((const struct line_position *)b)->key);
}

static bool is_own_rate(const struct field *field)
{
    return field->slot == field->relation->slot && column_is_rate(field->column);
}

static void fill_sort_entries(struct view *view, const struct query *query)
{
    const struct field *field = query->order.field;
    const struct field *ties = relation_find_field(query->relation, query->relation->spec->ties);
    field_vector added_fields = {0};
    if (field && query->order.busiest)
        array_each(name, field->column->ranks_with)
            if (relation_find_field(query->relation, *name))
                vector_push(&added_fields, relation_find_field(query->relation, *name));
    bool by_rates = field && !view->group_by && is_own_rate(field);
    vector_each(other, &added_fields)
        by_rates &= is_own_rate(*other);
    /* Most rows have not changed. All such rows with the same known cells have the same rates. */
    const struct row *unchanged = NULL;
    struct value unchanged_value = {0};

    vector_resize(&view->entries, view->lines.count);
    for (uint32_t i = 0; i < view->lines.count; i++) {
        struct value value = {.known = true, .number = i};
        struct row_pair pair = view_row_pair(view, i);
        bool is_unchanged = by_rates && pair.now == pair.before;
        if (query->held) {
            struct line_position wanted = {.key = view_key(view, i)};
            const struct line_position *found =
                vector_search(query->held, &wanted, compare_positions);
            value = (struct value){.known = found != NULL, .number = found ? found->position : 0};
        } else if (is_unchanged && unchanged && unchanged->known == pair.now->known) {
            value = unchanged_value;
        } else if (field) {
            value = view_value(view, i, field);
            vector_each(other, &added_fields)
                value.number += view_value(view, i, *other).number;
            if (is_unchanged) {
                unchanged = pair.now;
                unchanged_value = value;
            }
        }
        view->entries.items[i] = (struct sort_entry){
            value.number, value.text, ties ? view_value(view, i, ties).text : NULL, i, value.known};
    }
    vector_free(&added_fields);
}

static void reorder_lines(struct view *view)
{
    if (!view->group_by) {
        for (size_t i = 0; i < view->entries.count; i++)
            view->lines.items[i].first = view->entries.items[i].index;
        return;
    }
    __typeof__(view->lines) ordered = {0};
    vector_each(entry, &view->entries)
        vector_push(&ordered, view->lines.items[entry->index]);
    vector_free(&view->lines);
    view->lines = ordered;
}

void view_build(struct view *view, const struct snapshot *snapshot, const struct query *query)
{
    view->snapshot = snapshot;
    view->group_by = query->group_by;
    view->rows.count = view->lines.count = 0;
    if (!query->relation)
        return;
    pair_rows(view, query);
    make_lines(view);
    fill_sort_entries(view, query);

    const struct field *field = query->held ? NULL : query->order.field;
    bool descending = !query->held && order_descends(&query->order);
    if (query->tree && !query->group_by) {
        view->lines.count = 0;
        arrange_tree(view, query, descending,
                     field && column_aggregates(field->column) ? field->column->aggregate
                                                               : AGG_NONE);
    } else {
        sort_entries(&view->entries, descending);
        reorder_lines(view);
    }
}

void view_free(struct view *view)
{
    vector_free(&view->rows);
    vector_free(&view->lines);
    vector_free(&view->entries);
}

struct key view_key(const struct view *view, size_t line)
{
    struct row_pair pair = view_row_pair(view, line);
    return view->group_by ? (struct key){.id = hash_string(group_name(view, pair))} : pair.now->key;
}

bool view_find(const struct view *view, struct key key, size_t *line)
{
    for (size_t i = 0; i < view->lines.count; i++) {
        if (key_equal(view_key(view, i), key)) {
            *line = i;
            return true;
        }
    }
    return false;
}

void view_positions(const struct view *view, position_vector *positions)
{
    positions->count = 0;
    for (uint32_t i = 0; i < view->lines.count; i++)
        vector_push(positions, (struct line_position){view_key(view, i), i});
    vector_sort(positions, compare_positions);
}

struct value view_total(const struct view *view, size_t line, const struct field *field)
{
    const struct line *span = &view->lines.items[line];
    struct value total = {0};
    for (uint32_t i = span->first; field && i < span->first + span->count; i++)
        aggregate_value(field->column->aggregate, &total,
                        field_value(view->snapshot, field, view->rows.items[i]));
    return total;
}

struct value view_value(const struct view *view, size_t line, const struct field *field)
{
    const struct line *span = &view->lines.items[line];
    if (span->summed && field && column_aggregates(field->column))
        return view_total(view, line, field);

    struct value value = field_value(view->snapshot, field, view->rows.items[span->first]);
    for (uint32_t i = 1; view->group_by && field != view->group_by && i < span->count; i++) {
        struct value other = field_value(view->snapshot, field, view->rows.items[span->first + i]);
        if (!other.known || other.number != value.number || !text_equal(other.text, value.text))
            return (struct value){0};
    }
    return value;
}
