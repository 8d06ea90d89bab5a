/* Computes the `profile_functions` table from the stacks of the `profile` table. */
#pragma once

#include "model/table.h"

/* Adds rows with repeated keys, so the caller must call table_total afterwards. */
void profile_functions_add(struct table *functions, const struct table *stacks);
