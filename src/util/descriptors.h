/*
 * One budget for file descriptors. A reserve is set aside for the recorder and for the reads of one
 * sample. The optional parts of hwtop that are listed below divide the rest, so that together they
 * cannot take a descriptor that the recorder needs.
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
 * How many descriptors this part may hold under the current RLIMIT_NOFILE. The share can be 0. It
 * can also be more than the part needs, so each part has an upper limit of its own.
 */
size_t descriptor_share(enum descriptor_user user);
