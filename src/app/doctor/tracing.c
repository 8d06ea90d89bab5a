/* The diagnosis of BPF tracing. */
#include "backends/trace/tracing.h"
#include "app/doctor/doctor.h"

void check_tracing(struct checks *checks)
{
    const char *advice, *obstacle = tracing_obstacle(checks->root, &advice);
    if (obstacle)
        diagnose(checks, "BPF", FAILS, NULL, "%s; %s", obstacle, advice);
    else
        diagnose(checks, "BPF", WORKS, NULL, "system calls, files and waits can be traced");
}
