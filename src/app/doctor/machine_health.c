/* The sources that show faults of the machine itself. */
#include "app/doctor/doctor.h"

static void check_kernel_log(struct checks *checks)
{
    const struct missing_reason *reason = reason_for(checks, "kernel_log", "problem");
    if (reason)
        diagnose_reason(checks, "kernel log", reason->code == REASON_SYSROOT ? ABSENT : FAILS,
                        reason);
    else
        diagnose(checks, "kernel log", WORKS, NULL,
                 "Xids, hung tasks, and errors of disks, links and memory");
}

static void check_counters(struct checks *checks, const char *source, const char *table,
                           const char *gives)
{
    const struct table *reading = snapshot_table(checks->snapshot, table);
    const struct missing_reason *reason = reading ? table_reason(reading, WHOLE_TABLE) : NULL;
    if (reason)
        diagnose_reason(checks, source, reason->code == REASON_UNSUPPORTED ? ABSENT : FAILS,
                        reason);
    else
        diagnose(checks, source, WORKS, NULL, "%s", gives);
}

void check_machine_health(struct checks *checks)
{
    check_kernel_log(checks);
    check_counters(checks, "PCIe errors", "pcie_errors",
                   "those that the firmware passes on to the kernel");
    check_counters(checks, "memory errors", "memory_errors", "for each controller, from EDAC");
    check_counters(checks, "CPU heat", "cpu_heat", "throttling of each package");
}
