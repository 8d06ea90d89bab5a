/*
 * Drilling into a cgroup narrows every tab to it. Lists follow through their filter, with no code
 * of their own.
 */
#pragma once

#include "ui/pages/pages.h"

/* `path` is copied. With `show`, goes to the overview; Esc then returns to the present tab. */
void drilldown_push(struct ui *ui, const char *path, bool show);
/* Undoes the last narrowing; false if there was none. */
bool drilldown_pop(struct ui *ui);

/* The path that the user has drilled into, or NULL. */
const char *drilldown_path(const struct ui *ui);
/*
 * The cgroup that the screen is about, by drilling or by the command line. Its relation is NULL if
 * there is none.
 */
struct shown_row scope_cgroup(struct ui *ui);

/* Whether anything narrows the screen, so that what is the whole machine's should say so. */
bool has_cgroup_scope(const struct ui *ui);

/*
 * A line about that cgroup, or about a --container that matches nothing yet, or hwtop's own
 * container.
 */
void draw_scope_line(struct ui *ui, struct rect *rect);
