/* Why a counter is unknown, and what would fix it. */
#include <errno.h>
#include <unistd.h>

#include "backends/pmu/internal.h"

#define JUST_BEGUN "counting has only just begun"
#define NO_PERF "no perf events: /" PMU_FOLDER " is missing"
#define NO_PMU \
    "no PMU, as in most virtual machines; turn on the hypervisor's virtual PMU, or use bare metal"

const char *lack_of_pmu(const struct pmu_state *state)
{
    return state->devices.fd < 0 ? NO_PERF : state->devices.core_types ? NULL : NO_PMU;
}

static const char *explain_denial(const struct pmu_state *state,
                                  const struct counter_group *counters, char out[REASON_SIZE])
{
    bool in_kernel = false;
    vector_each(event, counters->events)
        in_kernel |= happens_in_kernel(event) || event->excluded & NO_USER;
    int allowed = counters->kind != TARGET_PROCESS ? 0 : in_kernel ? 1 : 2;
    if (counters->error == EPERM || (geteuid() == 0 && state->paranoid_level <= allowed))
        return "perf_event_open is forbidden; in a container, add CAP_PERFMON and allow that call";
    if (state->paranoid_level <= allowed)
        return counters->kind == TARGET_PROCESS ? NEEDS_ROOT
                                                : "a security policy forbids perf_event_open";
    /* Debian's and Ubuntu's kernels add levels above 2, at which CAP_PERFMON is not enough. */
    bool strictest = state->paranoid_level > 2;
    return format_into(out, REASON_SIZE,
                       "needs %s%s or sysctl kernel.perf_event_paranoid=%d (it is %d)",
                       geteuid() == 0 ? "" : "root, ", strictest ? "CAP_SYS_ADMIN" : "CAP_PERFMON",
                       strictest && state->has_perfmon ? 2 : allowed, (int)state->paranoid_level);
}

static const char *explain_absence(const struct pmu_state *state,
                                   const struct counter_group *counters)
{
    if (counters->kind == TARGET_CGROUP && counters->error == ENOENT && counters->events->count &&
        !needs_core_pmu(counters->events->items))
        return "the cgroup has no perf_event controller; enable any controller above it";
    if (counters->events->count > 1 && counters->error == EINVAL &&
        needs_core_pmu(counters->events->items))
        return "this CPU lacks one of the events, or has too few counters for them together";
    if (counters->events->count && counters->error == EINVAL &&
        !needs_core_pmu(counters->events->items))
        return "the kernel refuses the event on this CPU, or with these terms or modifiers";
    return counters->events->count ? "this CPU does not have the event"
                                   : "the kernel offers no counter for it on this machine";
}

const char *explain_missing_count(const struct pmu_state *state,
                                  const struct counter_group *counters, char out[REASON_SIZE])
{
    if (!counters->events)
        return JUST_BEGUN;
    bool of_cores = false;
    vector_each(event, counters->events)
        of_cores |= needs_core_pmu(event);
    if (state->devices.fd < 0 || (of_cores && counters->error && lack_of_pmu(state)))
        return lack_of_pmu(state);
    switch (counters->missed_activity ? NOT_FOLLOWED : counters->error) {
    case 0:
        return counter_group_sum(counters, (struct cpu_subset){SUBSET_ALL}).running_share < 1 &&
                       counters->instances.count
                   ? "not counted: other events held the PMU for the whole interval"
                   : JUST_BEGUN;
    case EACCES:
    case EPERM:
        return explain_denial(state, counters, out);
    case ENOENT:
    case EINVAL:
    case EOPNOTSUPP:
        return explain_absence(state, counters);
    case EMFILE:
    case ENFILE:
        return "out of file descriptors; raise ulimit -n";
    case EBUSY:
        return "another program has the PMU to itself";
    case ESRCH:
        return "the process has ended";
    case OVER_BUDGET:
        return format_into(out, REASON_SIZE, "over the budget of descriptors (%zu); name fewer%s",
                           state->budget,
                           state->budget < MAX_DESCRIPTORS ? ", or raise ulimit -n" : "");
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
        return counters->kind == TARGET_CGROUP
                   ? "its processes ran, but not all in this cgroup of the perf_event hierarchy"
                   : "the kernel stopped counting, as after a set-uid exec or a CPU going offline";
    default:
        return format_into(out, REASON_SIZE, "perf_event_open failed: %s",
                           strerror(counters->error));
    }
}

const char *counter_group_caveat(const struct counter_group *counters)
{
    if (counters->user_only && !(counters->events->count == 1 && is_clock(counters->events->items)))
        return counters->with_children ? "user mode only, with new children" : "user mode only";
    if (counters->with_children)
        return "with new children";
    return counters->instances.count && counters->events->items->on_some_cores
               ? "on one core type only"
               : NULL;
}
