/* Finding what someone meant to type. */
#pragma once

#include "util/base.h"

/* Edits between two names, ignoring case; a name that contains the other is at most 2 away. */
size_t name_distance(const char *typed, const char *name);

struct suggestion {
    const char *typed;
    const char *name; /* the best so far; NULL while nothing is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);

/* Writes "; did you mean 'NAME'?", or nothing, and returns `out`. */
char *suggestion_hint(const struct suggestion *suggestion, char *out, size_t size);
