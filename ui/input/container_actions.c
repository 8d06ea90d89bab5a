/* Limits the screen to one container. */
#include "ui/input/handlers.h"

static void choose_container(void *owner, struct menu_item *item)
{
    struct ui *ui = owner;
    size_t tab = ui->tab;
    while (drilldown_pop(ui))
        continue;
    ui_switch_tab(ui, tab);
    if (item->value)
        drilldown_push(ui, item->value, false);
}

void act_container_menu(struct ui *ui, struct command command)
{
    const struct field *name = schema_field(ui->schema, "cgroups", "container");
    if (!name)
        return;
    struct filter filter = {0};
    struct view containers = {0};
    filter_copy(&filter, ui->setup->filter);
    filter_set(&filter.only_with, "container");
    view_build(&containers, ui->shown, &(struct query){name->relation, &filter, {name}});

    dialog_open(&ui->dialog, DIALOG_MENU, "Limit every tab to");
    menu_add(&ui->dialog, "the whole machine",
             containers.lines.count ? "" : "no container is running", choose_container);
    for (size_t line = 0; line < containers.lines.count; line++) {
        struct shown_row container = {ui, name->relation, .pair = view_row_pair(&containers, line)};
        const struct text *detail = row_fetch(container, "pod").text;
        struct menu_item *item = menu_add(
            &ui->dialog, text_or(row_fetch(container, "container").text, ""),
            text_or(detail ? detail : row_fetch(container, "image").text, ""), choose_container);
        item->value = xstrdup(text_or(row_fetch(container, "path").text, "/"));
    }
    view_free(&containers);
    filter_free(&filter);
}

static const struct text *process_text(struct ui *ui, const char *name)
{
    return field_value(ui->shown, schema_field(ui->schema, "processes", name), selected_process(ui))
        .text;
}

bool has_container(struct ui *ui)
{
    return !drilldown_path(ui) && process_text(ui, "container_path");
}

void act_go_to_container(struct ui *ui, struct command command)
{
    const struct text *path = process_text(ui, "container_path");
    path = path ? path : process_text(ui, "cgroup");
    if (path)
        drilldown_push(ui, path->bytes, true);
    else
        ui_say(ui, "Select one process first");
}
