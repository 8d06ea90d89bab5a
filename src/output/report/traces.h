/* What was traced, added up over a run, for a report. */
#pragma once

#include "query/filter.h"

struct traced_run;

/* The filter must outlive it. */
struct traced_run *traced_run_new(const struct filter *filter);
void traced_run_add(struct traced_run *run, const struct snapshot *snapshot);
void traced_run_free(struct traced_run *run);

/* Takes over the content, which may be empty. */
typedef void file_taker(void *context, const char *name, const char *type, struct buffer content);

/* Gives each of its files, and adds its sections of the page to `html`. */
void traced_run_write(const struct traced_run *run, file_taker *take, void *context,
                      struct buffer *html);
