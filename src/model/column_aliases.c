#include "model/column_aliases.h"

#include <ctype.h>

enum {
    PROCESSES = 1 << 0,
    THREADS = 1 << 1,
    DETAILS = 1 << 2,
    CGROUPS = 1 << 3,
    TASKS = PROCESSES | THREADS,
};

/*
 * From `top -O`, and from the names and titles in htop's linux/LinuxProcess.c. A name that is
 * already a name or header in hwtop is not listed, nor is one whose figure means something else.
 * htop's title CPU is the last processor, but people who type it mean the load.
 */
static const struct {
    unsigned tables;
    const char *column;
    const char *aliases[6];
} columns[] = {
    {TASKS, "pid", {"TGID"}},
    {TASKS, "uid", {"ST_UID"}},
    {TASKS, "container", {"LXC"}},
    {TASKS, "container_pid", {"VPID"}},
    {TASKS, "priority", {"PR"}},
    {TASKS, "threads", {"nTH", "NLWP"}},
    {TASKS | CGROUPS, "cpu_percent", {"CPU", "%CPU", "PERCENT_CPU", "PCPU"}},
    {TASKS, "cpu_wait_percent", {"PERCENT_CPU_DELAY", "CPUD%"}},
    {TASKS, "last_cpu", {"P", "PROCESSOR", "PSR"}},
    {TASKS, "memory_percent", {"MEM", "MEMORY", "%MEM", "PERCENT_MEM", "PMEM"}},
    {CGROUPS, "memory_bytes", {"MEMORY"}},
    {TASKS, "rss_bytes", {"RES", "M_RESIDENT"}},
    {TASKS, "shared_bytes", {"M_SHARE"}},
    {TASKS, "virtual_bytes", {"M_VIRT", "M_SIZE", "VSZ"}},
    {TASKS, "swap_bytes", {"M_SWAP"}},
    {TASKS, "minor_faults_per_second", {"vMn"}},
    {TASKS, "major_faults_per_second", {"vMj"}},
    {TASKS, "read_bytes_per_second", {"IO_READ_RATE", "DISK READ"}},
    {TASKS, "write_bytes_per_second", {"IO_WRITE_RATE", "DISK WRITE"}},
    {TASKS, "accelerator_busy_percent", {"GPU_PERCENT"}},
    {TASKS, "cpu_time_seconds", {"TIME+"}},
    {TASKS, "age_seconds", {"ELAPSED", "ETIME"}},
    {TASKS, "name", {"COMM"}},
    {TASKS, "cgroup", {"CGROUPS", "CGNAME", "CCGROUP"}},
    {TASKS, "command", {"CMD", "ARGS"}},
    {DETAILS, "pss_bytes", {"M_PSS"}},
    {DETAILS, "private_bytes", {"USS"}},
    {DETAILS, "oom_score", {"OOMs"}},
    {DETAILS, "executable", {"EXE"}},
    {DETAILS, "working_directory", {"CWD"}},
};

static int folded(char c)
{
    return c == '-' || c == ' ' ? '_' : tolower((unsigned char)c);
}

bool column_names_match(const char *a, const char *b)
{
    for (; *a && folded(*a) == folded(*b); a++)
        b++;
    return !*a && !*b;
}

const char *column_of_alias(const char *table, const char *typed)
{
    unsigned bit = equals(table, "processes")         ? PROCESSES
                   : equals(table, "threads")         ? THREADS
                   : equals(table, "process_details") ? DETAILS
                   : equals(table, "cgroups")         ? CGROUPS
                                                      : 0;
    array_each(entry, columns)
        for (const char *const *alias = entry->aliases; entry->tables & bit && *alias; alias++)
            if (column_names_match(*alias, typed))
                return entry->column;
    return NULL;
}
