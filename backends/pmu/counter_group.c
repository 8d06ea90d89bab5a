#include "backends/pmu/counter_group.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"

#define ATTEMPTS 5
#define SHORTEST_SPAN (5 * MILLISECOND)

struct site {
    int cpu, socket, pid;
    unsigned long flags;
};

/* Never pinned or exclusive: the kernel shares the PMU between us and perf. */
static struct perf_event_attr attributes(const struct meter *meter, size_t member, size_t pmu)
{
    const struct pmu_event *event = &meter->group->items[member];
    const struct encoding *encoding = &event->encodings.items[pmu];
    unsigned excluded = event->excluded | (meter->user_only ? NO_KERNEL | NO_HYPERVISOR : 0U);
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = encoding->type,
        .config = encoding->config[0],
        .config1 = encoding->config[1],
        .config2 = encoding->config[2],
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = member == 0,
        .inherit = meter->reach == PROCESS,
        .inherit_thread = meter->reach == PROCESS && !meter->with_children && !meter->of_family,
        .exclude_user = (excluded & NO_USER) != 0,
        .exclude_kernel = (excluded & NO_KERNEL) != 0,
        .exclude_hv = (excluded & NO_HYPERVISOR) != 0,
        .exclude_guest = (excluded & NO_GUEST) != 0,
        .exclude_host = (excluded & NO_HOST) != 0,
    };
}

static int open_event(struct perf_event_attr attr, struct site site, int leader)
{
    for (;;) {
        long fd = syscall(SYS_perf_event_open, &attr, site.pid, site.cpu, leader,
                          site.flags | PERF_FLAG_FD_CLOEXEC);
        bool names_core_type =
            (attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE) &&
            attr.config >> PERF_PMU_TYPE_SHIFT;
        if (fd >= 0 || errno != ENOENT || !names_core_type || site.cpu < 0)
            return fd < 0 ? -errno : (int)fd;
        /* Before Linux 6.6, Arm takes no core type in the event, and goes by the CPU instead. */
        attr.config &= PERF_HW_EVENT_MASK;
    }
}

static void close_probe(struct probe *probe, size_t members)
{
    while (members--)
        file_close(&probe->fds[members]);
}

/* Returns 0 or errno. */
static int add_probe(struct meter *meter, size_t pmu, struct site site)
{
    struct probe probe = {site.cpu < 0 ? site.pid : site.cpu, site.socket, .has_total = true};
    for (size_t i = 0; i < meter->group->count; i++) {
        int fd = open_event(attributes(meter, i, pmu), site, i ? probe.fds[0] : -1);
        if (fd < 0) {
            close_probe(&probe, i);
            return -fd;
        }
        probe.fds[i] = fd;
    }
    vector_push(&meter->probes, probe);
    return ioctl(probe.fds[0], PERF_EVENT_IOC_ENABLE, 0) < 0 ? errno : 0;
}

static void close_probes(struct meter *meter)
{
    vector_each(probe, &meter->probes)
        close_probe(probe, meter->group->count);
    vector_free(&meter->probes);
}

void meter_close(struct meter *meter)
{
    close_probes(meter);
    *meter = (struct meter){0};
}

void meter_fail(struct meter *meter, const event_group *group, enum reach reach, int error)
{
    close_probes(meter);
    *meter = (struct meter){group, reach, .error = error, .read_ns = monotonic_ns()};
}

static void finish_opening(struct meter *meter, int error, int error_if_empty)
{
    meter->read_ns = monotonic_ns();
    if (error || !meter->probes.count)
        meter_fail(meter, meter->group, meter->reach, error ? error : error_if_empty);
}

