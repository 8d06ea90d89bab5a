/* The overview's line of findings, and the link from a finding to the page that shows its cause. */
#pragma once

#include "ui/state/ui_state.h"

/* The most serious finding in the screen's scope, or NULL. `count` gets the number of all of them.
 */
const struct row *worst_finding(struct ui *ui, size_t *count);
/* Draws that finding, and removes its lines from `*rect`. */
void draw_finding_line(struct ui *ui, struct rect *rect);
/* Opens the page for the finding's process, cgroup or device, in the sample shown. */
void open_finding(struct ui *ui, const struct row *finding);
/* Draws the findings about the filter's processes and their cgroups. It shrinks `*rect`. */
void draw_findings_of(struct ui *ui, const struct filter *filter, struct rect *rect);
