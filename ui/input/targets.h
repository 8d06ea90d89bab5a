/*
 * The processes that a signal or a change is for. They are fixed when the action begins, each as a
 * pid with its start time. So only the processes that the confirmation lists are hit, and never one
 * that has reused a pid.
 */
#pragma once

#include "ui/state/ui_state.h"

/*
 * Sets `ui->targets` to the tagged processes, or else to those of the selected row. False, with a
 * warning on the screen, if there is none or if none can be changed now.
 */
bool pick_targets(struct ui *ui);
/* False if the first target cannot be read. */
bool read_first_target(struct ui *ui, struct scheduling *now);

/*
 * These make `ui->targets.change`, after a confirmation or at once. In the question, `before` and
 * `after` stand around the targets' name. `note` may be NULL.
 */
void confirm_change(struct ui *ui, const char *before, const char *after, const char *note);
void apply_change(struct ui *ui);
