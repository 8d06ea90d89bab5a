#include "backends/pmu/counter_group.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "backends/common/perf.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/old_linux.h"

#define ATTEMPTS 5
#define SHORTEST_SPAN (5 * MILLISECOND)

struct open_location {
    int cpu, socket, pid;
    unsigned long flags;
};

/* No event is pinned or exclusive, so that the kernel can share the PMU between hwtop and perf. */
static struct perf_event_attr attributes(const struct counter_group *counters, size_t member,
                                         size_t pmu)
{
    const struct pmu_event *event = &counters->events->items[member];
    const struct encoding *encoding = &event->encodings.items[pmu];
    unsigned excluded = event->excluded | (counters->user_only ? NO_KERNEL | NO_HYPERVISOR : 0U);
    struct perf_event_attr attr = {
        .size = sizeof(struct perf_event_attr),
        .type = encoding->type,
        .config = encoding->config[0],
        .config1 = encoding->config[1],
        .config2 = encoding->config[2],
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = member == 0,
        .inherit = counters->kind == TARGET_PROCESS,
        .exclude_user = (excluded & NO_USER) != 0,
        .exclude_kernel = (excluded & NO_KERNEL) != 0,
        .exclude_hv = (excluded & NO_HYPERVISOR) != 0,
        .exclude_guest = (excluded & NO_GUEST) != 0,
        .exclude_host = (excluded & NO_HOST) != 0,
    };
    perf_set_inherit_thread(&attr,
                            attr.inherit && !counters->with_children && !counters->children_wanted);
    return attr;
}

static int open_event(struct perf_event_attr attr, struct open_location location, int leader)
{
    for (;;) {
        int fd = perf_open(&attr, location.pid, location.cpu, leader, location.flags);
        /* In older kernels, Apple's PMU refuses an event that would also count guests. */
        if (fd == -EOPNOTSUPP && !attr.exclude_guest && !attr.exclude_host) {
            attr.exclude_guest = true;
            continue;
        }
        bool names_core_type =
            (attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE) &&
            attr.config >> PERF_PMU_TYPE_SHIFT;
        if (fd != -ENOENT || !names_core_type || location.cpu < 0)
            return fd;
        /*
         * Before Linux 6.6, Arm rejects a core type in the event. The CPU number selects the type.
         */
        attr.config &= PERF_HW_EVENT_MASK;
    }
}

static void close_instance(struct group_instance *instance, size_t members)
{
    while (members--)
        file_close(&instance->fds[members]);
}

/* Returns 0 or -errno. */
static int open_instance(struct counter_group *counters, size_t pmu, struct open_location location)
{
    struct group_instance instance = {location.cpu < 0 ? location.pid : location.cpu,
                                      location.socket, .has_total = true};
    for (size_t i = 0; i < counters->events->count; i++) {
        int fd = open_event(attributes(counters, i, pmu), location, i ? instance.fds[0] : -1);
        if (fd < 0) {
            close_instance(&instance, i);
            return fd;
        }
        instance.fds[i] = fd;
    }
    vector_push(&counters->instances, instance);
    return ioctl(instance.fds[0], PERF_EVENT_IOC_ENABLE, 0) < 0 ? -errno : 0;
}

static void close_instances(struct counter_group *counters)
{
    vector_each(instance, &counters->instances)
        close_instance(instance, counters->events->count);
    vector_free(&counters->instances);
}

void counter_group_close(struct counter_group *counters)
{
    close_instances(counters);
    *counters = (struct counter_group){0};
}

void counter_group_fail(struct counter_group *counters, const event_group *group,
                        enum target_kind kind, enum group_failure failure)
{
    close_instances(counters);
    *counters = (struct counter_group){group, kind, .failure = failure, .read_ns = monotonic_ns()};
}

void counter_group_fail_errno(struct counter_group *counters, const event_group *group,
                              enum target_kind kind, int error)
{
    counter_group_fail(counters, group, kind, FAILURE_ERRNO);
    counters->error = error;
}

static void finish_opening(struct counter_group *counters, int error, int error_if_empty)
{
    counters->read_ns = monotonic_ns();
    if (error || !counters->instances.count)
        counter_group_fail_errno(counters, counters->events, counters->kind,
                                 error ? error : error_if_empty);
}

