/* A table has one reason for each column, which may be about rows that a filter has left out. */
#pragma once

#include "query/view.h"

/* Like field_missing_sentence(), but it names no card, container, mount or port outside the view.
 */
const char *view_missing_sentence(const struct view *view, const struct field *field);
