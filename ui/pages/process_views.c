#include "ui/pages/process_views.h"

#define CHOSEN_PRIORITY 17 /* as the command's: what the user asked for outlasts the defaults */
#define SUBTREE_DISCOUNT 4 /* a subtree total leaves this much sooner than its column */

static const struct {
    const char *title, *table, *group_by;
} views[ARRANGEMENTS] = {
    [AS_LIST] = {"Processes", "processes"},     [AS_TREE] = {"Process tree", "processes"},
    [AS_THREADS] = {"Threads", "threads"},      [BY_PROGRAM] = {"Programs", "processes", "name"},
    [BY_USER] = {"Users", "processes", "user"},
};

enum arrangement arrangement_of(const struct list *list)
{
    enum arrangement arrangement = AS_LIST;
    while (arrangement < BY_USER && list->title != views[arrangement].title)
        arrangement++;
    return arrangement;
}

bool column_is_chosen(const struct ui *ui, const struct field *field)
{
    const struct column_choice *choice = settings_column(ui->settings, field->column->name);
    return choice ? choice->shown : field->column->priority > 0;
}

static void add_column(struct list *list, const struct field *field, int priority)
{
    const struct column *column = field->column;
    if (list->group_by && column->aggregate != AGG_SUM &&
        (field == list->group_by || !equals(column->name, "user")))
        return;
    vector_push(&list->columns, (struct list_column){field, priority});
    if (list->tree && (equals(column->name, "cpu_percent") || equals(column->name, "rss_bytes")))
        vector_push(&list->columns, (struct list_column){field, column->priority - SUBTREE_DISCOUNT,
                                                         .subtree = true});
}

static void choose_columns(const struct ui *ui, struct list *list, bool of_processes)
{
    const field_vector *typed = &ui->setup->columns;
    list->columns.count = 0;
    list->laid_for = 0;
    if (of_processes && typed->count && !list->group_by) {
        vector_each(field, typed)
            vector_push(&list->columns, (struct list_column){*field, CHOSEN_PRIORITY});
        return;
    }
    vector_each(field, &list->relation->fields) {
        const struct column *column = field->column;
        bool asked_for = of_processes && settings_column(ui->settings, column->name);
        if (field == list->order.field ||
            (of_processes ? column_is_chosen(ui, field) : column->priority > 0))
            add_column(list, field,
                       asked_for ? MAX(CHOSEN_PRIORITY, column->priority) : column->priority);
    }
    if (list->group_by)
        vector_push(&list->columns, (struct list_column){list->group_by});
}

void arrange(struct ui *ui, struct list *list, enum arrangement arrangement)
{
    const struct relation *relation = schema_relation(ui->schema, views[arrangement].table);
    if (!relation)
        return;
    const struct field *group_by = relation_field(relation, views[arrangement].group_by);
    const struct field *sorted =
        list->order.field ? relation_field(relation, list->order.field->column->name) : NULL;
    if (!sorted || (group_by && sorted != group_by && sorted->column->aggregate != AGG_SUM))
        list->order =
            (struct sort_order){relation_field(relation, relation->spec->order), .busiest = true};
    else
        list->order.field = sorted;
    if (relation != list->relation || group_by != list->group_by)
        list_unpin(list);

    list->title = views[arrangement].title;
    list->relation = relation;
    list->group_by = group_by;
    list->tree = arrangement == AS_TREE;
    list->held.count = 0;
    choose_columns(ui, list, arrangement != AS_THREADS);
    list_changed(list);
}

void arrange_initially(struct ui *ui, struct list *list)
{
    const struct ui_setup *setup = ui->setup;
    list_init(list, ui->schema, views[AS_LIST].title, "processes", NULL);
    const struct field *saved = relation_field(list->relation, ui->settings->sort);
    list->arrangeable = true;
    list->limit = setup->top;
    list->empty = "No process matches";
    list->order.reversed = setup->order.reversed;
    if (setup->order.field || saved)
        list->order.field = setup->order.field ? setup->order.field : saved;
    arrange(ui, list, ui->settings->switches[SWITCH_TREE] ? AS_TREE : AS_LIST);
}
