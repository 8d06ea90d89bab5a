/* Finds which block devices are built on which. */
#pragma once

#include "backends/disk/columns.h"

/* Sets the three columns about stacks, in rows that have their names and types. */
void find_stacks(const struct sysroot *root, struct row *const *disks, size_t count);

/* The folder in /sys/block, where "cciss/c0d0" is "cciss!c0d0". */
#define SYSFS_NAME_SIZE 64
const char *disk_sysfs_name(char out[SYSFS_NAME_SIZE], const char *name);
