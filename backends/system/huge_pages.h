/* The pools of huge pages. meminfo's HugePages_ lines cover only the pool of the default size. */
#pragma once

#include "backends/backend.h"

extern const struct table_spec huge_page_pool_spec;

struct huge_page_totals {
    uint64_t bytes, free_bytes;
};

/*
 * Adds up the pools in a "hugepages" folder of sysfs, which the machine and each NUMA node have.
 * If `table` is not NULL, it gets a row for each pool that has pages. Returns 0 or -errno.
 */
int huge_pages_read(int directory, const char *path, struct huge_page_totals *totals,
                    struct table *table);
