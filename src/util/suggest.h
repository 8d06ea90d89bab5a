/* Finds the closest known name to a mistyped one, for "did you mean" messages. */
#pragma once

#include "util/base.h"

/* The edit distance, ignoring case. It is at most 2 if one name contains the other. */
size_t name_distance(const char *typed, const char *name);

struct suggestion {
    const char *typed;
    const char *name; /* the best so far; NULL while nothing is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);

/* Writes "; did you mean 'NAME'?", or nothing, and returns `out`. */
char *suggestion_hint(const struct suggestion *suggestion, char *out, size_t size);
