/*
 * The expressions of --where and of the screen's filter, such as "rss>1G and user!=root".
 *
 *     any        = all {"or" all}
 *     all        = term {"and" term}
 *     term       = "not" term | "(" any ")" | comparison
 *     comparison = COLUMN OPERATOR VALUE {"," VALUE}
 */
#pragma once

#include "model/request.h"
#include "model/value.h"

#define EXPRESSION_LENGTH_LIMIT 4096 /* bytes */
#define EXPRESSION_DEPTH_LIMIT 32    /* of parentheses and "not" */

struct mistake {
    size_t at, length;  /* the bytes of the text that are wrong; none if something is missing */
    size_t character;   /* the same place for people: it counts characters, from 1 */
    bool lacks_column;  /* the text may be right for another table */
    bool has_column;    /* a comparison up to the mistake names a column that exists */
    int comparisons;    /* how many times a column and an operator were read before the mistake */
    char sentence[256]; /* it can quote the text, so it must be escaped */
};

struct expression;

/* NULL if the text has a mistake. The expression is valid as long as the relation. */
struct expression *expression_new(const char *text, const struct relation *relation,
                                  struct mistake *mistake);
void expression_free(struct expression *expression);

/*
 * Whether the text is an expression with a mistake, and not plain words. It is if it has a column
 * and an operator. With `needs_known_column`, text such as --port=80 is still plain words.
 */
bool expression_has_mistake(const char *text, const struct relation *relation,
                            bool needs_known_column, struct mistake *mistake);

/* Whether the expression is true for a row. It is not if an unknown number decides the answer. */
bool expression_match(const struct expression *expression, const struct snapshot *snapshot,
                      struct row_pair pair);

/* Adds the fields that the text names. It adds none if the text is NULL or has a mistake. */
void expression_fields(const char *text, const struct relation *relation, field_vector *fields);
/* Requests those fields. */
void expression_request(const char *text, const struct relation *relation, struct request *request);
