/* Adds up the lines of a cgroup's I/O file, so that I/O through stacked devices counts once. */
#pragma once

#include "model/table.h"

/*
 * Sums the figure after `key`: "8:0 rbytes=1 wbytes=2" in version 2, "8:0 Read 1" in version 1.
 * `disks` is the disks table, or NULL. Returns `otherwise` if no disk has such a figure.
 */
int64_t sum_over_disks(const struct table *disks, const char *text, const char *key,
                       int64_t otherwise);
