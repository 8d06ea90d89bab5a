/* The names that top, htop and ps have for columns of hwtop. */
#pragma once

#include "util/base.h"

/* Compares in any letter case. '-', '_' and ' ' count as one character, as in a settings file. */
bool column_names_match(const char *a, const char *b);

/* The name of the table's column that `typed` stands for, or NULL. The table may lack it. */
const char *column_of_alias(const char *table, const char *typed);
