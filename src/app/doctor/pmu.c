/* The diagnosis of hardware counters. */
#include "app/doctor/doctor.h"
#include "backends/pmu/events/devices.h"

/* Up to level 2, kernel.perf_event_paranoid still lets a user count their own processes. */
static bool can_count_own_processes(const struct checks *checks,
                                    const struct missing_reason *reason)
{
    return reason->code == REASON_DISABLED &&
           read_paranoid_level(checks->root) <= PARANOID_OWN_USER_MODE;
}

void check_pmu(struct checks *checks)
{
    const struct missing_reason *reason = reason_for(checks, "system", "ipc");
    if (system_value(checks->snapshot, "cycles_per_second").known || !reason)
        diagnose(checks, "PMU", WORKS, NULL, "cycles and instructions are counted");
    else if (can_count_own_processes(checks, reason))
        diagnose(checks, "PMU", PARTLY, text_or(reason->fix, NULL),
                 "only your own processes can be counted; counting more %s",
                 reason->sentence->bytes);
    else
        diagnose_reason(checks, "PMU", FAILS, reason);
}
