/* The diagnosis of BPF tracing. */
#include "backends/trace/tracing.h"
#include "app/doctor/doctor.h"

void check_tracing(struct checks *checks)
{
    struct reason reason;
    if (!bpf_is_possible(checks->root, &reason))
        diagnose(checks, "BPF", FAILS, reason.fix, "%s", reason.sentence);
    else
        diagnose(checks, "BPF", WORKS, NULL, "system calls, files and waits can be traced");
}
