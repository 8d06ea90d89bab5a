/* What is said on stderr about the traces of a run that has no screen. */
#pragma once

#include "app/app.h"

/*
 * Adds a consumer that passes on each trace's notes, and tells what was lost: not every format has
 * room for the `traces` table. With `summarise` it also prints the totals of the whole run at the
 * end, as text. It does nothing without --trace.
 */
void watch_traces(struct app *app, bool summarise);
