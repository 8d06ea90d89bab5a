/* The findings in the screen's scope, and the link from one to the page that shows its cause. */
#pragma once

#include "ui/state/ui_state.h"

/*
 * Lists up to `most` findings, the most serious first, without those that another explains. Returns
 * how many there are in all.
 */
size_t findings_in_scope(struct ui *ui, const struct row **findings, size_t most);
/* Opens the page for the finding's process, cgroup or device, in the sample shown. */
void open_finding(struct ui *ui, const struct row *finding);
