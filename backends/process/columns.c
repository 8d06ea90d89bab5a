#include "backends/process/columns.h"

#include "backends/common/procfs.h"

/*
 * The aliases are top's and htop's names for the same figure. The exception is CPU: in htop that is
 * the last processor, but people who type it mean CPU use.
 */
// clang-format off
static const struct column columns[] = {
    [PROCESS_PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID,
        "Process id", "/proc/PID/stat", .flags = COLUMN_SEARCHED, .priority = 20,
        .aliases = "TGID", .reread = REREAD_ONCE},
    [PROCESS_PPID] = {"ppid", "PPID", KIND_GAUGE, UNIT_ID,
        "The parent's process id", "/proc/PID/stat", .reread = REREAD_PERIODIC},
    [PROCESS_USER] = {"user", "USER", KIND_TEXT, UNIT_ID,
        "The name of the effective user, or the uid if the user has no name", "the user database",
        .flags = COLUMN_SEARCHED, .priority = 16, .reread = REREAD_WHEN_RUN, .holds = HOLDS_NAME},
    [PROCESS_UID] = {"uid", "UID", KIND_GAUGE, UNIT_ID,
        "The effective user id", "/proc/PID", .aliases = "ST_UID", .reread = REREAD_WHEN_RUN},
    [PROCESS_NICE] = {"nice", "NI", KIND_GAUGE, UNIT_ID,
        "Nice value, from -20 (highest priority) to 19", "/proc/PID/stat", .priority = 7,
        .reread = REREAD_PERIODIC},
    [PROCESS_PRIORITY] = {"priority", "PRI", KIND_GAUGE, UNIT_ID,
        "Scheduling priority; negative for real-time processes", "/proc/PID/stat",
        .aliases = "PR", .reread = REREAD_PERIODIC},
    [PROCESS_THREADS] = {"threads", "THR", KIND_GAUGE, UNIT_COUNT,
        "Number of threads", "/proc/PID/stat", .aggregate = AGG_SUM, .priority = 6,
        .aliases = "nTH,NLWP", .reread = REREAD_WHEN_RUN},
    [PROCESS_STATE] = {"state", "S", KIND_TEXT, UNIT_ID,
        "The main thread's state: R running, S sleeping, D uninterruptible, T stopped, Z zombie, "
        "I idle; X if the process ended in this interval. It is also D if another thread is stuck, "
        "and another thread's state if the main thread has exited", "/proc/PID/stat", .priority = 15,
        .highlight = HIGHLIGHT_STATE, .reread = REREAD_WHEN_RUN, .holds = HOLDS_NAME},
    [PROCESS_CPU] = {"cpu_percent", "CPU%", KIND_RATE, UNIT_PERCENT,
        "CPU use of all threads; 100 is one CPU", "the process's CPU clock",
        .scale = 1e-7, .aggregate = AGG_SUM, .priority = 19,
        .ranks_with = {"exited_children_cpu_percent"}, .highlight = HIGHLIGHT_CPU,
        .aliases = "CPU,%CPU,PERCENT_CPU,PCPU", .metric.help = "CPU use of all threads",
        .reread = REREAD_WHEN_RUN},
    [PROCESS_EXITED_CPU] = {"exited_children_cpu_percent", "KIDS%", KIND_RATE, UNIT_PERCENT,
        "CPU use of children that exited in this interval, except the part already shown in "
        "their own rows", "/proc/PID/stat", .scale = 1e-7, .aggregate = AGG_SUM, .priority = 9,
        .highlight = HIGHLIGHT_CPU,
        .metric.help =
            "CPU use of children that exited, except the part counted under their own names",
        .reread = REREAD_WHEN_RUN},
    [PROCESS_WAIT] = {"cpu_wait_percent", "WAIT%", KIND_RATE, UNIT_PERCENT,
        "Time that threads waited for a CPU, summed over them; a wait is counted when it ends",
        "/proc/PID/task/*/schedstat", .scale = 1e-7, .aggregate = AGG_SUM, .priority = 13,
        .highlight = HIGHLIGHT_CPU_WAIT, .aliases = "PERCENT_CPU_DELAY,CPUD%",
        .reread = REREAD_WHEN_RUN},
    [PROCESS_LAST_CPU] = {"last_cpu", "LAST-CPU", KIND_GAUGE, UNIT_ID,
        "The CPU that the main thread last ran on", "/proc/PID/stat",
        .aliases = "ON,P,PROCESSOR,PSR", .reread = REREAD_WHEN_RUN},
    [PROCESS_MEMORY_SHARE] = {"memory_percent", "MEM%", KIND_GAUGE, UNIT_PERCENT,
        "Resident memory and huge pages as a share of the machine's memory", "/proc/PID/statm",
        .scale = 1e-4, .aggregate = AGG_SUM, .priority = 4,
        .aliases = "MEM,MEMORY,%MEM,PERCENT_MEM,PMEM", .reread = REREAD_PERIODIC},
    [PROCESS_RSS] = {"rss_bytes", "RSS", KIND_GAUGE, UNIT_BYTES,
        "Resident memory; shared pages count in full for each process, so a sum can be too high",
        "/proc/PID/statm", .aggregate = AGG_SUM, .priority = 18, .aliases = "RES,M_RESIDENT,MEM,MEMORY",
        .reread = REREAD_WITH_STAT},
    [PROCESS_SHARED] = {"shared_bytes", "SHR", KIND_GAUGE, UNIT_BYTES,
        "The part of resident memory that is mapped files or shared memory", "/proc/PID/statm",
        .aliases = "M_SHARE", .reread = REREAD_WITH_STAT},
    [PROCESS_VIRTUAL] = {"virtual_bytes", "VIRT", KIND_GAUGE, UNIT_BYTES,
        "Size of the address space, whether it is used or not", "/proc/PID/stat",
        .aggregate = AGG_SUM, .priority = 2, .highlight = HIGHLIGHT_NEVER,
        .aliases = "M_VIRT,M_SIZE,VSZ", .reread = REREAD_WHEN_RUN},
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
        "Bytes read from storage; reads from the page cache do not count", "/proc/PID/io",
        .aggregate = AGG_SUM, .priority = 12,
        .ranks_with = {"write_bytes_per_second", "exited_children_read_bytes_per_second",
                       "exited_children_write_bytes_per_second"}, .highlight = HIGHLIGHT_INPUT,
        .aliases = "IO_READ_RATE,DISK READ", .reread = REREAD_WHEN_RUN},
    [PROCESS_WRITE] = {"write_bytes_per_second", "WRITE/s", KIND_RATE, UNIT_BYTES,
        "Bytes written to storage, counted when they enter the page cache", "/proc/PID/io",
        .aggregate = AGG_SUM, .priority = 12,
        .ranks_with = {"exited_children_write_bytes_per_second"},
        .aliases = "IO_WRITE_RATE,DISK WRITE", .reread = REREAD_WHEN_RUN},
    [PROCESS_EXITED_READ] = {"exited_children_read_bytes_per_second", "KIDS-R/s", KIND_RATE,
        UNIT_BYTES,
        "Bytes read by children that exited in this interval, except the part already shown in "
        "their own rows", "/proc/PID/io", .aggregate = AGG_SUM, .highlight = HIGHLIGHT_INPUT,
        .metric.help =
            "Reads by children that exited, except the part counted under their own names",
        .reread = REREAD_WHEN_RUN},
    [PROCESS_EXITED_WRITE] = {"exited_children_write_bytes_per_second", "KIDS-W/s", KIND_RATE,
        UNIT_BYTES,
        "Bytes written by children that exited in this interval, except the part already shown "
        "in their own rows", "/proc/PID/io", .aggregate = AGG_SUM,
        .metric.help =
            "Writes by children that exited, except the part counted under their own names",
        .reread = REREAD_WHEN_RUN},
    [PROCESS_CPU_TIME] = {"cpu_time_seconds", "TIME", KIND_TOTAL, UNIT_SECONDS,
        "CPU time used since the process started", "the process's CPU clock",
        .scale = 1e-9, .aggregate = AGG_SUM, .of = PROCESS_CPU, .priority = 8,
        .aliases = "TIME+"},
    [PROCESS_START] = {"age_seconds", "AGE", KIND_AGE, UNIT_SECONDS,
        "Time since the process started", "/proc/PID/stat", .priority = 3,
        .aliases = "ELAPSED,ETIME", .reread = REREAD_ONCE},
    [PROCESS_KERNEL_THREAD] = {"kernel_thread", "KERNEL", KIND_GAUGE, UNIT_FLAG,
        "Whether the process is a kernel thread", "/proc/PID/stat",
        .reread = REREAD_WHEN_RUN},
    [PROCESS_STALE] = {"stale", "STALE", KIND_GAUGE, UNIT_FLAG,
        "Whether a read of the command line hangs; the command shown may then be old",
        "/proc/PID/cmdline", .reread = REREAD_WHEN_RUN},
    [PROCESS_EXIT_STATUS] = {"exit_status", "EXIT", KIND_GAUGE, UNIT_ID,
        "The exit code, or 128 plus the signal number, as in a shell", "taskstats",
        "it has not ended", .flags = COLUMN_OPTIONAL, .reread = REREAD_ONCE},
    [PROCESS_EXIT_SIGNAL] = {"exit_signal", "SIGNAL", KIND_TEXT, UNIT_ID,
        "The signal that ended the process", "taskstats", "no signal has ended it",
        .flags = COLUMN_OPTIONAL, .reread = REREAD_ONCE, .holds = HOLDS_NAME},
    [PROCESS_END] = {"ended", "ENDED", KIND_AGE, UNIT_SECONDS, .flags = COLUMN_INTERNAL,
        .reread = REREAD_ONCE},
    [PROCESS_BLOCKED_IN] = {"blocked_in", "BLOCKED-IN", KIND_TEXT, UNIT_ID,
        "The kernel function in which a process in state D waits", "/proc/PID/wchan",
        "the process is not in state D, or belongs to another user", .flags = COLUMN_OPTIONAL,
        .reread = REREAD_WHEN_RUN, .holds = HOLDS_NAME},
    [PROCESS_NAME] = {"name", "NAME", KIND_TEXT, UNIT_ID,
        "The kernel's short name for the program", "/proc/PID/stat", .flags = COLUMN_SEARCHED,
        .aliases = "COMM", .reread = REREAD_WHEN_RUN, .holds = HOLDS_NAME},
    [PROCESS_COMMAND] = {"command", "COMMAND", KIND_TEXT, UNIT_ID,
        "The command line, or the name if there is none; a command over 16 KiB is cut and ends "
        "in ...", "/proc/PID/cmdline", .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 17,
        .aliases = "CMD,ARGS", .metric.use = METRIC_SECRET, .reread = REREAD_WHEN_RUN,
        .holds = HOLDS_COMMAND},
    [PROCESS_TITLE] = {"title", "TITLE", KIND_TEXT, UNIT_ID,
        "A short name for what the process runs: train.py or vllm serve in place of python3",
        "/proc/PID/cmdline", .flags = COLUMN_SEARCHED, .after = "name", .added = 1,
        .formerly = PROCESS_NAME, .reread = REREAD_WHEN_RUN, .holds = HOLDS_COMMAND},
    [PROCESS_PEAK_AT_EXIT] = {"peak_rss_at_exit_bytes", "PEAK", KIND_GAUGE, UNIT_BYTES,
        .flags = COLUMN_INTERNAL, .over_time = TIME_HIGHEST, .reread = REREAD_ONCE},
    [PROCESS_HUGE_PAGES] = {"huge_page_bytes", "HUGE", KIND_GAUGE, UNIT_BYTES,
        "Memory in reserved huge pages (hugetlb) of any size, which resident memory leaves out",
        "/proc/PID/status", "the process has no reserved huge pages, or Linux is older than 4.4",
        .flags = COLUMN_OPTIONAL | COLUMN_SPARSE, .aggregate = AGG_SUM, .priority = 15,
        .after = "rss_bytes", .added = 12, .aliases = "HUGETLB", .reread = REREAD_PERIODIC},
    [PROCESS_BLOCKED_THREAD] = {"blocked_thread", "BLOCKED-TID", KIND_GAUGE, UNIT_ID,
        "In a process with several threads, one that has been in state D for seconds without "
        "running", "/proc/PID/task/TID/stat", "no thread is stuck, or there is only one thread",
        .flags = COLUMN_OPTIONAL, .after = "blocked_in", .added = 13, .reread = REREAD_WHEN_RUN},
    [PROCESS_LIVING_THREAD] = {"living_thread", "LIVING-TID", KIND_GAUGE, UNIT_ID,
        .flags = COLUMN_INTERNAL, .reread = REREAD_WHEN_RUN},
};

