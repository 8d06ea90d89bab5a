#include "ui/pages/process_views.h"

#include "query/aggregate.h"

#define CHOSEN_PRIORITY 17 /* the same as COMMAND: a chosen column is hidden after the defaults */
#define SUBTREE_DISCOUNT 4 /* a subtree total is hidden before its own column */

static const struct {
    const char *title, *table, *group_by;
} views[PROCESS_VIEW_COUNT] = {
    [AS_LIST] = {"Processes", "processes"},     [AS_TREE] = {"Process tree", "processes"},
    [AS_THREADS] = {"Threads", "threads"},      [BY_PROGRAM] = {"Programs", "processes", "title"},
    [BY_USER] = {"Users", "processes", "user"},
};

enum process_view process_view_of(const struct list *list)
{
    enum process_view view = AS_LIST;
    while (view < BY_USER && list->title != views[view].title)
        view++;
    return view;
}

bool column_is_chosen(const struct ui *ui, const struct field *field)
{
    const struct column_choice *choice = settings_column(ui->settings, field->column->name);
    return choice ? choice->shown : field->column->priority > 0;
}

struct placed_field {
    const struct field *field;
    int place;
};

static int compare_places(const void *left, const void *right)
{
    const struct placed_field *a = left, *b = right;
    return a->place != b->place ? COMPARE(a->place, b->place) : COMPARE(a->field, b->field);
}

void order_fields(const struct ui *ui, const struct relation *relation, field_vector *fields)
{
    VECTOR(struct placed_field) placed = {0};
    int last = 0;
    vector_each(column, &ui->settings->column_order)
        last = MAX(last, column->place);
    vector_each(field, &relation->fields) {
        int place = settings_column_place(ui->settings, field->column->name);
        bool stays_last = field->column->flags & COLUMN_LONG && (!place || place == last);
        vector_push(&placed, (struct placed_field){field, stays_last ? last + 2
                                                          : place    ? place
                                                                     : last + 1});
    }
    vector_sort(&placed, compare_places);
    vector_each(item, &placed)
        vector_push(fields, item->field);
    vector_free(&placed);
}

static void add_column(struct list *list, const struct field *field, int priority)
{
    const struct column *column = field->column;
    if (list->group_by && !column_aggregates(column) &&
        (field == list->group_by || !equals(column->name, "user")))
        return;
    vector_push(&list->columns,
                (struct list_column){field, priority, .is_chosen = !column->priority});
    if (list->tree && (equals(column->name, "cpu_percent") || equals(column->name, "rss_bytes")))
        vector_push(&list->columns, (struct list_column){field, column->priority - SUBTREE_DISCOUNT,
                                                         .subtree = true});
}

static void choose_columns(const struct ui *ui, struct list *list, bool of_processes)
{
    const field_vector *typed = &ui->setup->columns;
    list->columns.count = 0;
    list->layout_width = 0;
    if (of_processes && typed->count && !list->group_by) {
        vector_each(field, typed)
            vector_push(&list->columns,
                        (struct list_column){*field, CHOSEN_PRIORITY, .is_chosen = true});
        return;
    }
    field_vector fields = {0};
    if (of_processes)
        order_fields(ui, list->relation, &fields);
    else
        relation_all_fields(list->relation, &fields);
    vector_each(item, &fields) {
        const struct field *field = *item;
        const struct column *column = field->column;
        bool asked_for = of_processes && settings_column(ui->settings, column->name);
        if (field == list->order.field ||
            (of_processes ? column_is_chosen(ui, field) : column->priority > 0))
            add_column(list, field,
                       asked_for ? MAX(CHOSEN_PRIORITY, column->priority) : column->priority);
    }
    vector_free(&fields);
    if (list->group_by)
        vector_push(&list->columns, (struct list_column){list->group_by});
}

void use_process_view(struct ui *ui, struct list *list, enum process_view view)
{
    const struct relation *relation = schema_relation(ui->schema, views[view].table);
    if (!relation)
        return;
    const struct field *group_by = relation_field(relation, views[view].group_by);
    const struct field *sorted =
        list->order.field ? relation_find_field(relation, list->order.field->column->name) : NULL;
    if (!sorted || (group_by && sorted != group_by && !column_aggregates(sorted->column)))
        list->order =
            (struct sort_order){relation_field(relation, relation->spec->order), .busiest = true};
    else
        list->order.field = sorted;
    if (relation != list->relation || group_by != list->group_by)
        list_unpin(list);

    list->title = views[view].title;
    list->relation = relation;
    list->group_by = group_by;
    list->tree = view == AS_TREE;
    list->held.count = 0;
    choose_columns(ui, list, view != AS_THREADS);
    list_changed(list);
}

void process_list_init(struct ui *ui, struct list *list)
{
    const struct ui_setup *setup = ui->setup;
    list_init(list, ui->schema, views[AS_LIST].title, "processes", NULL);
    const struct field *saved = relation_find_field(list->relation, ui->settings->sort);
    list->has_views = true;
    list->limit = setup->top;
    list->empty = "No process matches";
    list->order.reversed =
        setup->order.reversed || (!setup->order.field && ui->settings->sort_is_reversed);
    if (setup->order.field || saved)
        list->order.field = setup->order.field ? setup->order.field : saved;
    use_process_view(ui, list, ui->settings->switches[SWITCH_TREE] ? AS_TREE : AS_LIST);
}
