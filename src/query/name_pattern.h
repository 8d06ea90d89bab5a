/* Matches process names against the values of --name. */
#pragma once

#include "util/shared_string.h"
#include "util/vector.h"

struct name_pattern {
    char *text;
    bool is_glob; /* a glob also matches a process whose name is exactly this text */
};

typedef VECTOR(struct name_pattern) name_pattern_vector;

/*
 * Adds each item of a comma-separated list. Also adds the whole value, because a name can contain a
 * comma.
 */
void name_patterns_add(name_pattern_vector *patterns, const char *typed);
void name_patterns_free(name_pattern_vector *patterns);
bool name_patterns_match(const name_pattern_vector *patterns, const char *name);
/* The same for all of a process's title. False if it has no title, or only its name as one. */
bool name_patterns_match_title(const name_pattern_vector *patterns, const struct text *name,
                               const struct text *title);
