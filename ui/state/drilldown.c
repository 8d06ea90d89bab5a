#include "ui/state/drilldown.h"

#include "ui/state/ui_state.h"

void drilldown_push(struct ui *ui, const char *path, bool shows_overview)
{
    const char *current = drilldown_path(ui);
    if (!current || !equals(current, path))
        vector_push(&ui->drilldowns, (struct drilldown){xstrdup(path), ui->tab});
    ui_switch_tab(ui, shows_overview ? 0 : ui->tab);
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
