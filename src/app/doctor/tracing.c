/* The diagnoses of BPF tracing, and of reading the memory of processes. */
#include "backends/trace/tracing.h"
#include "app/doctor/doctor.h"
#include "backends/common/process_memory.h"
#include "backends/trace/threads/stack_reader.h"

static void check_process_memory(struct checks *checks)
{
    static const char source[] = "process memory";
    struct reason reason;
    if (!stacks_are_possible(checks->root, &reason))
        diagnose(checks, source, FAILS, reason.fix, "%s", reason.sentence);
    else if (process_memory_is_restricted(checks->root->proc, &reason))
        diagnose(checks, source, PARTLY, reason.fix, "%s", reason.sentence);
    else
        diagnose(checks, source, WORKS, NULL, "stacks, ranks and where a job's time goes");
}

void check_tracing(struct checks *checks)
{
    struct reason reason;
    if (!bpf_is_possible(checks->root, &reason))
        diagnose(checks, "BPF", FAILS, reason.fix, "%s", reason.sentence);
    else
        diagnose(checks, "BPF", WORKS, NULL, "system calls, files and waits can be traced");
    check_process_memory(checks);
}
