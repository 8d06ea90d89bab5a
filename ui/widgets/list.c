#include "ui/widgets/list.h"

#include "util/clock.h"
#include "util/parse.h"

#define HOLD_STILL_FOR (3 * SECOND)

void list_use_fields(struct list *list, const field_vector *fields)
{
    list->columns.count = 0;
    vector_each(field, fields)
        vector_push(&list->columns, (struct list_column){*field, (*field)->column->priority});
    list->layout_width = 0;
    list_changed(list);
}

/* The order of the names gives their priority. The columns are shown in declared order. */
static void use_named_columns(struct list *list, const char *names)
{
    vector_each(field, &list->relation->fields) {
        char *copy = xstrdup(names), *rest = copy;
        int priority = COLUMN_LIMIT;
        for (const char *name; (name = next_item(&rest)); priority--)
            if (relation_field(list->relation, name) == field)
                vector_push(&list->columns, (struct list_column){field, priority});
        free(copy);
    }
}

void list_init(struct list *list, const struct schema *schema, const char *title, const char *table,
               const char *columns)
{
    *list = (struct list){.title = title, .relation = schema_relation(schema, table)};
    if (!list->relation)
        return;
    list->order = (struct sort_order){relation_field(list->relation, list->relation->spec->order),
                                      .busiest = true};
    if (columns) {
        use_named_columns(list, columns);
        return;
    }
    field_vector fields = {0};
    relation_default_fields(list->relation, &fields);
    list_use_fields(list, &fields);
    vector_free(&fields);
}

void list_free(struct list *list)
{
    vector_free(&list->columns);
    vector_free(&list->collapsed);
    vector_free(&list->held);
    filter_free(&list->filter);
    view_free(&list->view);
    snapshot_unref(list->source);
}

static void build_view(struct list *list, const struct snapshot *snapshot,
                       const struct filter *scope)
{
    struct filter filter = {0};
    filter_copy(&filter, scope);
    filter_set(&filter.words, list->filter.words);
    filter_set(&filter.only_with, list->only_with);
    filter.only_id = list->only_id;
    if (list->filter.by_user) {
        filter.by_user = true;
        filter.uid = list->filter.uid;
    }
    if (list->held.count && monotonic_ns() > list->held_until_ns)
        list->held.count = 0;
    view_build(&list->view, list->source ? list->source : snapshot,
               &(struct query){list->relation, &filter, list->order, list->tree, &list->collapsed,
                               list->group_by, list->held.count ? &list->held : NULL});
    filter_free(&filter);
}

static void remove_hidden_rows(struct list *list)
{
    size_t count = list->view.lines.count;
    for (size_t line = count; list->hides && !list->filter.words && line--;)
        if (list->hides(list->owner, view_row_pair(&list->view, line)))
            vector_remove(&list->view.lines, line);
    list->hidden_count = count - list->view.lines.count;
}

void list_build(struct list *list, const struct snapshot *snapshot, const struct filter *scope)
{
    build_view(list, snapshot, scope);
    remove_hidden_rows(list);
    list->build_count++;
    list->count = list->limit ? MIN(list->view.lines.count, list->limit) : list->view.lines.count;

    size_t line = list->pinned ? list->selected : 0;
    if (list->pinned && view_find(&list->view, list->selected_key, &line))
        /* Keep the selected row on the same screen line, unless the list is at its top. */
        list->top =
            list->top && line + list->top > list->selected ? line + list->top - list->selected : 0;
    list->selected = list->count ? MIN(line, list->count - 1) : 0;
    if (list->count)
        list->selected_key = view_key(&list->view, list->selected);
}

struct row_pair list_selected_pair(const struct list *list)
{
    return list->count ? view_row_pair(&list->view, list->selected) : (struct row_pair){0};
}

void list_select(struct list *list, size_t line)
{
    if (!list->count)
        return;
    list->selected = MIN(line, list->count - 1);
    list->selected_key = view_key(&list->view, list->selected);
    list->pinned = true;
    if (!list->held.count)
        view_positions(&list->view, &list->held);
    list->held_until_ns = monotonic_ns() + HOLD_STILL_FOR;
}

void list_move(struct list *list, int lines)
{
    int64_t line = (int64_t)list->selected + lines;
    list_select(list, (size_t)MAX(line, 0));
}

void list_unpin(struct list *list)
{
    list->pinned = false;
    list->top = list->held.count = 0;
    list_changed(list);
}

void list_sort_by(struct list *list, const struct field *field, bool reversed)
{
    /* Only the usual order counts related columns too, such as the CPU use of ended children. */
    bool is_usual = field && field == relation_field(list->relation, list->relation->spec->order);
    list->order = (struct sort_order){field, reversed, .busiest = is_usual};
    list->layout_width = 0;
    list_unpin(list);
}

void list_collapse(struct list *list, bool collapsed)
{
    if (!list->count)
        return;
    list->pinned = true;
    for (size_t i = list->collapsed.count; i--;)
        if (key_equal(list->collapsed.items[i], list->selected_key))
            vector_remove(&list->collapsed, i);
    if (collapsed)
        vector_push(&list->collapsed, list->selected_key);
    list_changed(list);
}

bool list_search(struct list *list, const char *words, size_t first, bool backwards)
{
    if (!list->count || !*words)
        return true;
    struct filter filter = {0};
    struct compiled_filter compiled;
    filter_set(&filter.words, words);
    filter_compile(&compiled, &filter, list->view.snapshot, list->relation);
    size_t step = 0, stride = backwards ? list->count - 1 : 1;
    while (
        step < list->count &&
        !filter_match(&compiled, view_row_pair(&list->view, (first + step * stride) % list->count)))
        step++;
    if (step < list->count)
        list_select(list, (first + step * stride) % list->count);
    compiled_filter_free(&compiled);
    filter_free(&filter);
    return step < list->count;
}

void list_scroll_to_selection(struct list *list)
{
    size_t rows = (size_t)MAX(list->rows_shown, 1);
    list->top = MIN(list->top, list->count > rows ? list->count - rows : 0);
    list->top =
        CLAMP(list->top, list->selected >= rows ? list->selected - rows + 1 : 0, list->selected);
}
