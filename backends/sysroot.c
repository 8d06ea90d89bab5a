#include "backends/sysroot.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <math.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/parse.h"

#define HOST_PID_NAMESPACE "pid:[4026531836]"

/* NSpid has one pid for each namespace from the mount's down to ours. One pid: they are equal. */
static bool shows_own_pids(int proc)
{
    char status[4096];
    uint64_t pid, levels[2];
    if (file_read_small(proc, "self/status", status, sizeof status) < 0)
        return false;
    const char *nested = after_key(status, "NSpid:");
    return keyed_u64(status, "Pid:", &pid) && pid == (uint64_t)getpid() &&
           (!nested || scan_numbers(&nested, levels, 2) == 1);
}

static int pid_of_self(int proc)
{
    char target[16];
    const char *at = target;
    uint64_t pid;
    return link_read(proc, "self", target, sizeof target) > 0 && scan_u64(&at, &pid) ? (int)pid : 0;
}

int sysroot_open(struct sysroot *root, const char *sysroot)
{
    *root = (struct sysroot){
        .fd = directory_open(AT_FDCWD, sysroot ? sysroot : "/"),
        .proc = -1,
        .live = !sysroot,
        .tick_ns = SECOND / sysconf(_SC_CLK_TCK),
        .page_bytes = sysconf(_SC_PAGESIZE),
    };
    if (root->fd < 0)
        return root->fd;
    root->proc = directory_open(root->fd, "proc");
    if (root->proc < 0) {
        file_close(&root->fd);
        return root->proc;
    }
    root->prefix = xstrdup(sysroot ? sysroot : "");
    struct statfs filesystem;
    root->real_procfs =
        fstatfs(root->proc, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
    root->own_pids = root->real_procfs && shows_own_pids(root->proc);
    root->hwtop_pid = root->real_procfs ? pid_of_self(root->proc) : 0;
    root->kernel = kernel_release_read(root->proc);
    return 0;
}

struct sysroot sysroot_copy(const struct sysroot *root)
{
    struct sysroot copy = *root;
    copy.fd = fcntl(root->fd, F_DUPFD_CLOEXEC, 0);
    copy.proc = fcntl(root->proc, F_DUPFD_CLOEXEC, 0);
    copy.prefix = xstrdup(root->prefix);
    return copy;
}

void sysroot_close(struct sysroot *root)
{
    file_close(&root->fd);
    file_close(&root->proc);
    free(root->prefix);
    root->prefix = NULL;
}

bool sysroot_has_host_pids(const struct sysroot *root)
{
    char target[32];
    ssize_t length = link_read(root->proc, "self/ns/pid", target, sizeof target);
    return equals(target, HOST_PID_NAMESPACE) || (length == -ENOENT && root->own_pids);
}

int64_t sysroot_uptime_ns(const struct sysroot *root)
{
    if (root->live)
        return clock_ns(CLOCK_BOOTTIME);
    char line[64];
    const char *cursor = line;
    double seconds;
    if (file_read_first_line(root->proc, "uptime", line, sizeof line) < 0 ||
        !scan_decimal(&cursor, &seconds) || seconds > 9e9)
        return -1;
    return llround(seconds * (double)SECOND);
}

int sysroot_reread(const struct sysroot *root, struct kept_file *file, struct buffer *out)
{
    buffer_clear(out);
    if (file->fd < 0)
        file->fd = file_open(root->fd, file->path);
    if (file->fd < 0)
        return file->fd;
    int result = fd_read_all(file->fd, out, FILE_SIZE_LIMIT);
    if (result < 0 || !root->live)
        file_close(&file->fd);
    return result;
}
