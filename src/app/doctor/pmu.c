/* The diagnosis of hardware counters. */
#include "app/doctor/doctor.h"

void check_pmu(struct checks *checks)
{
    const char *reason = field_missing_sentence(
        checks->snapshot, schema_field(checks->snapshot->schema, "system", "ipc"));
    if (system_value(checks->snapshot, "cycles_per_second").known || !reason)
        diagnose(checks, "PMU", WORKS, NULL, "cycles and instructions are counted");
    else if (strstr(reason, "perf_event_paranoid"))
        diagnose(checks, "PMU", PARTLY, NULL, "counting more than your own processes %s", reason);
    else
        diagnose(checks, "PMU", FAILS, NULL, "%s", reason);
}
