/*
 * Adds up the samples of a run, and writes the folder of a report. After a failure it writes what
 * it still can. Only the first failure is returned: later calls do not repeat it.
 */
#pragma once

#include "output/report/report.h"

struct report_writer;

/*
 * Makes the folder if it does not exist, and refuses one that already has a report. With a NULL
 * folder, the writer only adds up the samples for the summary.
 */
struct report_writer *report_writer_open(const char *folder, const struct filter *filter,
                                         struct buffer *problem);
/* For a replay: says what the next sample was narrowed by when it was recorded. */
void report_writer_set_recorded_filter(struct report_writer *writer, const char *description);
bool report_writer_add(struct report_writer *writer, const struct snapshot *snapshot,
                       struct buffer *problem);

/* Each of these two frees the writer. */
/* Writes the files, and the summary to `text` unless that is NULL. With no sample it discards. */
bool report_writer_finish(struct report_writer *writer, struct buffer *text, bool ascii,
                          struct buffer *problem);
/* Removes the files, and the folder if the writer made it. */
void report_writer_discard(struct report_writer *writer);
