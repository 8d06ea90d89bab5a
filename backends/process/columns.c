#include "backends/process/columns.h"

#include "backends/common/procfs.h"

/*
 * The aliases are top's and htop's names for the same figure. htop's title CPU is the last
 * processor, but people who type it mean the load.
 */
// clang-format off
static const struct column columns[] = {
    [PROCESS_PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID,
        "Process id", "/proc/PID/stat", .flags = COLUMN_SEARCHED, .priority = 20,
        .aliases = "TGID", .reread = REREAD_ONCE},
    [PROCESS_PPID] = {"ppid", "PPID", KIND_GAUGE, UNIT_ID,
        "The parent's process id", "/proc/PID/stat", .reread = REREAD_PERIODIC},
    [PROCESS_USER] = {"user", "USER", KIND_TEXT, UNIT_ID,
        "The effective user, or the uid if it has no name", "the user database",
        .flags = COLUMN_SEARCHED, .priority = 16, .reread = REREAD_WHEN_RUN},
    [PROCESS_UID] = {"uid", "UID", KIND_GAUGE, UNIT_ID,
        "The effective user id", "/proc/PID", .aliases = "ST_UID", .reread = REREAD_WHEN_RUN},
    [PROCESS_NICE] = {"nice", "NI", KIND_GAUGE, UNIT_ID,
        "Nice value, from -20 (most favoured) to 19", "/proc/PID/stat", .priority = 7,
        .reread = REREAD_PERIODIC},
    [PROCESS_PRIORITY] = {"priority", "PRI", KIND_GAUGE, UNIT_ID,
        "Scheduling priority; negative for real-time processes", "/proc/PID/stat",
        .aliases = "PR", .reread = REREAD_PERIODIC},
    [PROCESS_THREADS] = {"threads", "THR", KIND_GAUGE, UNIT_COUNT,
        "Number of threads", "/proc/PID/stat", .aggregate = AGG_SUM, .priority = 6,
        .aliases = "nTH,NLWP", .reread = REREAD_WHEN_RUN},
    [PROCESS_STATE] = {"state", "S", KIND_TEXT, UNIT_ID,
        "Of the main thread: R running, S sleeping, D uninterruptible, T stopped, Z zombie, I idle; "
        "X if it ended in this interval",
        "/proc/PID/stat", .priority = 15, .highlight = HIGHLIGHT_STATE, .reread = REREAD_WHEN_RUN},
    [PROCESS_CPU] = {"cpu_percent", "CPU%", KIND_RATE, UNIT_PERCENT,
        "CPU use of all threads; 100 is one CPU", "the process's CPU clock",
        .scale = 1e-7, .aggregate = AGG_SUM, .priority = 19,
        .ranks_with = {"exited_children_cpu_percent"}, .highlight = HIGHLIGHT_CPU,
        .aliases = "CPU,%CPU,PERCENT_CPU,PCPU", .metric.help = "CPU use of all threads",
        .reread = REREAD_WHEN_RUN},
    [PROCESS_EXITED_CPU] = {"exited_children_cpu_percent", "KIDS%", KIND_RATE, UNIT_PERCENT,
        "CPU use of children that exited in this interval, less what their own rows had shown",
        "/proc/PID/stat", .scale = 1e-7, .aggregate = AGG_SUM, .priority = 14,
        .highlight = HIGHLIGHT_CPU,
        .metric.help =
            "CPU use of children that exited, less what was counted under their own names",
        .reread = REREAD_WHEN_RUN},
    [PROCESS_WAIT] = {"cpu_wait_percent", "WAIT%", KIND_RATE, UNIT_PERCENT,
        "Time that threads were ready but had no CPU, summed; each wait counts when it ends",
        "/proc/PID/task/*/schedstat", .scale = 1e-7, .aggregate = AGG_SUM, .priority = 13,
        .highlight = HIGHLIGHT_CPU_WAIT, .aliases = "PERCENT_CPU_DELAY,CPUD%",
        .reread = REREAD_WHEN_RUN},
    [PROCESS_LAST_CPU] = {"last_cpu", "ON", KIND_GAUGE, UNIT_ID,
        "The CPU that the main thread last ran on", "/proc/PID/stat",
        .aliases = "P,PROCESSOR,PSR", .reread = REREAD_WHEN_RUN},
    [PROCESS_MEMORY_SHARE] = {"memory_percent", "MEM%", KIND_GAUGE, UNIT_PERCENT,
        "Resident memory as a share of the machine's", "/proc/PID/statm",
        .scale = 1e-4, .aggregate = AGG_SUM, .priority = 4,
        .aliases = "MEM,MEMORY,%MEM,PERCENT_MEM,PMEM", .reread = REREAD_PERIODIC},
    [PROCESS_RSS] = {"rss_bytes", "RSS", KIND_GAUGE, UNIT_BYTES,
        "Resident memory; pages shared with others count in full, so sums overstate",
        "/proc/PID/statm", .aggregate = AGG_SUM, .priority = 18, .aliases = "RES,M_RESIDENT",
        .reread = REREAD_WITH_STAT},
    [PROCESS_SHARED] = {"shared_bytes", "SHR", KIND_GAUGE, UNIT_BYTES,
        "The part of that which files or shared memory back", "/proc/PID/statm",
        .aliases = "M_SHARE", .reread = REREAD_WITH_STAT},
    [PROCESS_VIRTUAL] = {"virtual_bytes", "VIRT", KIND_GAUGE, UNIT_BYTES,
        "Address space, used or not", "/proc/PID/stat", .aggregate = AGG_SUM, .priority = 2,
        .highlight = HIGHLIGHT_NEVER, .aliases = "M_VIRT,M_SIZE,VSZ", .reread = REREAD_WHEN_RUN},
    [PROCESS_SWAP] = {"swap_bytes", "SWAP", KIND_GAUGE, UNIT_BYTES,
        "Private memory that is swapped out", "/proc/PID/status",
        .aggregate = AGG_SUM, .priority = 1, .aliases = "M_SWAP", .reread = REREAD_WITH_STAT},
    [PROCESS_MINOR_FAULTS] = {"minor_faults_per_second", "MINFLT/s", KIND_RATE, UNIT_COUNT,
        "Page faults served from memory", "/proc/PID/stat", .aggregate = AGG_SUM,
        .aliases = "vMn", .reread = REREAD_WHEN_RUN},
    [PROCESS_MAJOR_FAULTS] = {"major_faults_per_second", "MAJFLT/s", KIND_RATE, UNIT_COUNT,
        "Page faults that waited for a disk", "/proc/PID/stat",
        .aggregate = AGG_SUM, .priority = 1, .aliases = "vMj", .reread = REREAD_WHEN_RUN},
    [PROCESS_READ] = {"read_bytes_per_second", "READ/s", KIND_RATE, UNIT_BYTES,
        "Bytes fetched from storage; reads served by the cache do not count", "/proc/PID/io",
        .aggregate = AGG_SUM, .priority = 12,
        .ranks_with = {"write_bytes_per_second", "exited_children_read_bytes_per_second",
                       "exited_children_write_bytes_per_second"}, .highlight = HIGHLIGHT_INPUT,
        .aliases = "IO_READ_RATE,DISK READ", .reread = REREAD_WHEN_RUN},
    [PROCESS_WRITE] = {"write_bytes_per_second", "WRITE/s", KIND_RATE, UNIT_BYTES,
        "Bytes bound for storage, counted when written to the cache", "/proc/PID/io",
        .aggregate = AGG_SUM, .priority = 12,
        .ranks_with = {"exited_children_write_bytes_per_second"},
        .aliases = "IO_WRITE_RATE,DISK WRITE", .reread = REREAD_WHEN_RUN},
    [PROCESS_EXITED_READ] = {"exited_children_read_bytes_per_second", "KIDS-R/s", KIND_RATE,
        UNIT_BYTES, "Reads by children that exited in this interval, less what they had shown",
        "/proc/PID/io", .aggregate = AGG_SUM, .highlight = HIGHLIGHT_INPUT,
        .metric.help =
            "Reads by children that exited, less what was counted under their own names",
        .reread = REREAD_WHEN_RUN},
    [PROCESS_EXITED_WRITE] = {"exited_children_write_bytes_per_second", "KIDS-W/s", KIND_RATE,
        UNIT_BYTES, "Writes by children that exited in this interval, less what they had shown",
        "/proc/PID/io", .aggregate = AGG_SUM,
        .metric.help =
            "Writes by children that exited, less what was counted under their own names",
        .reread = REREAD_WHEN_RUN},
    [PROCESS_CPU_TIME] = {"cpu_time_seconds", "TIME", KIND_TOTAL, UNIT_SECONDS,
        "CPU time used since it started", "the process's CPU clock",
        .scale = 1e-9, .aggregate = AGG_SUM, .of = PROCESS_CPU, .priority = 8,
        .aliases = "TIME+"},
    [PROCESS_START] = {"age_seconds", "AGE", KIND_AGE, UNIT_SECONDS,
        "Time since it started", "/proc/PID/stat", .priority = 3, .aliases = "ELAPSED,ETIME",
        .reread = REREAD_ONCE},
    [PROCESS_KERNEL_THREAD] = {"kernel_thread", "KERNEL", KIND_GAUGE, UNIT_FLAG,
        "Whether it is one of the kernel's own threads", "/proc/PID/stat",
        .reread = REREAD_WHEN_RUN},
    [PROCESS_STALE] = {"stale", "STALE", KIND_GAUGE, UNIT_FLAG,
        "Whether reading its command line hangs, so that the one shown may be old",
        "/proc/PID/cmdline", .reread = REREAD_WHEN_RUN},
    [PROCESS_EXIT_STATUS] = {"exit_status", "EXIT", KIND_GAUGE, UNIT_ID,
        "As a shell gives it: the exit code, or 128 and the number of the signal", "taskstats",
        "it has not ended", .flags = COLUMN_OPTIONAL, .reread = REREAD_ONCE},
    [PROCESS_EXIT_SIGNAL] = {"exit_signal", "SIGNAL", KIND_TEXT, UNIT_ID,
        "The signal that ended it", "taskstats", "no signal has ended it",
        .flags = COLUMN_OPTIONAL, .reread = REREAD_ONCE},
    [PROCESS_END] = {"ended", "ENDED", KIND_AGE, UNIT_SECONDS, .flags = COLUMN_INTERNAL,
        .reread = REREAD_ONCE},
    [PROCESS_BLOCKED_IN] = {"blocked_in", "BLOCKED-IN", KIND_TEXT, UNIT_ID,
        "In state D, the kernel function that it waits in", "/proc/PID/wchan",
        "it is not in state D, or is another user's", .flags = COLUMN_OPTIONAL,
        .reread = REREAD_WHEN_RUN},
    [PROCESS_NAME] = {"name", "NAME", KIND_TEXT, UNIT_ID,
        "The kernel's short name for the program", "/proc/PID/stat", .flags = COLUMN_SEARCHED,
        .aliases = "COMM", .reread = REREAD_WHEN_RUN},
    [PROCESS_COMMAND] = {"command", "COMMAND", KIND_TEXT, UNIT_ID,
        "The command line, or the name if there is none; past 16 KiB it is cut and ends in ...",
        "/proc/PID/cmdline",
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 17, .aliases = "CMD,ARGS",
        .metric.use = METRIC_SECRET, .reread = REREAD_WHEN_RUN},
};

