/* Limits on texts that other users control, so that they cannot make a sample huge. */
#pragma once

#include "model/row.h"
#include "util/buffer.h"

#define COMMAND_LIMIT ((size_t)16 << 10)
/* For names and paths. It is PATH_MAX, so no path that a system call takes is cut. */
#define NAME_LIMIT ((size_t)4 << 10)

/* Keeps the whole characters in the first `limit` bytes, and adds "...". */
void cut_and_mark(struct buffer *text, size_t limit);
/* Returns `string`, which may be NULL. If it is over NAME_LIMIT, returns a cut copy in `scratch`.
 */
const char *cut_name(struct buffer *scratch, const char *string);
/* row_set_string, but cut at NAME_LIMIT. */
void row_set_name(struct row *row, int column, const char *string);
