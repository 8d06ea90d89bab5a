#include "backends/trace/threads/waits.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/wait.h>

#include "model/wait_names.h"
#include "util/parse.h"

#define MAX_LISTED 3    /* of the descriptors in a poll */
#define MAX_POLLED 1024 /* descriptors that are read from its arguments */

static int int_argument(const struct thread_wait *wait, int index)
{
    return (int)(uint32_t)wait->arguments[index];
}

static enum wait_kind on_reading(const struct thread_wait *wait, struct buffer *out)
{
    return describe_descriptor(wait->descriptors, int_argument(wait, 0), READING, out);
}

static enum wait_kind on_writing(const struct thread_wait *wait, struct buffer *out)
{
    return describe_descriptor(wait->descriptors, int_argument(wait, 0), WRITING, out);
}

/* The kernel does not say which of the two sides the call waits for. */
static enum wait_kind on_both(const struct thread_wait *wait, int from, int to, struct buffer *out)
{
    describe_descriptor(wait->descriptors, int_argument(wait, from), READING, out);
    buffer_add_string(out, " or ");
    describe_descriptor(wait->descriptors, int_argument(wait, to), WRITING, out);
    return WAIT_FILE;
}

static enum wait_kind on_splice(const struct thread_wait *wait, struct buffer *out)
{
    return on_both(wait, 0, 2, out);
}

static enum wait_kind on_sendfile(const struct thread_wait *wait, struct buffer *out)
{
    return on_both(wait, 1, 0, out);
}

static enum wait_kind on_path_in(const struct thread_wait *wait, int folder, uint64_t address,
                                 struct buffer *out)
{
    char path[PATH_MAX];
    ssize_t length =
        wait->memory ? process_memory_read_some(wait->memory, address, path, sizeof path) : 0;
    if (length <= 0 || !memchr(path, '\0', (size_t)length))
        return WAIT_UNKNOWN;
    describe_path(wait->descriptors, folder, path, out);
    return WAIT_FILE;
}

static enum wait_kind on_path(const struct thread_wait *wait, struct buffer *out)
{
    return on_path_in(wait, AT_FDCWD, wait->arguments[0], out);
}

static enum wait_kind on_path_at(const struct thread_wait *wait, struct buffer *out)
{
    return on_path_in(wait, int_argument(wait, 0), wait->arguments[1], out);
}

static enum wait_kind on_file_lock(const struct thread_wait *wait, struct buffer *out)
{
    int holder = file_lock_holder(wait->descriptors);
    buffer_add_string(out, "the lock of ");
    on_reading(wait, out);
    if (holder)
        buffer_printf(out, " held by process %d", holder);
    return WAIT_LOCK;
}

static enum wait_kind on_fcntl(const struct thread_wait *wait, struct buffer *out)
{
    int command = int_argument(wait, 1);
    return (command == F_SETLKW || command == F_OFD_SETLKW ? on_file_lock : on_reading)(wait, out);
}

static enum wait_kind on_sleep(const struct thread_wait *wait, struct buffer *out)
{
    buffer_add_string(out, WAITS_ON_SLEEP);
    return WAIT_SLEEP;
}

static enum wait_kind on_signal(const struct thread_wait *wait, struct buffer *out)
{
    buffer_add_string(out, "a signal");
    return WAIT_SIGNAL;
}

struct polled {
    const struct thread_wait *wait;
    struct buffer *out;
    size_t count;
};

static void add_polled(struct polled *polled, int fd, enum direction direction)
{
    if (fd < 0 || polled->count++ >= MAX_LISTED)
        return;
    buffer_add_string(polled->out, polled->count > 1 ? " or " : "");
    describe_descriptor(polled->wait->descriptors, fd, direction, polled->out);
}

static enum wait_kind finish_polled(const struct polled *polled, bool is_complete)
{
    if (!polled->count && is_complete)
        return on_sleep(polled->wait, polled->out);
    if (!polled->count)
        buffer_add_string(polled->out, "descriptors");
    else if (!is_complete)
        buffer_add_string(polled->out, " or others");
    else if (polled->count > MAX_LISTED)
        buffer_printf(polled->out, " or %zu more", polled->count - MAX_LISTED);
    return WAIT_POLL;
}

static enum wait_kind on_poll(const struct thread_wait *wait, struct buffer *out)
{
    struct pollfd fds[MAX_POLLED];
    struct polled polled = {wait, out};
    size_t wanted = (uint32_t)wait->arguments[1], count = MIN(wanted, MAX_POLLED);
    if (count && !wait_read(wait, wait->arguments[0], fds, count * sizeof *fds))
        count = 0;
    for (size_t i = 0; i < count; i++)
        add_polled(&polled, fds[i].fd, fds[i].events & POLLOUT ? WRITING : READING);
    return finish_polled(&polled, count == wanted);
}

