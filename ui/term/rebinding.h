/* Makes a key map from a built-in one and the user's lines, which read "ACTION = KEY, KEY". */
#pragma once

#include "config/ini_file.h"
#include "ui/term/keymap.h"

#define KEYMAP_NAMES "default, htop or vi"

/* A built-in map's lines, which apply to the default keys. The last one has no action. */
struct rebinding {
    const char *action, *keys;
};

/* named_keymaps.c: NULL if no built-in map has this name. */
const struct rebinding *named_keymap(const char *name);

/*
 * A line replaces all the keys of its action. A bad line is skipped. If two actions that apply
 * together have one key, the later line gets the key. Both add "FILE:LINE: why" to `warnings`.
 */
struct keymap keymap_build(const struct rebinding *base, const ini_line_vector *lines,
                           string_vector *warnings);
/* Only for the result of keymap_build. */
void keymap_free(struct keymap *keymap);

/* Writes the map as a file from which keymap_build makes it again. */
void keymap_write(const struct keymap *keymap, struct buffer *out);
