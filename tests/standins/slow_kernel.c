/*
 * Preloaded in place of a kernel whose reads are slow or fail. Files in $HWTOP_STANDIN choose how.
 *
 * aperfmperf  As in arch/x86/kernel/cpu/aperfmperf.c of Linux 4.15 to 5.18, a read of a CPU's
 *             scaling_cur_freq sleeps for 10 ms if that CPU's last sample is over a second old.
 *             Each sleep adds a byte to the file.
 * firmware    As with mlx5, each read of an InfiniBand counter waits for a command: 30 ms here.
 *             port_rcv_data then reads as if 1,000,000 bytes arrived in each second.
 * rtnl        A routing netlink request waits while someone holds an flock on this file, as it
 *             waits for the rtnl lock in net/core/rtnetlink.c.
 * emfile      Opening a path that ends in one of this file's lines fails with EMFILE.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/netlink.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MOST_CPUS 4096
#define STALE_THRESHOLD_MS 1000
#define REFRESH_DELAY_MS 10
#define COMMAND_MS 30
#define WORDS_PER_MS 250 /* a word is four bytes */

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int open_switch(const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("HWTOP_STANDIN"), name);
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC);
}

static bool has_suffix(const char *path, const char *suffix)
{
    return strlen(path) >= strlen(suffix) && !strcmp(path + strlen(path) - strlen(suffix), suffix);
}

static void sample_frequency(const char *path)
{
    static int64_t sampled_ms[MOST_CPUS];
    int log = open_switch("aperfmperf", O_WRONLY | O_APPEND);
    if (log < 0)
        return;
    long cpu = strtol(strstr(path, "cpu/cpu") + strlen("cpu/cpu"), NULL, 10) % MOST_CPUS;
    if (now_ms() - sampled_ms[cpu] > STALE_THRESHOLD_MS) {
        usleep(REFRESH_DELAY_MS * 1000);
        dprintf(log, ".");
    }
    sampled_ms[cpu] = now_ms();
    close(log);
}

/* A file that holds the counter's value, or -1 to read the real one. */
static int ask_firmware(const char *path)
{
    int fd = open_switch("firmware", O_RDONLY);
    if (fd < 0)
        return -1;
    close(fd);
    usleep(COMMAND_MS * 1000);
    fd = memfd_create("counter", MFD_CLOEXEC);
    dprintf(fd, "%ld\n", has_suffix(path, "port_rcv_data") ? (long)now_ms() * WORDS_PER_MS : 0);
    return fd;
}

static bool lacks_descriptor(const char *path)
{
    char lines[256] = "";
    int fd = open_switch("emfile", O_RDONLY);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, lines, sizeof lines - 1);
    close(fd);
    for (char *rest = lines, *line; length > 0 && (line = strsep(&rest, "\n"));)
        if (*line && has_suffix(path, line))
            return true;
    return false;
}

static int open_slowly(int directory, const char *path, int flags, int mode)
{
    if (lacks_descriptor(path)) {
        errno = EMFILE;
        return -1;
    }
    if (has_suffix(path, "/scaling_cur_freq"))
        sample_frequency(path);
    int fd = strstr(path, "counters/port_") ? ask_firmware(path) : -1;
    return fd >= 0 ? fd : (int)syscall(SYS_openat, directory, path, flags, mode);
}

/* The C library's headers choose between these two names. */
int open_variadic(int directory, const char *path, int flags, ...) __asm__("openat64");
int open_checked(int directory, const char *path, int flags) __asm__("__openat64_2");

int open_variadic(int directory, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    return open_slowly(directory, path, flags, mode);
}

int open_checked(int directory, const char *path, int flags)
{
    return open_slowly(directory, path, flags, 0);
}

static int option_of(int fd, int option)
{
    int value = -1;
    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

ssize_t send_locked(int fd, const struct msghdr *message, int flags) __asm__("sendmsg");

ssize_t send_locked(int fd, const struct msghdr *message, int flags)
{
    bool routing =
        option_of(fd, SO_DOMAIN) == AF_NETLINK && option_of(fd, SO_PROTOCOL) == NETLINK_ROUTE;
    int lock = routing ? open_switch("rtnl", O_RDONLY) : -1;
    if (lock >= 0) {
        flock(lock, LOCK_SH);
        close(lock);
    }
    return syscall(SYS_sendmsg, fd, message, flags);
}
