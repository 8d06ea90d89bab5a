/* What hwtop itself prints: errors, warnings, and the output of options such as --info. */
#pragma once

#include "util/buffer.h"
#include "util/vector.h"

#define EXIT_USAGE 2

/* Prints "hwtop: ..." on the standard error, made safe for a terminal. Returns `status`. */
int print_diagnostic(int status, const char *format, ...) PRINTF_LIKE(2);
/* Until it is set back to NULL, each of those messages begins with this, such as a host's name. */
void set_diagnostic_subject(const char *subject);
/* The latest of those messages, for the line of --check. Only the main thread prints them. */
const char *last_diagnostic(void);
/* Like print_diagnostic, for the sentence in `problem`, which it frees. */
int print_problem(int status, struct buffer *problem);
void print_warnings(const string_vector *lines);

/* Writes `out` to the standard output and frees it. Returns an exit status. */
int print_and_free(struct buffer *out);