static const struct column count_columns[] = {
    [COUNT_PROCESSES] = {"processes", "PROCS", KIND_GAUGE, UNIT_COUNT,
        "Processes that this user can see, kernel threads included", "/proc", .priority = 3},
    [COUNT_ZOMBIES] = {"zombies", "ZOMBIES", KIND_GAUGE, UNIT_COUNT,
        "Processes that have ended, and that their parent has not yet reaped", "/proc/PID/stat"},
    [COUNT_READER] = {"process_reader", "READER", KIND_TEXT, UNIT_ID, .flags = COLUMN_INTERNAL,
        .holds = HOLDS_NAME},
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

bool read_stat_of(const struct sysroot *root, const struct row *process, struct task_stat *stat)
{
    char text[TASK_TEXT_SIZE];
    struct task_files files = {root->proc, (int)process->key.id};
    ssize_t length = row_number(process, PROCESS_THREADS) > 1 && root->real_procfs
                         ? read_thread_file(&files, files.pid, FILE_STAT, text)
                         : read_process_file(&files, FILE_STAT, text);
    return length > 0 && parse_stat(text, stat) && stat->start_ticks == process->key.generation;
}

int open_process_directory(const struct sample_context *ctx, int pid, struct key *key)
{
    const struct row *process = table_find_id(sample_latest(ctx, &process_spec), (uint64_t)pid);
    if (!process || process_is_gone(process))
        return -ESRCH;
    char name[16];
    int directory =
        directory_open(ctx->root->proc, FORMAT(name, "%d", process_living_thread(process)));
    if (directory >= 0 && !read_stat_of(ctx->root, process, &(struct task_stat){0})) {
        file_close(&directory);
        return -ESRCH;
    }
    *key = process->key;
    return directory;
}
