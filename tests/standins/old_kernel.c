/*
 * Preloaded in place of an older kernel. $HWTOP_OLD_KERNEL is its release, such as "4.19.90". Each
 * rule names the release that ended it, and the function of the kernel that it imitates.
 *
 * System calls are refused by a seccomp filter, so that libc's own calls fail too. They give
 * ENOSYS. With $HWTOP_OLD_SECCOMP they give EPERM, as under the allow list of an old container
 * runtime, and everything else is left as the running kernel has it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/inet_diag.h>
#include <linux/perf_event.h>
#include <linux/rtnetlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LINUX(major, minor) ((major)*100 + (minor))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define TCP_INFO 11
#define CGROUP_SWITCHES 11
#define CLONE3 435
#define LAST_CALL 1023

static const char *release;
static int version = LINUX(99, 0);
static long (*real_syscall)(long, ...);

/* From the tables of system calls. These numbers are the same on x86-64 and Arm from 424 on. */
static const struct {
    int since;
    unsigned first, last;
} calls[] = {
    {LINUX(3, 14), SYS_sched_setattr, SYS_sched_setattr + 1},
    {LINUX(3, 15), SYS_renameat2, SYS_renameat2},
    /* getrandom, bpf, statx and others. rseq stays, because glibc has used it before this runs. */
    {LINUX(4, 18), SYS_renameat2 + 1, SYS_rseq - 1},
    {LINUX(5, 1), 424, 427},    /* pidfd_send_signal, io_uring */
    {LINUX(5, 3), 428, CLONE3}, /* the mount calls, pidfd_open */
    {LINUX(5, 6), 437, 438},    /* openat2, pidfd_getfd */
    {LINUX(5, 8), 439, 439},    /* faccessat2 */
    {LINUX(5, 9), 436, 436},    /* close_range */
    {LINUX(5, 11), 441, LAST_CALL},
};

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define IF(test, value, skip_if_true, skip_if_false) \
    BPF_JUMP(BPF_JMP | (test) | BPF_K, value, skip_if_true, skip_if_false)
#define FAIL(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void install(struct sock_filter *filter, size_t count)
{
    struct sock_fprog program = {(unsigned short)count, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
        abort();
}

static void refuse_calls(unsigned first, unsigned last, unsigned error)
{
    struct sock_filter filter[] = {LOAD(nr), IF(BPF_JGE, first, 0, 2), IF(BPF_JGT, last, 1, 0),
                                   FAIL(error), ALLOW};
    install(filter, COUNT_OF(filter));
}

/* do_fcntl in fs/fcntl.c gives EINVAL for a command that it does not know. */
static void refuse_ofd_locks(void)
{
    struct sock_filter filter[] = {LOAD(nr),
                                   IF(BPF_JEQ, SYS_fcntl, 0, 4),
                                   LOAD(args[1]),
                                   IF(BPF_JGE, F_OFD_GETLK, 0, 2),
                                   IF(BPF_JGT, F_OFD_SETLKW, 1, 0),
                                   FAIL(EINVAL),
                                   ALLOW};
    install(filter, COUNT_OF(filter));
}

static __attribute__((constructor)) void become_old(void)
{
    char *rest;
    release = getenv("HWTOP_OLD_KERNEL");
    if (!release)
        abort();
    int major = (int)strtol(release, &rest, 10),
        wanted = LINUX(major, (int)strtol(rest + 1, NULL, 10));
    bool is_runtime = getenv("HWTOP_OLD_SECCOMP");
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (wanted < calls[i].since)
            refuse_calls(calls[i].first, calls[i].last, is_runtime ? EPERM : ENOSYS);
    /* With EPERM from clone3, glibc 2.34 and later cannot start a thread in any program. */
    if (is_runtime)
        refuse_calls(CLONE3, CLONE3, ENOSYS);
    else
        version = wanted;
    if (version < LINUX(3, 15))
        refuse_ofd_locks();
}

/* perf_copy_attr, perf_event_alloc and perf_swevent_init in kernel/events/core.c. */
static int perf_error(const struct perf_event_attr *attr, uintptr_t flags)
{
    uint64_t bits;
    memcpy(&bits, (const char *)&attr->read_format + sizeof attr->read_format, sizeof bits);
    int first_reserved_bit = version < LINUX(3, 16)   ? 23
                             : version < LINUX(4, 1)  ? 25
                             : version < LINUX(5, 13) ? 29
                                                      : 63;
    uint64_t software_events = version < LINUX(3, 12)   ? PERF_COUNT_SW_DUMMY
                               : version < LINUX(5, 13) ? CGROUP_SWITCHES
                                                        : UINT64_MAX;
    if (bits >> first_reserved_bit || (version < LINUX(3, 14) && flags & PERF_FLAG_FD_CLOEXEC) ||
        (version < LINUX(4, 13) && attr->inherit && attr->read_format & PERF_FORMAT_GROUP))
        return EINVAL;
    return attr->type == PERF_TYPE_SOFTWARE && attr->config >= software_events ? ENOENT : 0;
}

long call_as_old(long number, ...) __asm__("syscall");

long call_as_old(long number, ...)
{
    void *arguments[6];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = va_arg(list, void *);
    va_end(list);
    int error =
        number == SYS_perf_event_open ? perf_error(arguments[0], (uintptr_t)arguments[4]) : 0;
    /* The verifier rejects a helper that it does not know. It checks the permission first. */
    if (number == SYS_bpf && version >= LINUX(4, 18) && version < LINUX(5, 15))
        error = geteuid() ? EPERM : EINVAL;
    if (error) {
        errno = error;
        return -1;
    }
    if (!real_syscall)
        *(void **)&real_syscall = dlsym(RTLD_NEXT, "syscall");
    return real_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                        arguments[4], arguments[5]);
}

