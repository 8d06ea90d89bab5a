/* Why a counter is unknown, and what would fix it. */
#include <errno.h>
#include <unistd.h>

#include "backends/pmu/internal.h"

#define JUST_BEGUN "counting has only just begun"
#define NO_PERF "no perf events: /" PMU_FOLDER " is missing"
#define NO_PMU \
    "no PMU, as in most virtual machines; turn on the hypervisor's virtual PMU, or use bare metal"

const char *lack_of_pmu(const struct counting *counting)
{
    return counting->devices.fd < 0 ? NO_PERF : counting->devices.core_types ? NULL : NO_PMU;
}

static const char *explain_denial(const struct counting *counting, const struct meter *meter,
                                  char out[REASON_SIZE])
{
    bool in_kernel = false;
    vector_each(event, meter->group)
        in_kernel |= happens_in_kernel(event) || event->excluded & NO_USER;
    int allowed = meter->reach != PROCESS ? 0 : in_kernel ? 1 : 2;
    if (meter->error == EPERM || (geteuid() == 0 && counting->paranoia <= allowed))
        return "perf_event_open is forbidden; in a container, add CAP_PERFMON and allow that call";
    if (counting->paranoia <= allowed)
        return meter->reach == PROCESS ? NEEDS_ROOT : "a security policy forbids perf_event_open";
    /* Debian's and Ubuntu's kernels add levels above 2, at which CAP_PERFMON is not enough. */
    bool strictest = counting->paranoia > 2;
    return format_into(out, REASON_SIZE,
                       "needs %s%s or sysctl kernel.perf_event_paranoid=%d (it is %d)",
                       geteuid() == 0 ? "" : "root, ", strictest ? "CAP_SYS_ADMIN" : "CAP_PERFMON",
                       strictest && counting->has_perfmon ? 2 : allowed, (int)counting->paranoia);
}

static const char *explain_absence(const struct counting *counting, const struct meter *meter)
{
    if (meter->reach == CGROUP && meter->error == ENOENT && meter->group->count &&
        !needs_core_pmu(meter->group->items))
        return "the cgroup has no perf_event controller; enable any controller above it";
    if (meter->group->count > 1 && meter->error == EINVAL && needs_core_pmu(meter->group->items))
        return "this CPU lacks one of the events, or has too few counters for them together";
    if (meter->group->count && meter->error == EINVAL && !needs_core_pmu(meter->group->items))
        return "the kernel refuses the event on this CPU, or with these terms or modifiers";
    return meter->group->count ? "this CPU does not have the event"
                               : "the kernel offers no counter for it on this machine";
}

const char *explain_meter(const struct counting *counting, const struct meter *meter,
                          char out[REASON_SIZE])
{
    if (!meter->group)
        return JUST_BEGUN;
    bool of_cores = false;
    vector_each(event, meter->group)
        of_cores |= needs_core_pmu(event);
    if (counting->devices.fd < 0 || (of_cores && meter->error && lack_of_pmu(counting)))
        return lack_of_pmu(counting);
    switch (meter->doubted ? NOT_FOLLOWED : meter->error) {
    case 0:
        return meter_sum(meter, (struct part){EVERYWHERE}).running_share < 1 && meter->probes.count
                   ? "not counted: other events held the PMU for the whole interval"
                   : JUST_BEGUN;
    case EACCES:
    case EPERM:
        return explain_denial(counting, meter, out);
    case ENOENT:
    case EINVAL:
    case EOPNOTSUPP:
        return explain_absence(counting, meter);
    case EMFILE:
    case ENFILE:
        return "out of file descriptors; raise ulimit -n";
    case EBUSY:
        return "another program has the PMU to itself";
    case ESRCH:
        return "the process has ended";
    case OVER_BUDGET:
        return format_into(out, REASON_SIZE, "over the budget of descriptors (%zu); name fewer%s",
                           counting->budget,
                           counting->budget < MOST_DESCRIPTORS ? ", or raise ulimit -n" : "");
    case OVER_BUDGET_OF_THE_BUSY:
        return "the busiest few have used up their budget of descriptors; open or name it to count "
               "it";
    case NO_SUCH_CGROUP:
        return "the cgroup is not in the hierarchy that has the perf_event controller";
    case FOREIGN_PIDS:
        return "the processes are not of hwtop's own pid namespace";
    case THREADS_RACE:
        return "it starts threads too quickly to attach to them all; trying again";
    case CPUS_CHANGED:
        return "a CPU came or went in this interval";
    case NOT_FOLLOWED:
        return meter->reach == CGROUP
                   ? "its processes ran, but not all in this cgroup of the perf_event hierarchy"
                   : "the kernel stopped counting, as after a set-uid exec or a CPU going offline";
    default:
        return format_into(out, REASON_SIZE, "perf_event_open failed: %s", strerror(meter->error));
    }
}

const char *meter_caveat(const struct meter *meter)
{
    if (meter->user_only && !(meter->group->count == 1 && is_clock(meter->group->items)))
        return meter->with_children ? "user mode only, with new children" : "user mode only";
    if (meter->with_children)
        return "with new children";
    return meter->probes.count && meter->group->items->on_some_cores ? "on one core type only"
                                                                     : NULL;
}
