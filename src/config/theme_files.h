/* Finding themes: the user's own files first, then those built into the program. */
#pragma once

#include "config/theme.h"
#include "util/vector.h"

struct built_in_theme {
    const char *name, *text;
};

/* Generated from themes/. Ends with a NULL name. */
extern const struct built_in_theme built_in_themes[];

void theme_names(string_vector *names);

/*
 * `name` may also be a path. What a theme leaves out, or gets wrong, stays as in the default one.
 * False if there is no such theme; the last warning then says so.
 */
bool theme_load(struct theme *theme, const char *name, string_vector *warnings);