void meter_open_cpus(struct meter *meter, const event_group *group, const cpu_vector *cpus,
                     int cgroup_fd)
{
    *meter = (struct meter){group, cgroup_fd < 0 ? MACHINE : CGROUP};
    int error = 0;
    vector_each(place, cpus) {
        struct site site = {place->cpu, place->socket, cgroup_fd,
                            cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP};
        for (size_t pmu = 0; !error && pmu < group->items->encodings.count; pmu++) {
            const int_vector *mask = &group->items->encodings.items[pmu].cpus;
            if (!mask->count || vector_search(mask, &place->cpu, compare_ints))
                error = add_probe(meter, pmu, site);
        }
    }
    /* An uncore PMU names one CPU for each socket; without that one a socket would go uncounted. */
    size_t expected = 0;
    vector_each(encoding, &group->items->encodings)
        expected += group->items->of_socket ? encoding->cpus.count : 0;
    finish_opening(meter, !error && meter->probes.count < expected ? ENODEV : error, ENODEV);
}

/*
 * A thread that starts meanwhile may or may not have inherited the events, and there is no asking.
 * Only a list that has gained nothing shows that each thread is counted, and once.
 */
static int open_threads(struct meter *meter, int proc_fd, int pid)
{
    char path[32];
    int_vector threads = {0}, later = {0};
    int listed = directory_numbers(proc_fd, FORMAT(path, "%d/task", pid), "", &threads);
    int error = is_shortage(listed) ? -listed : 0;
    vector_each(tid, &threads) {
        for (size_t pmu = 0; !error && pmu < meter->group->items->encodings.count; pmu++)
            error = add_probe(meter, pmu, (struct site){.cpu = -1, .pid = *tid});
        error = error == ESRCH ? 0 : error;
    }
    listed = error ? 0 : directory_numbers(proc_fd, path, "", &later);
    error = is_shortage(listed) ? -listed : error;
    vector_each(tid, &later)
        if (!vector_search(&threads, tid, compare_ints))
            error = THREADS_RACE;
    vector_free(&threads);
    vector_free(&later);
    return error;
}

static bool means_something_in_user_mode(const event_group *group)
{
    vector_each(event, group)
        if (happens_in_kernel(event) || event->excluded & NO_USER)
            return false;
    return true;
}

/* Whether the kernel knows inherit_thread, which came with Linux 5.13. */
static bool can_leave_children_out(void)
{
    struct perf_event_attr attr = {PERF_TYPE_SOFTWARE, sizeof attr,         PERF_COUNT_SW_DUMMY,
                                   .inherit = 1,       .inherit_thread = 1, .exclude_kernel = 1};
    int fd = open_event(attr, (struct site){.cpu = -1}, -1);
    bool known = fd != -EINVAL;
    file_close(&fd);
    return known;
}

void meter_open_process(struct meter *meter, const event_group *group, int proc_fd, int pid,
                        bool family)
{
    *meter = (struct meter){group, PROCESS, .of_family = family};
    int error = 0;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        close_probes(meter);
        error = open_threads(meter, proc_fd, pid);
        if (error == EACCES && !meter->user_only && means_something_in_user_mode(group))
            meter->user_only = true;
        else if (error == EINVAL && !meter->with_children && !family && !can_leave_children_out())
            meter->with_children = true;
        else if (error != THREADS_RACE)
            break;
    }
    /* A PMU that cannot tell the modes apart: permission is still what is lacking. */
    finish_opening(meter, error == EINVAL && meter->user_only ? EACCES : error, ESRCH);
}

static void read_probe(struct probe *probe, size_t members)
{
    struct tally now = {0};
    ssize_t length = -1;
    /* ECHILD lasts while a thread that inherited the group is taking it apart. */
    for (int attempt = 0; attempt < ATTEMPTS && length < 0; attempt++)
        length = read(probe->fds[0], &now, sizeof now);
    bool valid = length > 0 && now.events == members;
    probe->has_risen = valid && probe->has_total;
    probe->has_total = valid;
    probe->risen.enabled_ns = rise(probe->total.enabled_ns, now.enabled_ns);
    probe->risen.running_ns = rise(probe->total.running_ns, now.running_ns);
    for (size_t i = 0; i < members; i++)
        probe->risen.counts[i] = rise(probe->total.counts[i], now.counts[i]);
    probe->total = now;
}

