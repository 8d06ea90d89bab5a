/* Parsing of the kernel's text files and of what people type. No locale is involved. */
#pragma once

#include "util/base.h"

/*
 * Each skips blanks, reads one item and moves the cursor past it. If there is no such item, it
 * returns false and does not move the cursor. scan_word() cuts a word that is too long.
 */
bool scan_u64(const char **cursor, uint64_t *value);
bool scan_i64(const char **cursor, int64_t *value);
bool scan_decimal(const char **cursor, double *value);
bool scan_word(const char **cursor, char *word, size_t size);
bool scan_literal(const char **cursor, const char *literal);

/* The next range of a list such as "0-3,8,10-11". */
bool scan_range(const char **cursor, uint64_t *first, uint64_t *last);

/* Reads up to `most` unsigned numbers from one line and returns how many there were. */
size_t scan_numbers(const char **cursor, uint64_t *values, size_t most);

/* The start of the next line, or NULL after the last. */
const char *next_line(const char *line);

/* What follows `key` on the first line that starts with it, or NULL. */
const char *after_key(const char *text, const char *key);

/* The number after `key`, in files like meminfo. `key` includes its separator: "MemFree:". */
bool keyed_u64(const char *text, const char *key, uint64_t *value);

/* Parses a whole string as one number from `least` to `most`. Blanks around it are allowed. */
bool parse_integer(const char *string, int64_t least, int64_t most, int64_t *value);

/* Accepts yes or no, on or off, true or false, 1 or 0, and show or hide, in any letter case. */
bool parse_yes_or_no(const char *value, bool *on);

/* Removes the next item from a comma-separated list, and returns it trimmed. NULL at the end. */
char *next_item(char **list);
char *trim(char *string);
