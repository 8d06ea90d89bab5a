/* The line that says which cgroup the screen is limited to. */
#include "ui/layout.h"
#include "ui/pages/container_list.h"
#include "ui/pages/panels.h"
#include "util/path.h"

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
    if (row_fetch(cgroup, "frozen").number != 0)
        pen_labeled(pen, "", STYLE_WARNING, "paused");
    if (row_fetch(cgroup, "owner").known)
        pen_field(pen, cgroup, "owner", "owner");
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
    pen_cpus(pen, system, "own_cpu_percent", "own_cpu_limit_percent");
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
        pen_format(&pen, STYLE_DIM, "(the graphs show the whole machine; %s picks one container)",
                   ui_key_name(ui, ACTION_CHOOSE_CONTAINER).text);
        return;
    }
    ui_action_hotspot(ui, line, ACTION_BACK);
    describe_cgroup(&pen, cgroup);
}
