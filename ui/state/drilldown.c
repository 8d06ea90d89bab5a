#include "ui/state/drilldown.h"

#include "ui/input/keymap.h"
#include "util/path.h"

void drilldown_push(struct ui *ui, const char *path, bool show)
{
    const char *current = drilldown_path(ui);
    if (!current || !equals(current, path))
        vector_push(&ui->drilldowns, (struct drilldown){xstrdup(path), ui->tab});
    ui_switch_tab(ui, show ? 0 : ui->tab);
    filter_free(&ui->processes.filter);
    list_unpin(&ui->processes);
    ui_changed(ui);
}

bool drilldown_pop(struct ui *ui)
{
    if (!ui->drilldowns.count)
        return false;
    struct drilldown last = ui->drilldowns.items[--ui->drilldowns.count];
    ui_switch_tab(ui, last.from_tab);
    list_unpin(&ui->processes);
    free(last.path);
    ui_changed(ui);
    return true;
}

const char *drilldown_path(const struct ui *ui)
{
    return ui->drilldowns.count ? ui->drilldowns.items[ui->drilldowns.count - 1].path : NULL;
}

bool has_cgroup_scope(const struct ui *ui)
{
    return ui->drilldowns.count || ui->setup->filter->scopes.count;
}

struct shown_row scope_cgroup(struct ui *ui)
{
    const char *path = drilldown_path(ui);
    path_vector matches = {0};
    vector_each(scope, &ui->setup->filter->scopes)
        cgroup_match(ui->shown, scope, LATEST_READING, &matches);
    if (!path && matches.count == 1)
        path = matches.items[0]->bytes;
    vector_free(&matches);
    if (!path)
        return (struct shown_row){ui};
    struct row_pair pair = cgroup_at(ui->shown, path);
    return (struct shown_row){ui, schema_relation(ui->schema, "cgroups"),
                              pair.now ? pair.now->key : (struct key){0}, pair};
}

static void describe_cgroup(struct pen *pen, struct shown_row cgroup)
{
    struct ui *ui = cgroup.ui;
    const char *id = text_or(row_fetch(cgroup, "container_id").text, NULL);
    const char *network = text_or(row_fetch(cgroup, "network").text, "own");
    const char *path = drilldown_path(ui);
    if (path) {
        pen_format(pen, STYLE_DIM, "%s ", ui->tabs.items[ui->drilldowns.items[0].from_tab]->label);
        pen_symbol(pen, STYLE_ACCENT, SYMBOL(U'›', '>'));
        pen->x++;
    }
    pen_format(
        pen, STYLE_TITLE, "%s  ",
        text_or(row_fetch(cgroup, id ? "container" : "path").text, path ? path_leaf(path) : ""));
    if (!cgroup.pair.now) {
        pen_text(pen, STYLE_WARNING, "is gone; it will show again if it returns");
        return;
    }
    char text[NUMBER_SIZE];
    if (id && !equals(network, "own"))
        pen_labeled(pen, "", STYLE_TEXT, FORMAT(text, "%s network", network));
    if (row_fetch(cgroup, "pod").known)
        pen_field(pen, cgroup, "pod", "pod");
    if (id)
        pen_labeled(pen, text_or(row_fetch(cgroup, "runtime").text, ""), STYLE_TEXT,
                    FORMAT(text, "%.12s", id));
    if (row_fetch(cgroup, "image").known)
        pen_field(pen, cgroup, "image", "image");
    pen_field(pen, cgroup, "up", "age_seconds");
    if (row_fetch(cgroup, "namespace").known)
        pen_field(pen, cgroup, "namespace", "namespace");
}

static bool explain_scopes(struct ui *ui, struct rect *rect)
{
    struct buffer problem = {0};
    vector_each(scope, &ui->setup->filter->scopes)
        if (!problem.length && ui->shown->interval_ns)
            cgroup_match_check(ui->shown, scope, &problem);
    char *text = problem.length
                     ? xformat("Waiting: %s. The graphs show the whole machine.", problem.bytes)
                     : NULL;
    if (text)
        draw_paragraph(&ui->canvas, rect, STYLE_WARNING, text, 1, MIN(3, rect->height / 4));
    free(text);
    buffer_free(&problem);
    return text != NULL;
}

static void describe_own_container(struct pen *pen, struct shown_row system)
{
    pen_text(pen, STYLE_TITLE, "This container  ");
    pen_usage(pen, system, "CPU", "own_cpu_percent", "own_cpu_limit_percent");
    pen_usage(pen, system, "memory", "own_memory_bytes", "own_memory_limit_bytes");
    pen_labeled(pen, "", STYLE_DIM, "(the panels show the host)");
}

void draw_scope_line(struct ui *ui, struct rect *rect)
{
    struct shown_row cgroup = scope_cgroup(ui), system = system_row(ui);
    if (explain_scopes(ui, rect) || rect->height < 8 ||
        (!has_cgroup_scope(ui) && !row_fetch(system, "own_cgroup").known))
        return;
    struct rect line = cut_top(rect, 1);
    struct pen pen = pen_in(&ui->canvas, line);
    pen.x++;
    if (!has_cgroup_scope(ui)) {
        describe_own_container(&pen, system);
        return;
    }
    if (!cgroup.relation) {
        vector_each(scope, &ui->setup->filter->scopes)
            pen_format(&pen, STYLE_TITLE, "%s  ", scope->pattern);
        pen_text(&pen, STYLE_DIM, "(the graphs show the whole machine; c picks one container)");
        return;
    }
    ui_hotspot(ui, (struct hotspot){line, HOT_KEY, .key = INPUT_ESCAPE});
    describe_cgroup(&pen, cgroup);
}

static void choose_container(struct ui *ui, struct menu_item *item)
{
    size_t tab = ui->tab;
    while (drilldown_pop(ui))
        continue;
    ui_switch_tab(ui, tab);
    if (item->value)
        drilldown_push(ui, item->value, false);
}

void act_container_menu(struct ui *ui, int key)
{
    const struct field *name = schema_field(ui->schema, "cgroups", "container");
    if (!name)
        return;
    struct filter filter = {0};
    struct view containers = {0};
    filter_copy(&filter, ui->setup->filter);
    filter_set(&filter.only_with, "container");
    view_build(&containers, ui->shown, &(struct query){name->relation, &filter, {name}});

    dialog_open(ui, DIALOG_MENU, "Enter choose  Esc cancel", "Narrow everything to");
    menu_add(ui, "the whole machine", containers.lines.count ? "" : "no container is running",
             choose_container);
    for (size_t line = 0; line < containers.lines.count; line++) {
        struct shown_row container = {ui, name->relation, .pair = view_row_pair(&containers, line)};
        const struct text *detail = row_fetch(container, "pod").text;
        struct menu_item *item = menu_add(
            ui, text_or(row_fetch(container, "container").text, ""),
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

void act_go_to_container(struct ui *ui, int key)
{
    const struct text *path = process_text(ui, "container_path");
    path = path ? path : process_text(ui, "cgroup");
    if (path)
        drilldown_push(ui, path->bytes, true);
    else
        ui_say(ui, "Select one process first");
}
