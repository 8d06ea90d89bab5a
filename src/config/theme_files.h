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
 * `name` may also be a path. A style that the theme leaves out, or gets wrong, stays as in the
 * default theme, and bad lines are added to `warnings`, which may be NULL. After a failure, `theme`
 * is the default theme.
 */
bool theme_load(struct theme *theme, const char *name, string_vector *warnings,
                struct buffer *problem);
