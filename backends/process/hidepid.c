#include "backends/process/hidepid.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "backends/common/capabilities.h"
#include "backends/common/mounts.h"
#include "util/parse.h"

/* `level` is unchanged if the mount has no hidepid. Before Linux 5.8 the level is a number. */
static void read_options(const struct sysroot *root, char level[16], int64_t *group)
{
    struct stat proc;
    struct buffer text = {0};
    struct mount mount;
    if (fstat(root->proc, &proc) < 0)
        return;
    /* Even under --sysroot, the mount is in hwtop's own mount namespace. */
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

/* `group` is the gid that this user could join to see every process, or 0 if there is none. */
static void describe_hidden(struct reason *reason, const char *level, unsigned group)
{
    bool is_root = geteuid() == 0;
    char or_join[32] = "";
    if (group)
        FORMAT(or_join, " or join group %u", group);
    reason_set(reason, REASON_HIDDEN,
               "other users' processes are hidden by hidepid=%s on /proc; %s%s", level,
               is_root ? "give hwtop CAP_SYS_PTRACE" : "run as root", or_join);
    if (is_root) /* root lacks that capability only where a container runtime has dropped it */
        reason_set_fix(reason, "docker run --cap-add=SYS_PTRACE ...");
    else if (group)
        reason_set_fix(reason, "sudo usermod -aG %u $USER  # then log in again", group);
    else
        reason_set_fix(reason, "sudo %s", program_invocation_name);
}

/*
 * The kernel shows a process to users who may trace it, and to the members of the mount's group.
 * The default group is root's. With hidepid=ptraceable, the group has no effect.
 */
void hidepid_check(const struct sysroot *root, struct reason *reason)
{
    reason->code = REASON_NONE;
    if (!root->real_procfs)
        return;
    /* In a user namespace a capability or a group may have no effect, so test with process 1. */
    bool sees_init = file_exists(root->proc, "1/stat");
    if (sees_init && has_capability(CAP_SYS_PTRACE))
        return;

    char level[16] = "";
    int64_t group = 0;
    read_options(root, level, &group);
    bool group_counts = !equals(level, "ptraceable");
    bool is_member = getegid() == group || group_member((gid_t)group);
    if (*level && !(sees_init && group_counts && is_member))
        describe_hidden(reason, level, group_counts && !is_member ? (unsigned)group : 0);
}