void meter_rest(struct meter *meter)
{
    vector_each(probe, &meter->probes)
        ioctl(probe->fds[0], PERF_EVENT_IOC_DISABLE, 0);
    meter->rested_ns = monotonic_ns();
}

void meter_read(struct meter *meter)
{
    if (!meter->probes.count)
        return;
    vector_each(probe, &meter->probes) {
        read_probe(probe, meter->group->count);
        if (meter->rested_ns)
            ioctl(probe->fds[0], PERF_EVENT_IOC_ENABLE, 0);
    }
    int64_t now = monotonic_ns();
    meter->span_ns = now - meter->read_ns;
    meter->rest = meter->rested_ns ? (double)(now - meter->rested_ns) / (double)meter->span_ns : 0;
    meter->rested_ns = 0;
    meter->read_ns = now;
    meter->whole = !meter->joined_late;
    meter->joined_late = false;
}

/*
 * Takes one probe; or all of a thread's, which has one on each core type. Those are all enabled
 * while it runs, and each is running only while the thread is on its type.
 */
static struct tally take_site(const struct meter *meter, size_t *at, bool *valid)
{
    struct tally site = {0};
    int place = meter->probes.items[*at].place;
    do {
        const struct probe *probe = &meter->probes.items[(*at)++];
        *valid &= probe->has_risen;
        site.enabled_ns = MAX(site.enabled_ns, probe->risen.enabled_ns);
        site.running_ns += probe->risen.running_ns;
        for (size_t i = 0; i < meter->group->count; i++)
            site.counts[i] += probe->risen.counts[i];
    } while (meter->reach == PROCESS && *at < meter->probes.count &&
             meter->probes.items[*at].place == place);
    site.running_ns = MIN(site.running_ns, site.enabled_ns);
    return site;
}

struct reading meter_sum(const struct meter *meter, struct part part)
{
    struct reading sum = {.known = meter->span_ns >= SHORTEST_SPAN && !meter->doubted};
    if (!meter->probes.count)
        return (struct reading){0};
    /* Time on another core type cannot be told from time off the PMU, and must not be made up. */
    bool scales = !(meter->reach == PROCESS && meter->group->items->on_some_cores);
    double running_ns = 0, covered_ns = 0;
    size_t at =
        part.kind == ON_CPU ? vector_lower_bound(&meter->probes, &part.id, compare_ints) : 0;
    while (at < meter->probes.count &&
           (part.kind != ON_CPU || meter->probes.items[at].place == part.id)) {
        if (part.kind == ON_SOCKET && meter->probes.items[at].socket != part.id) {
            at++;
            continue;
        }
        struct tally site = take_site(meter, &at, &sum.known);
        sum.probes++;
        sum.enabled_ns += (double)site.enabled_ns;
        sum.known &= site.running_ns || meter->reach != MACHINE;
        if (!site.running_ns)
            continue;
        running_ns += (double)site.running_ns;
        covered_ns += (double)site.enabled_ns;
        for (size_t i = 0; i < meter->group->count; i++)
            sum.counts[i] += (double)site.counts[i] *
                             (scales ? (double)site.enabled_ns / (double)site.running_ns : 1);
    }
    sum.known &= sum.probes && (running_ns > 0 || (sum.enabled_ns == 0 && meter->rest == 0));
    sum.enabled_ns /= 1 - meter->rest;
    sum.running_share = sum.enabled_ns > 0 ? running_ns / sum.enabled_ns : 1;
    sum.seconds = meter->reach == MACHINE && sum.probes ? sum.enabled_ns / (double)sum.probes / 1e9
                                                        : to_seconds(meter->span_ns);

    /* A thread that ran too briefly to get a turn is taken to be like the others. */
    double stretch = scales && covered_ns > 0 ? sum.enabled_ns / covered_ns : 1;
    for (size_t i = 0; i < meter->group->count; i++)
        sum.counts[i] *=
            stretch * (meter->group->items[i].scale != 0 ? meter->group->items[i].scale : 1);
    return sum;
}
