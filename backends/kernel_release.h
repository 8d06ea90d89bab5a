/*
 * The release of the watched machine's kernel. Distributions add features to old kernels, so hwtop
 * tries a feature first. The release only chooses the words for a feature that is missing.
 */
#pragma once

#include "model/table.h"

#define LINUX(major, minor) ((uint64_t)(major) << 32 | (uint64_t)(minor) << 16)

struct kernel_release {
    char text[72];    /* such as "4.18.0-553.el8_10.x86_64"; empty if unknown */
    uint64_t version; /* LINUX(4, 18) plus the patch level; 0 if unknown */
    uint64_t rhel;    /* the 8 of ".el8"; 0 for other distributions */
};

struct kernel_release kernel_release_read(int proc);

/* An unknown release is not before any version. */
static inline bool kernel_is_before(const struct kernel_release *kernel, uint64_t version)
{
    return kernel->version && kernel->version < version;
}

/*
 * If the kernel is before `version`, these give "SUBJECT needs Linux 4.13 or later" as the reason,
 * and return true.
 */
bool explain_old_kernel(const struct kernel_release *kernel, uint64_t version, const char *subject,
                        struct reason *reason);
bool table_set_old_kernel(struct table *table, int column, const struct kernel_release *kernel,
                          uint64_t version, const char *subject);
