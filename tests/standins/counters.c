/*
 * Preloaded in place of a kernel with hardware PMUs. $HWTOP_STANDIN/rates has a line for each event
 * that exists: its type, its config in hex, its count for each nanosecond on the PMU, and the share
 * of the time that it is there. A negative share is an errno. Each event that is opened adds a line
 * to $HWTOP_STANDIN/opened, and each read one to "read". Software events go to the real kernel.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

#define MOST_FDS 32768
#define MOST_MEMBERS 8

struct group {
    int members;
    bool enabled;
    struct perf_event_attr attrs[MOST_MEMBERS];
    double read_ns, enabled_ns, running_ns, counts[MOST_MEMBERS];
};

static struct group *groups[MOST_FDS]; /* by the leader's descriptor */

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static FILE *open_file(const char *name, const char *mode)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("HWTOP_STANDIN"), name);
    FILE *file = fopen(path, mode);
    if (!file)
        abort();
    return file;
}

static bool look_up(const struct perf_event_attr *attr, double *rate, double *share)
{
    FILE *file = open_file("rates", "re");
    char line[128], *at;
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) {
        found = strtoul(line, &at, 10) == attr->type && strtoull(at, &at, 16) == attr->config;
        *rate = strtod(at, &at);
        *share = strtod(at, &at);
    }
    fclose(file);
    return found;
}

/* The errno of the checks in Linux's intel_pmu_hw_config and m1_pmu_set_event_filter, or 0. */
static int refusal(const struct perf_event_attr *attr, int leader)
{
    bool is_metric = attr->type == PERF_TYPE_RAW && (attr->config & ~0x700ULL) == 0x8000;
    if (is_metric && (leader < 0 || groups[leader]->attrs[0].config != 0x400))
        return EINVAL;
    return getenv("HWTOP_STANDIN_APPLE") && !attr->exclude_guest ? EOPNOTSUPP : 0;
}

static long open_event(const struct perf_event_attr *attr, int pid, int cpu, int leader, long flags)
{
    double rate, share;
    bool exists = look_up(attr, &rate, &share);
    FILE *log = open_file("opened", "ae");
    fprintf(log, "%u %llu %d %d %d %ld %d %d\n", attr->type, attr->config, pid, cpu, leader >= 0,
            flags, attr->pinned || attr->exclusive, attr->exclude_kernel);
    fclose(log);
    if (!exists || share < 0) {
        errno = exists ? (int)-share : ENOENT;
        return -1;
    }
    errno = refusal(attr, leader);
    if (errno)
        return -1;
    int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    if (leader < 0) {
        leader = fd;
        groups[fd] = calloc(1, sizeof(struct group));
    }
    groups[leader]->attrs[groups[leader]->members++] = *attr;
    return fd;
}

long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    void *first = va_arg(list, void *);
    long rest[5];
    for (int i = 0; i < 5; i++)
        rest[i] = va_arg(list, long);
    va_end(list);
    const struct perf_event_attr *attr = first;
    if (number == SYS_perf_event_open && attr->type != PERF_TYPE_SOFTWARE)
        return open_event(attr, (int)rest[0], (int)rest[1], (int)rest[2], rest[3]);
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

static struct group *group_of(int fd)
{
    return fd >= 0 && fd < MOST_FDS ? groups[fd] : NULL;
}

static void advance(struct group *group)
{
    double now = now_ns(), elapsed = group->enabled ? now - group->read_ns : 0;
    double rate = 0, share = 0, other_share;
    look_up(group->attrs, &rate, &share);
    group->read_ns = now;
    group->enabled_ns += elapsed;
    group->running_ns += elapsed * share;
    for (int i = 0; i < group->members; i++) {
        look_up(&group->attrs[i], &rate, &other_share);
        group->counts[i] += elapsed * share * rate;
    }
}

int ioctl(int fd, unsigned long request, void *argument)
{
    int (*real)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
    struct group *group = group_of(fd);
    if (!group)
        return real(fd, request, argument);
    advance(group);
    group->enabled = request == PERF_EVENT_IOC_ENABLE;
    return 0;
}

ssize_t read(int fd, void *out, size_t size)
{
    ssize_t (*real)(int, void *, size_t) = dlsym(RTLD_NEXT, "read");
    struct group *group = group_of(fd);
    if (!group)
        return real(fd, out, size);
    uint64_t *words = out;
    advance(group);
    words[0] = (uint64_t)group->members;
    words[1] = (uint64_t)group->enabled_ns;
    words[2] = (uint64_t)group->running_ns;
    for (int i = 0; i < group->members; i++)
        words[3 + i] = (uint64_t)group->counts[i];
    FILE *log = open_file("read", "ae");
    fprintf(log, "%d\n", fd);
    fclose(log);
    return (3 + group->members) * (ssize_t)sizeof *words;
}

int close(int fd)
{
    int (*real)(int) = dlsym(RTLD_NEXT, "close");
    if (group_of(fd)) {
        free(groups[fd]);
        groups[fd] = NULL;
    }
    return real(fd);
}
