#include "ui/state/shown_row.h"

#include "ui/state/ui_state.h"
#include "ui/widgets/widgets.h"

struct shown_row find_row(struct ui *ui, const char *table, struct key key)
{
    struct shown_row row = {ui, schema_relation(ui->schema, table), key};
    if (row.relation)
        row.pair = row_pair_find(ui->shown, row.relation->slot, key);
    return row;
}

struct shown_row system_row(struct ui *ui)
{
    return find_row(ui, "system", (struct key){0});
}

struct shown_row selected_row(struct ui *ui, struct list *list)
{
    list_refresh(ui, list);
    return (struct shown_row){ui, list->relation, list->selected_key, list_selected_pair(list)};
}

struct value row_fetch(struct shown_row row, const char *name)
{
    const struct field *field = relation_field(row.relation, name);
    request_field(&row.ui->request, field);
    return field_value(row.ui->shown, field, row.pair);
}

const char *row_fetch_text(char out[NUMBER_SIZE], struct shown_row row, const char *name)
{
    const struct field *field = relation_field(row.relation, name);
    return field ? with_unit(out, field->column, row_fetch(row, name)) : "-";
}

struct row_pair process_of_line(const struct ui *ui, const struct list *list, size_t line)
{
    if (line >= list->count || list->group_by ||
        (list->source && list->relation->spec->kind != TABLE_INTERVAL))
        return (struct row_pair){0};
    const struct relation *processes = schema_relation(ui->schema, "processes");
    struct row_pair row = view_row_pair(&list->view, line);
    if (list->relation == processes)
        return row;
    struct value pid = field_value(ui->shown, relation_find_field(list->relation, "pid"), row);
    return pid.known ? row_pair_find_id(ui->shown, processes->slot, (uint64_t)to_int(pid))
                     : (struct row_pair){0};
}

struct row_pair selected_process(struct ui *ui)
{
    const struct page *page = ui_page(ui);
    const struct list *list = ui_list(ui);
    return page->ops->is_one_process ? find_process(ui, page->row_key)
                                     : process_of_line(ui, list, list->selected);
}

bool has_process(struct ui *ui)
{
    return selected_process(ui).now != NULL;
}

struct row_pair find_process(struct ui *ui, struct key key)
{
    return row_pair_find(ui->shown, schema_relation(ui->schema, "processes")->slot, key);
}

char *process_label(char out[PAGE_LABEL_SIZE], const struct ui *ui, struct row_pair process)
{
    struct value name =
        field_value(ui->shown, schema_field(ui->schema, "processes", "title"), process);
    return format_into(out, PAGE_LABEL_SIZE, "%d (%s)", (int)process.now->key.id,
                       text_or(name.text, "-"));
}
