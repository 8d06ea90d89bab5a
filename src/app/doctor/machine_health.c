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

void check_machine_health(struct checks *checks)
{
    check_kernel_log(checks);
}
