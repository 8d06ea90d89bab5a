#include "util/open_in_root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/file.h"
#include "util/old_linux.h"

#define MAX_LINKS 40 /* as in the kernel */
#define MAX_DEPTH 64

/*
 * The kernel is only ever asked for one name in a directory that is already open. It follows no
 * link, and never sees "..". So a file that is replaced or moved during the walk cannot lead
 * outside the root either.
 */
struct walk {
    int fds[MAX_DEPTH + 1]; /* the root, then each file on the way down from it */
    int depth, links;
    char path[PATH_MAX];
    char *rest; /* the part of `path` that is still to be walked; NULL at the end */
};

static void go_up_to(struct walk *walk, int depth)
{
    while (walk->depth > MAX(depth, 0))
        file_close(&walk->fds[walk->depth--]);
}

/*
 * The link that was just opened is replaced by its text. That also applies to a link such as
 * /proc/1/root, which the kernel would follow to any file.
 */
static int follow_link(struct walk *walk)
{
    char target[PATH_MAX];
    ssize_t length = link_read(walk->fds[walk->depth], "", target, sizeof target);
    if (length <= 0)
        return length < 0 ? (int)length : -ENOENT;
    if (++walk->links > MAX_LINKS)
        return -ELOOP;
    if ((size_t)length + 1 + (walk->rest ? strlen(walk->rest) : 0) >= sizeof target)
        return -ENAMETOOLONG;
    if (walk->rest)
        format_into(target + length, sizeof target - (size_t)length, "/%s", walk->rest);
    walk->rest = FORMAT(walk->path, "%s", target);
    go_up_to(walk, *target == '/' ? 0 : walk->depth - 1);
    return 0;
}

static int step(struct walk *walk, const char *name)
{
    struct stat status;
    if (equals(name, ".."))
        go_up_to(walk, walk->depth - 1);
    if (!*name || equals(name, ".") || equals(name, ".."))
        return 0;
    if (walk->depth == MAX_DEPTH)
        return -ENAMETOOLONG;
    int fd = openat(walk->fds[walk->depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    walk->fds[++walk->depth] = fd;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (S_ISLNK(status.st_mode))
        return follow_link(walk);
    return walk->rest && !S_ISDIR(status.st_mode) ? -ENOTDIR : 0;
}

int walk_in_root(int root, const char *path)
{
    struct walk walk = {.fds = {root}};
    int result = strlen(path) < sizeof walk.path ? 0 : -ENAMETOOLONG;
    walk.rest = FORMAT(walk.path, "%s", path);
    while (result == 0 && walk.rest)
        result = step(&walk, strsep(&walk.rest, "/"));
    if (result == 0 && (result = fcntl(walk.fds[walk.depth], F_DUPFD_CLOEXEC, 0)) < 0)
        result = -errno;
    go_up_to(&walk, 0);
    return result;
}

/* openat2 came with Linux 5.6. It gives EAGAIN if any file was renamed while it resolved "..". */
static int find_in_root(int root, const char *path)
{
    struct open_how how = {O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    int result = fd < 0 ? -errno : fd;
    return is_unknown_call(result) || result == -EAGAIN ? walk_in_root(root, path) : result;
}

int open_in_root(int root, const char *path)
{
    /* Check the type through O_PATH first: opening a device or a pipe can have side effects. */
    struct stat status;
    char link[64];
    int found = find_in_root(root, path);
    if (found < 0)
        return found;
    int fd = fstat(found, &status) == 0 && S_ISREG(status.st_mode)
                 ? file_open(AT_FDCWD, FORMAT(link, "/proc/self/fd/%d", found))
                 : -ENOEXEC;
    file_close(&found);
    return fd;
}
