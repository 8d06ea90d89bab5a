/* --check across hosts: one answer from the answers of all hosts. */
#pragma once

#include "sink/check.h"

struct host_check {
    const char *host;
    const struct check_result *result;
};

typedef VECTOR(struct host_check) host_check_vector;

/*
 * A problem on any host is the answer. Without one, the answer is CHECK_UNKNOWN if that of any host
 * is. This reorders `checks`.
 */
void combine_checks(host_check_vector *checks, struct check_result *combined);
