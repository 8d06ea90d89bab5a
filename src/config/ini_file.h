/*
 * Reads and edits INI files. Accepts a byte order mark, CRLF, indents, quotes and any letter case.
 */
#pragma once

#include "util/buffer.h"
#include "util/vector.h"

#define INI_SIZE_LIMIT ((size_t)256 << 10)

/* Called for each entry. `section` and `key` are in lower case, with '-' and ' ' changed to '_'. */
typedef bool ini_entry_fn(void *context, const char *section, const char *key, const char *value,
                          struct buffer *problem);

/* Converts a file that a person has saved to UTF-8, with plain newlines and spaces. */
void normalize_text(struct buffer *text);
/* Reads a regular file, and normalizes it. Returns 0 or -errno. */
int ini_load(const char *path, struct buffer *text);
/* Adds "WHAT PATH: cause" for a result of ini_load() or file_replace(). */
void ini_explain_error(const char *what, const char *path, int result, struct buffer *problem);

/*
 * Visits each entry. A bad line is skipped, and adds "NAME:LINE: why" to `warnings`, if not NULL.
 */
void ini_visit(const char *text, const char *name, ini_entry_fn *entry, void *context,
               string_vector *warnings);

/* An entry that is judged later, and so must remember its place. It owns its strings. */
struct ini_line {
    char *path;
    int number;
    char *key, *value;
};

typedef VECTOR(struct ini_line) ini_line_vector;

/* Appends the entries of one section. "" is the part before the first section. */
void ini_collect(const char *text, const char *path, const char *section, ini_line_vector *lines);
void ini_line_free(struct ini_line *line);
void ini_lines_free(ini_line_vector *lines);

/* Sets one key in the text, and leaves every other line as it is. */
void ini_set(struct buffer *text, const char *section, const char *key, const char *value);

bool parse_switch(const char *value, bool *on, struct buffer *problem);
