/*
 * Preloaded to give real netlink dumps the faults that a busy kernel gives them. Each file in
 * $HWTOP_STANDIN switches one fault on. If its name ends in "-once", it is removed when it is used.
 *
 * links, addresses  The list changes during the dump. The last entry of a part is lost, and the
 * part has NLM_F_DUMP_INTR, as after nl_dump_check_consistent in include/net/netlink.h. failure A
 * read of a part fails with ENOBUFS, and the rest stays in the socket. skip, repeat      Sockets
 * are left out or repeated with no flag, as when a hash bucket changes between two parts of
 * inet_diag_dump_icsk in net/ipv4/inet_diag.c.
 */
#include <errno.h>
#include <limits.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_on(const char *fault)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s-once", getenv("HWTOP_STANDIN"), fault);
    if (unlink(path) == 0)
        return true;
    path[strlen(path) - strlen("-once")] = '\0';
    return access(path, F_OK) == 0;
}

static int option_of(int fd, int option)
{
    int value = -1;
    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

/* Takes out the entries from `first` to `end`, and returns the part's new length. */
static ssize_t remove_entries(char *part, ssize_t length, char *first, char *end)
{
    memmove(first, end, (size_t)(part + length - end));
    return length - (end - first);
}

static ssize_t damage(int protocol, char *part, ssize_t length, size_t size)
{
    struct nlmsghdr *first = (void *)part;
    char *last = part, *end = part;
    while (end < part + length && ((struct nlmsghdr *)end)->nlmsg_type >= NLMSG_MIN_TYPE) {
        last = end;
        end += NLMSG_ALIGN(((struct nlmsghdr *)end)->nlmsg_len);
    }
    if (end == part)
        return length;
    if (is_on("failure")) {
        errno = ENOBUFS;
        return -1;
    }
    if (protocol == NETLINK_ROUTE && last > part &&
        is_on(first->nlmsg_type == RTM_NEWADDR ? "addresses" : "links")) {
        first->nlmsg_flags |= NLM_F_DUMP_INTR;
        return remove_entries(part, length, last, end);
    }
    if (protocol == NETLINK_SOCK_DIAG && is_on("skip"))
        return remove_entries(part, length, part, end);
    if (protocol == NETLINK_SOCK_DIAG && 2 * (size_t)length <= size && is_on("repeat")) {
        memmove(end, part, (size_t)length);
        return length + (end - part);
    }
    return length;
}

ssize_t receive(int fd, void *bytes, size_t size, int flags) __asm__("recv");

ssize_t receive(int fd, void *bytes, size_t size, int flags)
{
    for (;;) {
        ssize_t length = syscall(SYS_recvfrom, fd, bytes, size, flags, NULL, NULL);
        if (length < (ssize_t)sizeof(struct nlmsghdr) || option_of(fd, SO_DOMAIN) != AF_NETLINK)
            return length;
        length = damage(option_of(fd, SO_PROTOCOL), bytes, length, size);
        if (length)
            return length;
    }
}