static enum wait_kind on_select(const struct thread_wait *wait, struct buffer *out)
{
    struct polled polled = {wait, out};
    int count = CLAMP(int_argument(wait, 0), 0, MAX_POLLED);
    bool is_complete = count == int_argument(wait, 0);
    for (enum direction direction = READING; count && direction <= WRITING; direction++) {
        uint8_t bits[MAX_POLLED / 8] = {0};
        uint64_t address = wait->arguments[1 + direction];
        is_complete &= !address || wait_read(wait, address, bits, ((size_t)count + 7) / 8);
        for (int fd = 0; fd < count; fd++)
            if (bits[fd / 8] & BIT(fd % 8))
                add_polled(&polled, fd, direction);
    }
    return finish_polled(&polled, is_complete);
}

/* Each watched descriptor has a line "tfd: 5 events: 19 data: ...". */
static enum wait_kind on_epoll(const struct thread_wait *wait, struct buffer *out)
{
    char path[32], text[4096];
    struct polled polled = {wait, out};
    ssize_t length =
        file_read_small(wait->descriptors->directory,
                        FORMAT(path, "fdinfo/%d", int_argument(wait, 0)), text, sizeof text);
    int64_t fd;
    for (const char *at = length > 0 ? text : ""; (at = after_key(at, "tfd:"));)
        if (scan_i64(&at, &fd) && scan_literal(&at, "events:"))
            add_polled(&polled, (int)fd, strtoul(at, NULL, 16) & POLLOUT ? WRITING : READING);
    return finish_polled(&polled, length > 0 && (size_t)length < sizeof text - 1);
}

/* A pid of another namespace would name the wrong process here. */
static enum wait_kind on_child_with(const struct thread_wait *wait, int pid, struct buffer *out)
{
    const struct thread_ids *any = wait->threads->items;
    if (pid <= 0)
        buffer_add_string(out, "a child process");
    else
        buffer_printf(out, "child process %d%s", pid,
                      any->inner == any->outer ? "" : " of its pid namespace");
    return WAIT_CHILD;
}

static enum wait_kind on_wait4(const struct thread_wait *wait, struct buffer *out)
{
    return on_child_with(wait, int_argument(wait, 0), out);
}

static enum wait_kind on_waitid(const struct thread_wait *wait, struct buffer *out)
{
    return on_child_with(wait, int_argument(wait, 0) == P_PID ? int_argument(wait, 1) : 0, out);
}

static enum wait_kind on_vfork(const struct thread_wait *wait, struct buffer *out)
{
    return on_child_with(wait, 0, out);
}

static enum wait_kind on_semaphore(const struct thread_wait *wait, struct buffer *out)
{
    buffer_printf(out, "System V semaphore set %d", int_argument(wait, 0));
    return WAIT_SEMAPHORE;
}

static const struct {
    const char *calls; /* each name has a space on both sides */
    enum wait_kind (*describe)(const struct thread_wait *wait, struct buffer *out);
} describers[] = {
    {" futex ", describe_futex},
    {" read readv pread64 preadv preadv2 recvfrom recvmsg recvmmsg accept accept4 connect ioctl "
     "getdents64 fstat fstatfs lseek readahead io_uring_enter mq_timedreceive ",
     on_reading},
    {" write writev pwrite64 pwritev pwritev2 sendto sendmsg sendmmsg fsync fdatasync syncfs "
     "sync_file_range ftruncate fallocate mq_timedsend ",
     on_writing},
    {" splice copy_file_range ", on_splice},
    {" sendfile ", on_sendfile},
    {" open creat stat lstat statfs access mkdir rmdir unlink rename readlink chdir truncate "
     "getxattr lgetxattr execve umount2 ",
     on_path},
    {" openat openat2 newfstatat statx faccessat faccessat2 mkdirat unlinkat renameat renameat2 "
     "readlinkat ",
     on_path_at},
    {" flock ", on_file_lock},
    {" fcntl ", on_fcntl},
    {" poll ppoll ", on_poll},
    {" select pselect6 ", on_select},
    {" epoll_wait epoll_pwait epoll_pwait2 ", on_epoll},
    {" nanosleep clock_nanosleep ", on_sleep},
    {" pause rt_sigsuspend rt_sigtimedwait ", on_signal},
    {" wait4 ", on_wait4},
    {" waitid ", on_waitid},
    {" vfork ", on_vfork},
    {" semop semtimedop ", on_semaphore},
};

enum wait_kind describe_wait(const struct thread_wait *wait, struct buffer *out)
{
    char word[NUMBER_SIZE + 2];
    FORMAT(word, " %s ", wait->call_name);
    array_each(describer, describers)
        if (strstr(describer->calls, word))
            return describer->describe(wait, out);
    return WAIT_UNKNOWN;
}
