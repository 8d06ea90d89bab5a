/* Reads themes for a running screen. The reads have a timeout, because a home on NFS can hang. */
#pragma once

#include "config/theme_files.h"
#include "util/timed_call.h"

/* Gives only the built-in names if the read times out. */
void theme_names_timed(struct timed_calls *calls, string_vector *names);
/* Like theme_load(), but gives at most one warning. A timeout is a failure too. */
bool theme_load_timed(struct timed_calls *calls, struct theme *theme, const char *name,
                      string_vector *warnings, struct buffer *problem);
