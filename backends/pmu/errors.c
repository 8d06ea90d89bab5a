/* The reasons why a count is unknown, each with its fix. */
#include <errno.h>
#include <unistd.h>

#include "backends/common/perf.h"
#include "backends/pmu/internal.h"
#include "util/old_linux.h"

#define JUST_BEGUN "counting has only just begun"

bool has_core_pmu(const struct pmu_state *state)
{
    return state->devices.core_types > 0;
}

void explain_no_pmu(const struct pmu_state *state, struct reason *reason)
{
    if (state->devices.fd < 0) {
        reason_set(reason, state->root->real_procfs ? REASON_UNSUPPORTED : REASON_SYSROOT,
                   "no perf events: /" PMU_FOLDER " is missing");
        return;
    }
    reason_set(reason, REASON_UNSUPPORTED,
               "no PMU, as in most virtual machines; turn on the hypervisor's virtual PMU, or use "
               "bare metal");
    reason_set_fix(reason, "virt-xml GUEST --edit --cpu host-passthrough --features pmu.state=on  "
                           "# on the host");
}

/* Debian's and Ubuntu's kernels add levels above 2, at which CAP_PERFMON is not enough. */
static bool needs_sys_admin(const struct pmu_state *state)
{
    return state->paranoid_level > PARANOID_OWN_USER_MODE;
}

static const char *needed_capability(const struct pmu_state *state)
{
    return needs_sys_admin(state) ? "SYS_ADMIN" : state->capability;
}

/* A container cannot change a sysctl of the kernel, so the fix then says where to run it. */
static void set_paranoid_fix(const struct pmu_state *state, int level, struct reason *reason)
{
    reason_set_fix(reason, "sudo sysctl kernel.perf_event_paranoid=%d%s", level,
                   state->in_container ? "  # on the host" : "");
}

void explain_user_mode_only(const struct pmu_state *state, struct reason *reason)
{
    reason_set(reason, REASON_DISABLED,
               "the clock speed needs the cycles of kernel mode, and only user mode is counted");
    set_paranoid_fix(state, PARANOID_OWN_PROCESSES, reason);
}

/* The highest kernel.perf_event_paranoid at which a user with no capability can open the group. */
static int highest_paranoid_level(const struct counter_group *counters)
{
    if (counters->kind != TARGET_PROCESS)
        return PARANOID_EVERYTHING;
    return is_countable_in_user_mode(counters->events) ? PARANOID_OWN_USER_MODE
                                                       : PARANOID_OWN_PROCESSES;
}

static void explain_paranoid_level(const struct pmu_state *state, int level, struct reason *reason)
{
    /* At level 2, CAP_PERFMON allows everything, so there is no need to go lower. */
    if (needs_sys_admin(state) && state->has_perfmon)
        level = PARANOID_OWN_USER_MODE;
    reason_set(reason, REASON_DISABLED,
               "needs %sCAP_%s or sysctl kernel.perf_event_paranoid=%d (it is %d)",
               geteuid() == 0 ? "" : "root, ", needed_capability(state), level,
               (int)state->paranoid_level);
    set_paranoid_fix(state, level, reason);
}

/* Docker's and Podman's seccomp profiles allow the call to a container that has the capability. */
static void explain_forbidden_call(const struct pmu_state *state, struct reason *reason)
{
    reason_set(reason, REASON_DENIED,
               "a security policy forbids perf_event_open; in a container, add CAP_%s and allow "
               "that call in the seccomp profile",
               needed_capability(state));
    if (state->in_container)
        reason_set_fix(reason, "docker run --cap-add=%s ...", needed_capability(state));
}

