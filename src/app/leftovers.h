/* Removes the files and folders of a run that failed before its first sample. */
#pragma once

#include "app/options.h"

/* Adds the paths that --output, --record and --report would create, deepest first. */
void leftovers_predict(const struct options *options, bool records_to_folder, string_vector *paths);
/* A folder is removed only if it is empty, and a recording only if no recorder has it. */
void leftovers_remove(const string_vector *paths);
