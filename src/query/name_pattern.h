/* --name: which process names a typed value stands for. */
#pragma once

#include "util/vector.h"

struct name_pattern {
    char *text;
    bool is_glob; /* it also matches a process that has exactly this name */
};

typedef VECTOR(struct name_pattern) name_pattern_vector;

/* Adds each item of a comma-separated list, and the whole value, since a name can hold a comma. */
void name_patterns_add(name_pattern_vector *patterns, const char *typed);
void name_patterns_free(name_pattern_vector *patterns);
bool name_patterns_match(const name_pattern_vector *patterns, const char *name);
