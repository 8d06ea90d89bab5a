/* Finds where the device or the server of a row of `kernel_log` is mounted. */
#pragma once

#include "backends/common/mounts.h"
#include "model/row.h"

/* The mount table, read when it is first needed. A zeroed one has not been read. */
struct mount_points {
    bool was_read, is_known;
    struct buffer text;
    VECTOR(struct mount) mounts;
};

/* NULL if the row's subject is not mounted. The result is valid until `points` is freed. */
const char *mount_point_of(struct mount_points *points, const struct sysroot *root,
                           const struct row *row);
/* Whether the row's file system is known to be unmounted everywhere, in containers too. */
bool is_unmounted(struct mount_points *points, const struct sysroot *root, const struct row *row);
void mount_points_free(struct mount_points *points);