static const struct column count_columns[] = {
    [COUNT_PROCESSES] = {"processes", "PROCS", KIND_GAUGE, UNIT_COUNT,
        "Processes that this user can see, kernel threads included", "/proc", .priority = 3},
    [COUNT_ZOMBIES] = {"zombies", "ZOMBIES", KIND_GAUGE, UNIT_COUNT,
        "Those that have ended and wait for their parent to notice", "/proc/PID/stat"},
};
// clang-format on

const struct table_spec process_spec = {
    .name = "processes",
    .help = "Each process, with its threads taken together.",
    COLUMNS(columns),
    .birth = "age_seconds",
    .parent = "ppid",
    .order = "cpu_percent",
};

const struct table_spec process_count_spec = {
    .name = "system_processes",
    .extends = "system",
    COLUMNS(count_columns),
};

int open_process_directory(const struct sample_context *ctx, int pid, struct key *key)
{
    const struct row *process = table_find_id(sample_latest(ctx, &process_spec), (uint64_t)pid);
    if (!process || process_is_gone(process))
        return -ESRCH;
    char name[16];
    int directory = directory_open(ctx->root->proc, FORMAT(name, "%d", pid));
    if (directory >= 0 && !process_is(ctx->root->proc, pid, process->key.generation)) {
        file_close(&directory);
        return -ESRCH;
    }
    *key = process->key;
    return directory;
}
