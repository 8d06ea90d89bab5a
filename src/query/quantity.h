/* Reads a typed amount, such as 1.5G, 80% or 10m, in the unit of a column. */
#pragma once

#include "model/column.h"

/* False if the text is no number, or has a unit that does not suit the column. */
bool quantity_parse(const struct column *column, const char *text, double *number);
/* What the column takes, for a message: "a size such as 500M or 1.5G". */
const char *quantity_example(const struct column *column);
