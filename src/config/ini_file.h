/* INI files as people save them: with a byte order mark, CRLF, indents, quotes or any case. */
#pragma once

#include "util/buffer.h"
#include "util/vector.h"

#define INI_SIZE_LIMIT ((size_t)256 << 10)

/* Sections and keys come in lower case, with '-' and ' ' as '_'. False: `problem` says why. */
typedef bool ini_entry_fn(void *context, const char *section, const char *key, const char *value,
                          struct buffer *problem);

/* Reads a regular file as UTF-8 with plain newlines and spaces. Returns 0 or -errno. */
int ini_load(const char *path, struct buffer *text);
/* Adds "WHAT PATH: cause" for a result of ini_load() or file_replace(). */
void ini_explain_error(const char *what, const char *path, int result, struct buffer *problem);

/* A bad line costs only itself, and adds "NAME:LINE: why" to `warnings`. */
void ini_visit(const char *text, const char *name, ini_entry_fn *entry, void *context,
               string_vector *warnings);

/* Sets one key in the text, and leaves every other line as it is. */
void ini_set(struct buffer *text, const char *section, const char *key, const char *value);

bool parse_switch(const char *value, bool *on, struct buffer *problem);