/* Files that do not exist yet, and the keys of lines that are not there yet. */
static const struct {
    int since;
    const char *path, *key;
} additions[] = {
    {LINUX(3, 14), "proc/meminfo", "MemAvailable:"},
    {LINUX(3, 17), "/proc/thread-self/"},
    {LINUX(4, 1), "/status", "NS"},
    {LINUX(4, 5), "/status", "Rss"},
    {LINUX(4, 13), "proc/vmstat", "oom_kill "},
    {LINUX(4, 14), "/smaps_rollup"},
    {LINUX(4, 20), "proc/pressure/"},
};

static int file_of(const char *text)
{
    int fd = (int)syscall(SYS_openat, AT_FDCWD, "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 && pwrite(fd, text, strlen(text), 0) < 0)
        abort();
    return fd;
}

/* A copy of the file, as it is now, without the lines that start with the key. */
static int without_lines(int fd, const char *key)
{
    char text[16384], *out = text;
    size_t length = 0;
    for (ssize_t got;
         (got = pread(fd, text + length, sizeof text - 1 - length, (off_t)length)) > 0;)
        length += (size_t)got;
    close(fd);
    text[length] = '\0';
    for (char *line = text; *line; line += length) {
        length = strcspn(line, "\n");
        length += line[length] == '\n';
        if (strncmp(line, key, strlen(key)) != 0)
            out = (char *)memmove(out, line, length) + length;
    }
    *out = '\0';
    return file_of(text);
}

static int open_as_old(int directory, const char *path, int flags, int mode)
{
    if (version < LINUX(99, 0) && strstr(path, "sys/kernel/osrelease"))
        return file_of(release);
    if (version < LINUX(5, 8) && strstr(path, "sys/kernel/cap_last_cap"))
        return file_of("37\n");
    int fd = (int)syscall(SYS_openat, directory, path, flags, mode);
    for (size_t i = 0; fd >= 0 && i < COUNT_OF(additions); i++) {
        if (version >= additions[i].since || !strstr(path, additions[i].path))
            continue;
        if (!additions[i].key) {
            close(fd);
            errno = ENOENT;
            return -1;
        }
        fd = without_lines(fd, additions[i].key);
    }
    return fd;
}

int open_variadic(int directory, const char *path, int flags, ...) __asm__("openat64");
int open_checked(int directory, const char *path, int flags) __asm__("__openat64_2");

int open_variadic(int directory, const char *path, int flags, ...)
{
    va_list list;
    va_start(list, flags);
    int mode = flags & O_CREAT ? va_arg(list, int) : 0;
    va_end(list);
    return open_as_old(directory, path, flags, mode);
}

int open_checked(int directory, const char *path, int flags)
{
    return open_as_old(directory, path, flags, 0);
}

/* The size of struct tcp_info in include/uapi/linux/tcp.h, or 0 for the running kernel's. */
static socklen_t tcp_info_size(void)
{
    return version < LINUX(4, 1) ? 104 : version < LINUX(4, 19) ? 200 : 0;
}

int get_option(int fd, int level, int option, void *value, socklen_t *length) __asm__("getsockopt");

int get_option(int fd, int level, int option, void *value, socklen_t *length)
{
    if (level == IPPROTO_TCP && option == TCP_INFO && tcp_info_size() && *length > tcp_info_size())
        *length = tcp_info_size();
    return (int)syscall(SYS_getsockopt, fd, level, option, value, length);
}

static bool is_netlink(int fd, int protocol)
{
    int domain = 0, actual = -1;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &actual, &(socklen_t){sizeof actual});
    return domain == AF_NETLINK && actual == protocol;
}

