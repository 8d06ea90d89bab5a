#include "backends/cgroup/hierarchy_status.h"

#include "backends/backend.h"

#define FIRST_WITH_VERSION_2 LINUX(4, 5)

bool explain_no_cgroups(const struct hierarchies *hierarchies, const struct kernel_release *kernel,
                        struct reason *reason)
{
    if (hierarchies->count)
        return false;
    reason_set(reason, REASON_DISABLED, "no cgroup file system is mounted");
    if (!kernel_is_before(kernel, FIRST_WITH_VERSION_2))
        reason_set_fix(reason, "sudo mount -t cgroup2 cgroup2 /sys/fs/cgroup");
    return true;
}

static void set_version_1_reason(struct reason *reason, const struct kernel_release *kernel,
                                 const char *consequence)
{
    if (kernel_is_before(kernel, FIRST_WITH_VERSION_2)) {
        reason_set(reason, REASON_OLD_KERNEL,
                   "cgroup version 2 needs Linux 4.5 or later; version 1 %s", consequence);
        return;
    }
    reason_set(reason, REASON_DISABLED, "cgroup version 1 %s", consequence);
    reason_set_fix(reason, FIX_BOOT_OPTION("systemd.unified_cgroup_hierarchy=1"));
}

bool explain_no_pressure(const struct hierarchies *hierarchies, const struct kernel_release *kernel,
                         struct reason *reason)
{
    if (hierarchies->of[UNIFIED] >= 0)
        return false;
    set_version_1_reason(reason, kernel, "has no pressure figures");
    return true;
}

/* The kernel charges a buffered write to a cgroup only if both controllers are version 2. */
bool explain_no_buffered_writes(const struct hierarchies *hierarchies,
                                const struct kernel_release *kernel, struct reason *reason)
{
    if (controller_is_v2(hierarchies, BLKIO) && controller_is_v2(hierarchies, MEMORY))
        return false;
    set_version_1_reason(reason, kernel, "counts no buffered writes");
    return true;
}
