/* What is missing only because the kernel is old. A recent kernel gets none of these lines. */
#include "app/doctor/doctor.h"
#include "backends/common/perf.h"
#include "backends/process/control.h"
#include "backends/trace/tracing.h"

static const struct {
    const char *source, *table, *column;
} figures[] = {
    {"available memory", "system", "memory_available_bytes"},
    {"OOM kills", "system", "oom_kills"},
    {"discards", "disks", "discard_bytes_per_second"},
    {"pids in containers", "processes", "container_pid"},
    {"threads by cgroup", "cgroups", "tasks"},
    {"PCIe links", "accelerators", "pcie_generation"},
};

void check_kernel(struct checks *checks)
{
    const struct sysroot *root = checks->root;
    struct reason reason;
    array_each(figure, figures) {
        const struct missing_reason *missing = reason_for(checks, figure->table, figure->column);
        if (missing && missing->code == REASON_OLD_KERNEL)
            diagnose_reason(checks, figure->source, FAILS, missing);
    }
    if (!root->own_pids)
        return;
    if (explain_no_process_counters(&root->kernel, &reason))
        diagnose(checks, "counters by process", FAILS, NULL, "%s", reason.sentence);
    if (!profile_is_possible(root, &reason) && reason.code == REASON_OLD_KERNEL)
        diagnose(checks, "profile", FAILS, NULL, "%s", reason.sentence);
    if (!can_signal_by_pidfd(root))
        diagnose(checks, "signals", PARTLY, NULL,
                 "a signal can reach a new process that takes the pid at that very moment; "
                 "preventing this needs Linux 5.1 or later, and a seccomp filter that allows "
                 "pidfd_send_signal");
}
