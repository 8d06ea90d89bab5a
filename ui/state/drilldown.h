/*
 * A drill-down limits every tab to one cgroup. It becomes part of each list's filter, so a page
 * needs no code for it.
 */
#pragma once

#include "ui/state/shown_row.h"

struct drilldown {
    char *path;
    size_t from_tab; /* the tab to return to */
};

/* `path` is copied. With `shows_overview`, this also goes to the first tab. */
void drilldown_push(struct ui *ui, const char *path, bool shows_overview);
/* Undoes the last drill-down; false if there was none. */
bool drilldown_pop(struct ui *ui);
/* The cgroup of the last drill-down, or NULL. */
const char *drilldown_path(const struct ui *ui);

/* Whether a drill-down or the command line limits the screen to some cgroups. */
bool has_cgroup_scope(const struct ui *ui);
/* The cgroup that the screen is limited to. The relation is NULL unless there is exactly one. */
struct shown_row scope_cgroup(struct ui *ui);