/* The kernel's own permission checks give EACCES. A seccomp filter gives EPERM. */
static void explain_denial(const struct pmu_state *state, const struct counter_group *counters,
                           struct reason *reason)
{
    int level = highest_paranoid_level(counters);
    if (counters->error == -EACCES && state->paranoid_level > level)
        explain_paranoid_level(state, level, reason);
    else if (counters->error == -EACCES && counters->kind == TARGET_PROCESS && geteuid() != 0)
        *reason = *process_denied_reason();
    else
        explain_forbidden_call(state, reason);
}

static bool explain_too_new(const struct kernel_release *kernel,
                            const struct counter_group *counters, struct reason *reason)
{
    if (counters->error == -EINVAL && counters->kind == TARGET_PROCESS)
        return explain_no_process_counters(kernel, reason);
    vector_each(event, counters->events) {
        const struct encoding *encoding = event->encodings.items;
        if (counters->error == -ENOENT && encoding->type == PERF_TYPE_SOFTWARE &&
            encoding->config[0] == PERF_COUNT_SW_CGROUP_SWITCHES)
            return explain_old_kernel(kernel, LINUX(5, 13), "the event cgroup-switches", reason);
    }
    return false;
}

/* Only a preset can be empty. */
static void explain_empty_group(const struct pmu_state *state, const event_group *group,
                                struct reason *reason)
{
    explain_empty_preset(&state->devices, &state->processor, (int)(group - state->preset_events),
                         reason);
}

/* The kernel reads a performance core's top-down metrics only in a group that `slots` leads. */
static bool explain_missing_slots(const struct pmu_state *state,
                                  const struct counter_group *counters, struct reason *reason)
{
    if (counters->error != -EINVAL || is_slots(counters->events->items))
        return false;
    vector_each(event, counters->events) {
        if (!is_top_down_metric(event))
            continue;
        reason_set(reason, REASON_UNSUPPORTED,
                   "the event slots must lead the group of a top-down event, as in %s",
                   state->devices.core_types > 1 ? "{cpu_core/slots/,cpu_core/topdown-fe-bound/}"
                                                 : "{slots,topdown-fe-bound}");
        return true;
    }
    return false;
}

static void explain_unsupported(const struct counter_group *counters, struct reason *reason)
{
    const event_group *events = counters->events;
    bool on_core_pmu = needs_core_pmu(events->items);
    if (counters->error == -ENOENT && counters->kind == TARGET_CGROUP && !on_core_pmu)
        reason_set(reason, REASON_DISABLED,
                   "the cgroup has no perf_event controller; enable any controller in its parent");
    else if (counters->error == -EINVAL && !on_core_pmu)
        reason_set(reason, REASON_UNSUPPORTED,
                   "the kernel refuses the event on this CPU, or with these terms or modifiers");
    else if (counters->error == -EINVAL && events->count > 1)
        reason_set(reason, REASON_UNSUPPORTED,
                   "this CPU lacks one of the events, or has too few counters for them together");
    else
        reason_set(reason, REASON_UNSUPPORTED, "this CPU does not have the event");
}

/* hwtop raises its own soft limit. The hard limit is what remains, and only root can raise it. */
static void set_descriptor_fix(struct reason *reason)
{
    reason_set_fix(reason, "%sprlimit --nofile=65536 %s", geteuid() == 0 ? "" : "sudo ",
                   program_invocation_name);
}

static void explain_errno(const struct pmu_state *state, const struct counter_group *counters,
                          struct reason *reason)
{
    switch (-counters->error) {
    case EACCES:
    case EPERM:
        explain_denial(state, counters, reason);
        break;
    case ENOENT:
    case EINVAL:
    case EOPNOTSUPP:
        if (!counters->events->count)
            explain_empty_group(state, counters->events, reason);
        else if (!explain_too_new(&state->root->kernel, counters, reason) &&
                 !explain_missing_slots(state, counters, reason))
            explain_unsupported(counters, reason);
        break;
    case EMFILE:
        reason_set(reason, REASON_LIMIT, "hwtop is out of file descriptors; raise ulimit -n");
        set_descriptor_fix(reason);
        break;
    case ENFILE:
        reason_set(reason, REASON_LIMIT,
                   "the system is out of file descriptors; raise sysctl fs.file-max");
        break;
    case EBUSY:
        reason_set(reason, REASON_LIMIT, "another program has exclusive use of the PMU");
        break;
    case EAGAIN:
        reason_set(reason, REASON_PENDING,
                   "the process starts threads too quickly to count them all; trying again");
        break;
    case ESRCH:
        reason_set(reason, REASON_UNREADABLE, "the process has ended");
        break;
    default:
        reason_set(reason, REASON_UNREADABLE, "perf_event_open failed: %s",
                   strerror(-counters->error));
    }
}

