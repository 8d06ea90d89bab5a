/* Writes pieces of HTML. Every text is escaped, and may also stand inside a quoted attribute. */
#pragma once

#include "util/buffer.h"

void html_text(struct buffer *out, const char *text);
/* `tag` may have attributes after its name. */
void html_element(struct buffer *out, const char *tag, const char *text);
/* NAN gives a dash. */
void html_number_cell(struct buffer *out, char *(*format)(char *, double), double number);

/* A header that starts with '>' marks a right-aligned column of numbers. */
void html_begin_table(struct buffer *out, const char *title, const char *const *headers);
#define HTML_BEGIN_TABLE(out, title, ...) \
    html_begin_table(out, title, (const char *[]){__VA_ARGS__, NULL})
