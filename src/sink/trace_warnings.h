/* What is said on stderr about the traces of a run that has no screen. */
#pragma once

#include "app/app.h"

/* Whether the totals of the whole run are printed at its end, as text. */
bool summarises_traces(const struct app *app);

/*
 * Adds a consumer that passes on each trace's notes, and tells what was lost: not every format has
 * room for the `traces` table. It does nothing without --trace.
 */
void watch_traces(struct app *app);
