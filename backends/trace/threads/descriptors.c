#include "backends/trace/threads/descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "backends/common/fd_scan.h"
#include "util/clock.h"
#include "util/parse.h"

#define SOCKET_LIST_LIFETIME (500 * MILLISECOND)
#define MAX_SEARCHED_FDS 512 /* of each relative */

static const struct socket_name *find_socket(const struct descriptors *descriptors, uint64_t inode)
{
    struct socket_cache *cache = descriptors->sockets;
    char namespace[sizeof cache->namespace] = "";
    link_read(descriptors->directory, "ns/net", namespace, sizeof namespace);
    if (equals(namespace, cache->namespace) &&
        monotonic_ns() - cache->read_ns < SOCKET_LIST_LIFETIME)
        return socket_name(&cache->names, descriptors->directory, inode);
    socket_names_free(&cache->names);
    *cache = (struct socket_cache){0};
    const struct socket_name *name = socket_name(&cache->names, descriptors->directory, inode);
    FORMAT(cache->namespace, "%s", namespace);
    cache->read_ns = monotonic_ns();
    return name;
}

static void describe_socket(const struct socket_name *socket, struct buffer *out)
{
    const char *arrow = socket && socket->addresses ? strstr(socket->addresses, " -> ") : NULL;
    if (!socket)
        buffer_add_string(out, "a socket");
    else if (equals(socket->protocol, "unix"))
        buffer_printf(out, socket->addresses ? "the Unix socket %s" : "a Unix socket%s",
                      socket->addresses ? socket->addresses : "");
    else if (arrow)
        buffer_add_string(out, arrow + strlen(" -> "));
    else
        buffer_printf(out, "a %s to %s", socket->state ? "connection" : "datagram",
                      socket->addresses);
}

struct pipe_search {
    const char *target;
    mode_t mode; /* the permissions of a descriptor's link show how it was opened */
    bool is_found;
};

static void check_pipe_end(void *context, const struct open_fd *fd)
{
    struct pipe_search *search = context;
    struct stat link;
    search->is_found |= equals(fd->target, search->target) &&
                        fstatat(fd->directory, fd->name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
                        link.st_mode & search->mode;
}

static bool has_other_end(int proc, int pid, const char *target, enum direction direction)
{
    char path[32];
    struct pipe_search search = {target, direction == READING ? S_IWUSR : S_IRUSR};
    fd_scan(proc, FORMAT(path, "%d/fd", pid), MAX_SEARCHED_FDS, check_pipe_end, &search);
    return search.is_found;
}

static void describe_pipe(const struct descriptors *descriptors, const char *target,
                          enum direction direction, struct buffer *out)
{
    const char *preposition = direction == READING ? "from" : "to";
    char path[32], name[64];
    buffer_add_string(out, "a pipe");
    vector_each(pid, descriptors->relatives) {
        if (has_other_end(descriptors->proc, *pid, target, direction) &&
            file_read_first_line(descriptors->proc, FORMAT(path, "%d/comm", *pid), name,
                                 sizeof name) == 0) {
            buffer_printf(out, " %s process %d (%s)", preposition, *pid, name);
            return;
        }
    }
    if (descriptors->relatives->count &&
        has_other_end(descriptors->proc, descriptors->pid, target, direction))
        buffer_printf(out, " %s its own process", preposition);
}

enum wait_kind describe_descriptor(const struct descriptors *descriptors, int fd,
                                   enum direction direction, struct buffer *out)
{
    char path[32], target[PATH_MAX];
    uint64_t inode;
    if (link_read(descriptors->directory, FORMAT(path, "fd/%d", fd), target, sizeof target) <= 0) {
        buffer_printf(out, "descriptor %d", fd);
        return WAIT_FILE;
    }
    if (socket_link_inode(target, &inode)) {
        describe_socket(find_socket(descriptors, inode), out);
        return WAIT_SOCKET;
    }
    if (starts_with(target, "pipe:")) {
        describe_pipe(descriptors, target, direction, out);
        return WAIT_PIPE;
    }
    if (starts_with(target, "anon_inode:")) {
        const char *type = target + strlen("anon_inode:");
        type += *type == '[';
        buffer_printf(out, "%.*s %d", (int)strcspn(type, "]"), type, fd);
        return WAIT_POLL;
    }
    buffer_add_string(out, target);
    return starts_with(target, "/dev/") && !starts_with(target, "/dev/shm/") ? WAIT_DEVICE
                                                                             : WAIT_FILE;
}

void describe_path(const struct descriptors *descriptors, int fd, const char *path,
                   struct buffer *out)
{
    char link[32], folder[PATH_MAX];
    if (*path != '/' &&
        link_read(descriptors->directory, fd == AT_FDCWD ? "cwd" : FORMAT(link, "fd/%d", fd),
                  folder, sizeof folder) > 0)
        buffer_printf(out, "%s%s", folder, *path && !ends_with(folder, "/") ? "/" : "");
    buffer_add_string(out, path);
}

/*
 * In /proc/locks, the waiters follow the holder: "1: FLOCK ADVISORY WRITE 41 ..." and then
 * "1: -> FLOCK ADVISORY WRITE 42 ...". Threads are not named, so two different answers give none.
 */
int file_lock_holder(const struct descriptors *descriptors)
{
    struct buffer text = {0};
    int64_t holder = 0, found = 0;
    file_read_all(descriptors->proc, "locks", &text, FILE_SIZE_LIMIT);
    for (const char *line = text.bytes; line; line = next_line(line)) {
        char word[32];
        int64_t pid = 0;
        const char *at = line;
        scan_word(&at, word, sizeof word);
        bool waits = scan_literal(&at, "->");
        for (int skipped = 0; skipped < 3; skipped++)
            scan_word(&at, word, sizeof word);
        scan_i64(&at, &pid);
        if (!waits)
            holder = pid;
        else if (pid == descriptors->pid)
            found = !found || found == holder ? holder : -1;
    }
    buffer_free(&text);
    return (int)MAX(found, 0);
}
