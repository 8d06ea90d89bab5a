/* The checks of the process list, of the counters of each process, and of PSI. */
#include "app/doctor/doctor.h"
#include "backends/backend.h"

/* Under --sysroot, proc/ can be the host's although hwtop runs in a container. */
static bool sees_only_own_namespace(const struct checks *checks, const struct table *processes)
{
    if (!checks->root->real_procfs || sysroot_has_host_pids(checks->root))
        return false;
    vector_each(process, &processes->rows)
        if (value_or(value_of(checks, "processes", *process, "kernel_thread"), 0) > 0)
            return false;
    return true;
}

static void check_visibility(struct checks *checks)
{
    static const char source[] = "other users' processes";
    const struct table *processes = snapshot_table(checks->snapshot, "processes");
    const struct missing_reason *reason = table_reason(processes, WHOLE_TABLE);
    if (reason && (reason->code == REASON_HIDDEN || !table_size(processes)))
        diagnose_reason(checks, source, FAILS, reason);
    else if (!table_size(processes))
        diagnose(checks, source, FAILS, NULL, "proc/ lists no processes");
    else if (sees_only_own_namespace(checks, processes))
        diagnose(checks, source, PARTLY, checks->root->live ? FIX_SHARE_THE_HOST : NULL,
                 "only the %zu processes in this pid namespace are visible", table_size(processes));
    else
        diagnose(checks, source, WORKS, NULL, "all %zu processes are visible",
                 table_size(processes));
}

/* Each reader gives the same figures, so none is a fault. */
static void check_reader(struct checks *checks)
{
    const struct row *system = table_find_id(snapshot_table(checks->snapshot, "system"), 0);
    diagnose(checks, "process reader", WORKS, NULL, "%s",
             text_of(checks, "system", system, "process_reader"));
}

static void check_exits(struct checks *checks)
{
    static const char source[] = "exit records";
    const struct missing_reason *reason = reason_for(checks, "processes", "exit_status");
    if (reason && reason->column != WHOLE_TABLE)
        diagnose_reason(checks, source, reason->code == REASON_OLD_KERNEL ? PARTLY : FAILS, reason);
    else
        diagnose(checks, source, WORKS, NULL, "short-lived processes, crashes and kills");
}

static void check_delay_accounting(struct checks *checks)
{
    static const char source[] = "delay accounting";
    int64_t on;
    if (file_read_integer(checks->root->proc, "sys/kernel/task_delayacct", &on) < 0)
        diagnose(checks, source, ABSENT, NULL, "this kernel has no kernel.task_delayacct setting");
    else if (on)
        diagnose(checks, source, WORKS, NULL, "kernel.task_delayacct is 1");
    else
        diagnose(checks, source, FAILS, "sudo sysctl kernel.task_delayacct=1",
                 "kernel.task_delayacct is 0; hwtop does not need it, because it reads waits from "
                 "schedstat and PSI");
}

void check_processes(struct checks *checks)
{
    check_visibility(checks);
    check_reader(checks);
    check_column(checks, "I/O counters", "processes", "read_bytes_per_second",
                 "every process's reads and writes");
    check_column(checks, "CPU waits", "processes", "cpu_wait_percent",
                 "every process's wait for a CPU");
    check_column(checks, "TCP by process", "processes", "receive_bytes_per_second",
                 "every process's connections");
    check_exits(checks);
    check_delay_accounting(checks);
    check_column(checks, "PSI", "system", "cpu_pressure_percent",
                 "pressure on CPUs, memory and I/O");
}
