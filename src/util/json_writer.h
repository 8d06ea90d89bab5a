/*
 * Writes compact JSON to a buffer, and adds the commas, quotes and escapes.
 *
 * Each function that writes a value takes a `key`: the member's name inside an object, and NULL
 * inside an array or at the top level.
 */
#pragma once

#include "util/buffer.h"

/* Start with `struct json_writer json = {out}`. A writer needs no freeing. */
struct json_writer {
    struct buffer *out;
    bool needs_comma; /* start with true to continue an array that already has elements */
};

void json_begin_object(struct json_writer *json, const char *key);
void json_end_object(struct json_writer *json);
void json_begin_array(struct json_writer *json, const char *key);
void json_end_array(struct json_writer *json);

/* Writes null if `string` is NULL. Bytes that are not UTF-8 become U+FFFD. */
void json_string(struct json_writer *json, const char *key, const char *string);
void json_integer(struct json_writer *json, const char *key, int64_t number);
void json_unsigned(struct json_writer *json, const char *key, uint64_t number);
/* Rounds to `decimals` places, without trailing zeros. Writes null for NaN and infinity. */
void json_number(struct json_writer *json, const char *key, double number, int decimals);
void json_boolean(struct json_writer *json, const char *key, bool value);
void json_null(struct json_writer *json, const char *key);
/* Writes `text` unchanged. It must be one valid JSON value. */
void json_literal(struct json_writer *json, const char *key, const char *text);

/* Puts the next element of an array on a new line. Another element must follow. */
void json_break_line(struct json_writer *json);
/* Ends a top-level value with a newline. Another value may follow, as in JSON Lines. */
void json_end_line(struct json_writer *json);
