/* --report: a tally of the samples, and the folder of files that it becomes. */
#pragma once

#include "output/report/report.h"

struct reporter;

/*
 * With a NULL folder it only tallies. The folder is made if need be; one that has a report already
 * is refused, with NULL and a message on the standard error.
 */
struct reporter *reporter_start(const char *folder, const struct filter *filter);
void reporter_add(struct reporter *reporter, const struct snapshot *snapshot);
/* Makes reporter_finish act as if there had been no sample. */
void reporter_discard(struct reporter *reporter);
/*
 * Writes the files, or removes what it made if there was no sample, and frees it. `in_short` may be
 * NULL. Returns an exit status.
 */
int reporter_finish(struct reporter *reporter, struct buffer *in_short, bool ascii);