void counter_group_open_cpus(struct counter_group *counters, const event_group *group,
                             const cpu_vector *cpus, int cgroup_fd)
{
    *counters = (struct counter_group){group, cgroup_fd < 0 ? TARGET_SYSTEM : TARGET_CGROUP};
    int error = 0;
    vector_each(online, cpus) {
        struct open_location location = {online->cpu, online->socket, cgroup_fd,
                                         cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP};
        for (size_t pmu = 0; !error && pmu < group->items->encodings.count; pmu++) {
            const int_vector *mask = &group->items->encodings.items[pmu].cpus;
            if (!mask->count || vector_search(mask, &online->cpu, compare_ints))
                error = open_instance(counters, pmu, location);
        }
    }
    /*
     * An uncore PMU lists one CPU for each socket. If one of those CPUs is offline, its socket
     * would be missing from the sum.
     */
    size_t expected = 0;
    vector_each(encoding, &group->items->encodings)
        expected += group->items->is_uncore ? encoding->cpus.count : 0;
    finish_opening(counters, !error && counters->instances.count < expected ? -ENODEV : error,
                   -ENODEV);
}

/*
 * Opens the group on each thread. A thread that starts during this work may or may not inherit the
 * events, and the kernel does not say which. So the threads are listed again afterwards, and the
 * result is -EAGAIN if there is a new one. Otherwise each thread is counted exactly once.
 */
static int open_threads(struct counter_group *counters, int proc_fd, int pid)
{
    char path[32];
    int_vector threads = {0}, later = {0};
    int listed = directory_numbers(proc_fd, FORMAT(path, "%d/task", pid), "", &threads);
    int error = is_shortage(listed) ? listed : 0;
    vector_each(tid, &threads) {
        for (size_t pmu = 0; !error && pmu < counters->events->items->encodings.count; pmu++)
            error = open_instance(counters, pmu, (struct open_location){.cpu = -1, .pid = *tid});
        error = error == -ESRCH ? 0 : error;
    }
    listed = error ? 0 : directory_numbers(proc_fd, path, "", &later);
    error = is_shortage(listed) ? listed : error;
    vector_each(tid, &later)
        if (!vector_search(&threads, tid, compare_ints))
            error = -EAGAIN;
    vector_free(&threads);
    vector_free(&later);
    return error;
}

void counter_group_open_process(struct counter_group *counters, const event_group *group,
                                int proc_fd, int pid, bool include_children)
{
    *counters = (struct counter_group){group, TARGET_PROCESS, .children_wanted = include_children};
    int error = 0;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        close_instances(counters);
        error = open_threads(counters, proc_fd, pid);
        if (error == -EACCES && !counters->user_only && is_countable_in_user_mode(group))
            counters->user_only = true;
        else if (error == -EINVAL && !counters->with_children && !include_children &&
                 !perf_has_inherit_thread())
            counters->with_children = true;
        else if (error != -EAGAIN)
            break;
    }
    /*
     * A PMU that cannot count user mode alone gives EINVAL. The real cause is still the permission.
     */
    finish_opening(counters, error == -EINVAL && counters->user_only ? -EACCES : error, -ESRCH);
}

static void read_instance(struct group_instance *instance, size_t members)
{
    struct raw_counts now = {0};
    ssize_t length = -1;
    /*
     * The read fails with ECHILD for a moment while an exiting thread removes its copy of the
     * group.
     */
    for (int attempt = 0; attempt < ATTEMPTS && length < 0; attempt++)
        length = read(instance->fds[0], &now, sizeof now);
    bool valid = length > 0 && now.event_count == members;
    instance->has_delta = valid && instance->has_total;
    instance->has_total = valid;
    instance->delta.enabled_ns = rise(instance->total.enabled_ns, now.enabled_ns);
    instance->delta.running_ns = rise(instance->total.running_ns, now.running_ns);
    for (size_t i = 0; i < members; i++)
        instance->delta.counts[i] = rise(instance->total.counts[i], now.counts[i]);
    instance->total = now;
}

void counter_group_pause(struct counter_group *counters)
{
    vector_each(instance, &counters->instances)
        ioctl(instance->fds[0], PERF_EVENT_IOC_DISABLE, 0);
    counters->paused_at_ns = monotonic_ns();
}

