/*
 * One budget for file descriptors. The recorder and the reads of one sample come first: a reserve
 * is set aside for them. The optional users below divide the rest, so that together they cannot
 * take a descriptor that the recorder needs.
 */
#pragma once

#include <stddef.h>

enum descriptor_user {
    DESCRIPTORS_COUNTERS,      /* PMU counters */
    DESCRIPTORS_PROFILE,       /* the profile's perf events, including the ring of each CPU */
    DESCRIPTORS_PROCESS_FILES, /* the files in /proc that stay open between samples */
    DESCRIPTORS_CONNECTIONS,   /* HTTP connections */
};

/*
 * How many descriptors the user may hold under the current RLIMIT_NOFILE. The share can be 0, and
 * it can be more than the user wants: each user also has a ceiling of its own.
 */
size_t descriptor_share(enum descriptor_user user);