/* rtnetlink_rcv_msg in net/core/rtnetlink.c gives EOPNOTSUPP for a type above RTM_MAX. */
ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    if (version < LINUX(4, 7) && is_netlink(fd, NETLINK_ROUTE)) {
        struct nlmsghdr *header = message->msg_iov->iov_base;
        if (header->nlmsg_type == RTM_GETSTATS)
            header->nlmsg_type = UINT16_MAX;
    }
    return syscall(SYS_sendmsg, fd, message, flags);
}

/* An attribute of type 0 is ignored, so that type stands for one that was never sent. */
static void age_attribute(struct rtattr *attribute, bool is_link)
{
    if (is_link && ((version < LINUX(4, 0) && attribute->rta_type == IFLA_LINK_NETNSID) ||
                    (version < LINUX(4, 1) && attribute->rta_type == IFLA_LINK)))
        attribute->rta_type = 0;
    unsigned short length = (unsigned short)RTA_LENGTH(tcp_info_size());
    if (!is_link && attribute->rta_type == INET_DIAG_INFO && tcp_info_size() &&
        attribute->rta_len > length) {
        struct rtattr rest = {(unsigned short)(attribute->rta_len - length), 0};
        memcpy((char *)attribute + length, &rest, sizeof rest);
        attribute->rta_len = length;
    }
}

ssize_t receive(int fd, void *bytes, size_t size, int flags) __asm__("recv");

ssize_t receive(int fd, void *bytes, size_t size, int flags)
{
    ssize_t length = syscall(SYS_recvfrom, fd, bytes, size, flags, NULL, NULL);
    bool is_link = length > 0 && is_netlink(fd, NETLINK_ROUTE);
    if (length <= 0 || (!is_link && !is_netlink(fd, NETLINK_SOCK_DIAG)))
        return length;
    size_t fixed = NLMSG_SPACE(is_link ? sizeof(struct ifinfomsg) : sizeof(struct inet_diag_msg));
    ssize_t left = length;
    for (struct nlmsghdr *header = bytes; NLMSG_OK(header, left);
         header = NLMSG_NEXT(header, left)) {
        if (header->nlmsg_type != (is_link ? RTM_NEWLINK : TCPDIAG_GETSOCK))
            continue;
        ssize_t room = (ssize_t)(header->nlmsg_len - fixed);
        for (struct rtattr *attribute = (void *)((char *)header + fixed); RTA_OK(attribute, room);
             attribute = RTA_NEXT(attribute, room))
            age_attribute(attribute, is_link);
    }
    return length;
}
