/* Themes for a running screen. They are read as errands, because a home folder on NFS can hang. */
#pragma once

#include "config/theme_files.h"
#include "util/timed_call.h"

/* Gives only the built-in names if the folder does not answer. */
void theme_names_timed(struct timed_calls *timed_calls, string_vector *names);
/* As theme_load, but gives at most one warning. Also false if the folder does not answer. */
bool theme_load_timed(struct timed_calls *timed_calls, struct theme *theme, const char *name,
                      string_vector *warnings);