static void explain_over_budget(const struct pmu_state *state, struct reason *reason)
{
    bool can_grow = state->budget < MAX_DESCRIPTORS;
    reason_set(reason, REASON_LIMIT,
               "over the budget of descriptors (%zu); name fewer events, processes or cgroups%s",
               state->budget, can_grow ? ", or raise ulimit -n" : "");
    if (can_grow)
        set_descriptor_fix(reason);
}

static void explain_missed_activity(const struct counter_group *counters, struct reason *reason)
{
    reason_set(reason, REASON_UNREADABLE, "%s",
               counters->kind == TARGET_CGROUP
                   ? "the cgroup's processes ran, but in the perf_event hierarchy they are not all "
                     "in this cgroup"
                   : "the kernel stopped counting, as it does after a set-uid exec or when a CPU "
                     "goes offline");
}

static void explain_open_group(const struct counter_group *counters, struct reason *reason)
{
    struct group_sum sum = counter_group_sum(counters, (struct cpu_subset){SUBSET_ALL});
    if (counters->instances.count && sum.running_share < 1)
        reason_set(reason, REASON_LIMIT,
                   "not counted: other events held the PMU for the whole interval");
    else
        reason_set(reason, REASON_PENDING, JUST_BEGUN);
}

static bool failed_for_lack_of_pmu(const struct pmu_state *state,
                                   const struct counter_group *counters)
{
    if (state->devices.fd < 0)
        return true;
    vector_each(event, counters->events)
        if (needs_core_pmu(event) && counters->failure != FAILURE_NONE && !has_core_pmu(state))
            return true;
    return false;
}

void explain_missing_count(const struct pmu_state *state, const struct counter_group *counters,
                           struct reason *reason)
{
    if (!counters->events) {
        reason_set(reason, REASON_PENDING, JUST_BEGUN);
        return;
    }
    if (failed_for_lack_of_pmu(state, counters)) {
        explain_no_pmu(state, reason);
        return;
    }
    switch (counters->missed_activity ? FAILURE_MISSED_ACTIVITY : counters->failure) {
    case FAILURE_NONE:
        explain_open_group(counters, reason);
        break;
    case FAILURE_ERRNO:
        explain_errno(state, counters, reason);
        break;
    case FAILURE_OVER_BUDGET:
        explain_over_budget(state, reason);
        break;
    case FAILURE_OVER_BUSIEST_BUDGET:
        reason_set(reason, REASON_LIMIT,
                   "the busiest processes and cgroups have used up their budget of descriptors; "
                   "open or name this one to count it");
        break;
    case FAILURE_NO_SUCH_CGROUP:
        reason_set(reason, REASON_UNSUPPORTED,
                   "the cgroup is not in the hierarchy that has the perf_event controller");
        break;
    case FAILURE_FOREIGN_PIDS:
        reason_set(reason, state->root->real_procfs ? REASON_NAMESPACE : REASON_SYSROOT,
                   "the processes are not in hwtop's own pid namespace");
        break;
    case FAILURE_CPUS_CHANGED:
        reason_set(reason, REASON_PENDING, "a CPU went online or offline in this interval");
        break;
    case FAILURE_MISSED_ACTIVITY:
        explain_missed_activity(counters, reason);
        break;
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
