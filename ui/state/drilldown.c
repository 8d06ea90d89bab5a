#include "ui/state/drilldown.h"

#include "ui/input/keymap.h"
#include "util/path.h"

void narrow_to(struct ui *ui, const char *path, bool show)
{
    const char *current = narrowed_path(ui);
    if (!current || !equals(current, path))
        vector_push(&ui->narrowings, (struct narrowing){xstrdup(path), ui->tab});
    ui_switch_tab(ui, show ? 0 : ui->tab);
    filter_free(&ui->processes.filter);
    list_unpin(&ui->processes);
    ui_changed(ui);
}

bool widen(struct ui *ui)
{
    if (!ui->narrowings.count)
        return false;
    struct narrowing last = ui->narrowings.items[--ui->narrowings.count];
    ui_switch_tab(ui, last.from_tab);
    list_unpin(&ui->processes);
    free(last.path);
    ui_changed(ui);
    return true;
}

const char *narrowed_path(const struct ui *ui)
{
    return ui->narrowings.count ? ui->narrowings.items[ui->narrowings.count - 1].path : NULL;
}

bool is_narrowed(const struct ui *ui)
{
    return ui->narrowings.count || ui->setup->filter->scopes.count;
}

struct subject narrowed_subject(struct ui *ui)
{
    const char *path = narrowed_path(ui);
    path_vector matches = {0};
    vector_each(scope, &ui->setup->filter->scopes)
        cgroup_match(ui->shown, scope, NOW, &matches);
    if (!path && matches.count == 1)
        path = matches.items[0]->bytes;
    vector_free(&matches);
    if (!path)
        return (struct subject){ui};
    struct row_pair pair = cgroup_at(ui->shown, path);
    return (struct subject){ui, schema_relation(ui->schema, "cgroups"),
                            pair.now ? pair.now->key : (struct key){0}, pair};
}

static void describe_cgroup(struct pen *pen, struct subject cgroup)
{
    struct ui *ui = cgroup.ui;
    const char *id = text_or(subject_value(cgroup, "container_id").text, NULL);
    const char *network = text_or(subject_value(cgroup, "network").text, "own");
    const char *path = narrowed_path(ui);
    if (path) {
        pen_format(pen, STYLE_DIM, "%s ", ui->tabs.items[ui->narrowings.items[0].from_tab]->label);
        pen_symbol(pen, STYLE_ACCENT, SYMBOL(U'›', '>'));
        pen->x++;
    }
    pen_format(pen, STYLE_TITLE, "%s  ",
               text_or(subject_value(cgroup, id ? "container" : "path").text,
                       path ? path_leaf(path) : ""));
    if (!cgroup.pair.now) {
        pen_text(pen, STYLE_WARNING, "is gone; it will show again if it returns");
        return;
    }
    char text[NUMBER_SIZE];
    if (id && !equals(network, "own"))
        pen_figure(pen, "", STYLE_TEXT, FORMAT(text, "%s network", network));
    if (subject_value(cgroup, "pod").known)
        pen_field(pen, cgroup, "pod", "pod");
    if (id)
        pen_figure(pen, text_or(subject_value(cgroup, "runtime").text, ""), STYLE_TEXT,
                   FORMAT(text, "%.12s", id));
    if (subject_value(cgroup, "image").known)
        pen_field(pen, cgroup, "image", "image");
    pen_field(pen, cgroup, "up", "age_seconds");
    if (subject_value(cgroup, "namespace").known)
        pen_field(pen, cgroup, "namespace", "namespace");
}

static bool explain_scopes(struct ui *ui, struct rect *rect)
{
    struct buffer problem = {0};
    vector_each(scope, &ui->setup->filter->scopes)
        if (!problem.length && ui->shown->interval_ns)
            cgroup_match_explain(ui->shown, scope, &problem);
    char *text = problem.length
                     ? xformat("Waiting: %s. The graphs show the whole machine.", problem.bytes)
                     : NULL;
    if (text)
        draw_paragraph(&ui->canvas, rect, STYLE_WARNING, text, 1, MIN(3, rect->height / 4));
    free(text);
    buffer_free(&problem);
    return text != NULL;
}

static void describe_own_container(struct pen *pen, struct subject system)
{
    pen_text(pen, STYLE_TITLE, "This container  ");
    pen_use(pen, system, "CPU", "own_cpu_percent", "own_cpu_limit_percent");
    pen_use(pen, system, "memory", "own_memory_bytes", "own_memory_limit_bytes");
    pen_figure(pen, "", STYLE_DIM, "(the panels show the host)");
}

void draw_scope_line(struct ui *ui, struct rect *rect)
{
    struct subject cgroup = narrowed_subject(ui), system = system_subject(ui);
    if (explain_scopes(ui, rect) || rect->height < 8 ||
        (!is_narrowed(ui) && !subject_value(system, "own_cgroup").known))
        return;
    struct rect line = cut_top(rect, 1);
    struct pen pen = pen_in(&ui->canvas, line);
    pen.x++;
    if (!is_narrowed(ui)) {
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
    while (widen(ui))
        continue;
    ui_switch_tab(ui, tab);
    if (item->value)
        narrow_to(ui, item->value, false);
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
        struct subject container = {ui, name->relation, .pair = view_row_pair(&containers, line)};
        const struct text *detail = subject_value(container, "pod").text;
        struct menu_item *item =
            menu_add(ui, text_or(subject_value(container, "container").text, ""),
                     text_or(detail ? detail : subject_value(container, "image").text, ""),
                     choose_container);
        item->value = xstrdup(text_or(subject_value(container, "path").text, "/"));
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
    return !narrowed_path(ui) && process_text(ui, "container_path");
}

void act_go_to_container(struct ui *ui, int key)
{
    const struct text *path = process_text(ui, "container_path");
    path = path ? path : process_text(ui, "cgroup");
    if (path)
        narrow_to(ui, path->bytes, true);
    else
        ui_say(ui, "Select one process first");
}