void counter_group_read(struct counter_group *counters)
{
    if (!counters->instances.count)
        return;
    vector_each(instance, &counters->instances) {
        read_instance(instance, counters->events->count);
        if (counters->paused_at_ns)
            ioctl(instance->fds[0], PERF_EVENT_IOC_ENABLE, 0);
    }
    int64_t now = monotonic_ns();
    counters->span_ns = now - counters->read_ns;
    counters->paused_share =
        counters->paused_at_ns ? (double)(now - counters->paused_at_ns) / (double)counters->span_ns
                               : 0;
    counters->paused_at_ns = 0;
    counters->read_ns = now;
    counters->covers_interval = !counters->opened_mid_interval;
    counters->opened_mid_interval = false;
}

/*
 * Adds up the instances of the CPU or thread at `*at`, and moves `*at` past them. On a hybrid CPU,
 * a thread has one instance for each core type. All of them are enabled while the thread runs, but
 * each is running only while the thread is on its core type.
 */
static struct raw_counts sum_cpu_or_thread(const struct counter_group *counters, size_t *at,
                                           bool *valid)
{
    struct raw_counts delta = {0};
    int cpu_or_tid = counters->instances.items[*at].cpu_or_tid;
    do {
        const struct group_instance *instance = &counters->instances.items[(*at)++];
        *valid &= instance->has_delta;
        delta.enabled_ns = MAX(delta.enabled_ns, instance->delta.enabled_ns);
        delta.running_ns += instance->delta.running_ns;
        for (size_t i = 0; i < counters->events->count; i++)
            delta.counts[i] += instance->delta.counts[i];
    } while (counters->kind == TARGET_PROCESS && *at < counters->instances.count &&
             counters->instances.items[*at].cpu_or_tid == cpu_or_tid);
    delta.running_ns = MIN(delta.running_ns, delta.enabled_ns);
    return delta;
}

struct group_sum counter_group_sum(const struct counter_group *counters, struct cpu_subset subset)
{
    struct group_sum sum = {.known =
                                counters->span_ns >= SHORTEST_SPAN && !counters->missed_activity};
    if (!counters->instances.count)
        return (struct group_sum){0};
    /*
     * Do not scale a process's event that only some core types have. Time on another core type
     * looks the same as time lost to multiplexing.
     */
    bool scales = !(counters->kind == TARGET_PROCESS && counters->events->items->on_some_cores);
    double running_ns = 0, covered_ns = 0;
    size_t at = subset.kind == SUBSET_CPU
                    ? vector_lower_bound(&counters->instances, &subset.id, compare_ints)
                    : 0;
    while (at < counters->instances.count &&
           (subset.kind != SUBSET_CPU || counters->instances.items[at].cpu_or_tid == subset.id)) {
        if (subset.kind == SUBSET_SOCKET && counters->instances.items[at].socket != subset.id) {
            at++;
            continue;
        }
        struct raw_counts delta = sum_cpu_or_thread(counters, &at, &sum.known);
        sum.instances++;
        sum.enabled_ns += (double)delta.enabled_ns;
        sum.known &= delta.running_ns || counters->kind != TARGET_SYSTEM;
        if (!delta.running_ns)
            continue;
        running_ns += (double)delta.running_ns;
        covered_ns += (double)delta.enabled_ns;
        for (size_t i = 0; i < counters->events->count; i++)
            sum.counts[i] += (double)delta.counts[i] *
                             (scales ? (double)delta.enabled_ns / (double)delta.running_ns : 1);
    }
    sum.known &=
        sum.instances && (running_ns > 0 || (sum.enabled_ns == 0 && counters->paused_share == 0));
    sum.enabled_ns /= 1 - counters->paused_share;
    sum.running_share = sum.enabled_ns > 0 ? running_ns / sum.enabled_ns : 1;
    sum.seconds = counters->kind == TARGET_SYSTEM && sum.instances
                      ? sum.enabled_ns / (double)sum.instances / 1e9
                      : to_seconds(counters->span_ns);

    /*
     * A thread can run so briefly that it never gets the PMU. Assume that it behaved like the other
     * threads.
     */
    double extrapolation = scales && covered_ns > 0 ? sum.enabled_ns / covered_ns : 1;
    for (size_t i = 0; i < counters->events->count; i++)
        sum.counts[i] *=
            extrapolation *
            (counters->events->items[i].scale != 0 ? counters->events->items[i].scale : 1);
    return sum;
}
