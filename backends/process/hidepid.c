#include "backends/process/hidepid.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "backends/common/mounts.h"
#include "util/parse.h"

static bool may_trace_all(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 && sets[0].effective & BIT(CAP_SYS_PTRACE);
}

/* `level` is left alone if the mount has no hidepid. Before Linux 5.8 it is a number. */
static void read_options(const struct sysroot *root, char level[16], int64_t *group)
{
    struct stat proc;
    struct buffer text = {0};
    struct mount mount;
    if (fstat(root->proc, &proc) < 0)
        return;
    /* The mount is in hwtop's own namespace, also when it shows another root's processes. */
    file_read_all(AT_FDCWD, "/proc/self/mountinfo", &text, FILE_SIZE_LIMIT);
    for (char *cursor = text.bytes; mount_next(&cursor, &mount);) {
        if (mount.device != ((uint64_t)major(proc.st_dev) << 32 | minor(proc.st_dev)))
            continue;
        for (const char *option; (option = strsep(&mount.options, ","));)
            if (scan_literal(&option, "hidepid="))
                format_into(level, 16, "%s", option);
            else if (scan_literal(&option, "gid="))
                scan_i64(&option, group);
    }
    buffer_free(&text);
}

/*
 * The kernel shows a process to those who may trace it, and to the members of the mount's group,
 * which is root's by default. With hidepid=ptraceable the group does not count.
 */
struct hidepid hidepid_check(const struct sysroot *root)
{
    struct hidepid found = {.group = -1};
    if (!root->real_procfs)
        return found;
    /* Inside a user namespace, a capability or a group may be worth nothing. */
    bool sees_init = file_exists(root->proc, "1/stat");
    if (sees_init && may_trace_all())
        return found;

    char level[16] = "", joining[32];
    int64_t group = 0;
    read_options(root, level, &group);
    bool group_counts = !equals(level, "ptraceable");
    bool is_member = getegid() == group || group_member((gid_t)group);
    if (!*level || (sees_init && group_counts && is_member))
        return found;

    found.hides = true;
    if (group_counts && group && !is_member)
        found.group = group;
    FORMAT(found.reason, "other users' processes are hidden by hidepid=%s on /proc; %s%s", level,
           geteuid() == 0 ? "give hwtop CAP_SYS_PTRACE" : "run as root",
           found.group < 0 ? "" : FORMAT(joining, " or join group %u", (unsigned)group));
    return found;
}
