/* One comparison of an expression, such as rss>1G: a column, an operator and a value. */
#pragma once

#include "model/value.h"

enum test {
    TEST_EQUAL,
    TEST_CONTAINS,
    TEST_LESS,
    TEST_GREATER,
};

/* "not" changes the sign. */
enum truth {
    TRUTH_FALSE = -1,
    TRUTH_UNKNOWN,
    TRUTH_TRUE,
};

struct comparison {
    enum test test;
    bool is_negated;     /* != is "not =", and <= is "not >" */
    bool asks_for_null;  /* the value is the word null */
    string_vector texts; /* the values as typed; one of them must match */

    /* Set by comparison_bind: */
    const struct field *field;
    VECTOR(double) numbers; /* the values, unless the column is compared as text */
};

enum binding {
    BOUND,
    NO_SUCH_COLUMN,
    WRONG_OPERATOR,
    WRONG_VALUE,
};

bool comparison_has_column(const struct relation *relation, const char *name);
/*
 * Finds the column that `name` means. If it can mean several, the value's unit decides: cpu>50 is
 * about cpu_percent, and cpu>1h about cpu_seconds. On failure, `problem` says why.
 */
enum binding comparison_bind(struct comparison *comparison, const struct relation *relation,
                             const char *name, struct buffer *problem);
/* `words` is NULL, or what people see in place of the value. A text can match either. */
enum truth comparison_test(const struct comparison *comparison, struct value value,
                           const char *words);
void comparison_free(struct comparison *comparison);
