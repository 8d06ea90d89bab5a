#include "backends/trace/tables.h"

#define CALLS_SOURCE "the sys_enter and sys_exit tracepoints"
#define SAMPLES_SOURCE "perf_event_open on the CPU clock"
#define SWITCHES_SOURCE "the scheduler's tracepoints"
#define KERNEL_SOURCE "fentry and fexit, or kprobes"
#define NO_PYTHON "the trace saw no Python code"

// clang-format off
static const struct column status_columns[] = {
    [STATUS_TRACE] = {"trace", "TRACE", KIND_TEXT, UNIT_ID,
        "What is traced, as --trace names it", "hwtop", .priority = 9, .holds = HOLDS_NAME},
    [STATUS_SCOPE] = {"scope", "SCOPE", KIND_TEXT, UNIT_ID,
        "Which processes are traced", "hwtop", .priority = 4, .holds = HOLDS_NAME},
    [STATUS_RUNNING] = {"running", "RUNNING", KIND_GAUGE, UNIT_FLAG,
        "Whether the trace is attached; if not, the note says why", "hwtop", .priority = 5},
    [STATUS_TIME] = {"traced_seconds", "FOR", KIND_GAUGE, UNIT_SECONDS,
        "The time that the trace's figures cover", "hwtop", .scale = 1e-9, .aggregate = AGG_SUM,
        .priority = 3},
    [STATUS_EVENTS] = {"events", "EVENTS", KIND_GAUGE, UNIT_COUNT,
        "Calls, samples, waits or requests that were counted", "hwtop", "the trace is not running",
        .aggregate = AGG_SUM, .priority = 7},
    [STATUS_LOST] = {"lost", "LOST", KIND_GAUGE, UNIT_COUNT,
        "Events that were not counted, for example because a buffer was full", "the kernel",
        "the trace is not running", .flags = COLUMN_WARN_NONZERO, .aggregate = AGG_SUM,
        .priority = 8},
    [STATUS_NOTE] = {"note", "NOTE", KIND_TEXT, UNIT_ID,
        "Why the trace is not running, or what it costs or leaves out", "hwtop",
        "the trace has no note", .flags = COLUMN_LONG | COLUMN_OPTIONAL, .priority = 6,
        .holds = HOLDS_NOTE},
    [STATUS_PYTHON] = {"python_events", "PYTHON", KIND_GAUGE, UNIT_COUNT,
        "Samples or waits in Python code", "hwtop", NO_PYTHON,
        .flags = COLUMN_OPTIONAL, .aggregate = AGG_SUM, .added = 1},
    [STATUS_PYTHON_DROPPED] = {"python_dropped", "DROPPED", KIND_GAUGE, UNIT_COUNT,
        "Python events with only native frames, because the Python frames were torn or read too "
        "late", "hwtop", NO_PYTHON, .flags = COLUMN_OPTIONAL, .aggregate = AGG_SUM, .added = 2},
    [STATUS_PYTHON_DROPPED_SHARE] = {"python_dropped_percent", "PY-DROPPED%", KIND_SHARE,
        UNIT_PERCENT, "The share of Python events whose Python frames were dropped", "hwtop",
        NO_PYTHON, .scale = 100, .of = STATUS_PYTHON_DROPPED, .per = STATUS_PYTHON,
        .flags = COLUMN_OPTIONAL | COLUMN_TENTHS, .priority = 2, .added = 3},
    [STATUS_PYTHON_PARTIAL] = {"python_partial", "PARTIAL", KIND_GAUGE, UNIT_COUNT,
        "Python events that lack their innermost calls or their native frames; this happens only "
        "without BPF", "hwtop", NO_PYTHON, .flags = COLUMN_OPTIONAL, .aggregate = AGG_SUM,
        .added = 4},
    [STATUS_PYTHON_PARTIAL_SHARE] = {"python_partial_percent", "PY-PARTIAL%", KIND_SHARE,
        UNIT_PERCENT, "The share of Python events that are partial", "hwtop",
        NO_PYTHON, .scale = 100, .of = STATUS_PYTHON_PARTIAL, .per = STATUS_PYTHON,
        .flags = COLUMN_OPTIONAL | COLUMN_TENTHS, .priority = 1, .added = 5},
};

#define PID(source) {"pid", "PID", KIND_GAUGE, UNIT_ID, \
        "Process id; the process may have ended", source, .flags = COLUMN_SEARCHED, .priority = 18}
#define TID(source, rank) {"tid", "TID", KIND_GAUGE, UNIT_ID, \
        "Thread id", source, .flags = COLUMN_SEARCHED, .priority = (rank)}
#define NAME(source) {"name", "NAME", KIND_TEXT, UNIT_ID, \
        "The process's name when the event happened", source, .flags = COLUMN_SEARCHED, \
        .priority = 17, .holds = HOLDS_NAME}
#define SYSCALL {"syscall", "SYSCALL", KIND_TEXT, UNIT_ID, \
        "The system call", CALLS_SOURCE, .flags = COLUMN_SEARCHED, .priority = 20, \
        .holds = HOLDS_NAME}
#define FUNCTION(source) {"function", "FUNCTION", KIND_TEXT, UNIT_ID, \
        "The function", source, .flags = COLUMN_SEARCHED, .priority = 20, .holds = HOLDS_STACK}

#define FIGURES(first, source) \
    {"calls", "CALLS", KIND_GAUGE, UNIT_COUNT, "Calls that returned in this interval", source, \
        .aggregate = AGG_SUM, .priority = 19}, \
    {"total_seconds", "TIME", KIND_GAUGE, UNIT_SECONDS, \
        "Total time of the calls from entry to return, including time asleep", source, \
        .scale = 1e-9, .aggregate = AGG_SUM, .priority = 16}, \
    {"mean_microseconds", "MEAN-us", KIND_SHARE, UNIT_DECIMAL, "The mean time of a call", source, \
        .scale = 1e-3, .of = (first) + FIGURE_TOTAL, .per = (first) + FIGURE_CALLS,                \
        .priority = 14},                                                                           \
    {"min_microseconds", "MIN-us", KIND_GAUGE, UNIT_DECIMAL, "The time of the shortest call", \
        source, .scale = 1e-3, .aggregate = AGG_MIN, .priority = 5}, \
    {"max_microseconds", "MAX-us", KIND_GAUGE, UNIT_DECIMAL, "The time of the longest call", \
        source, .scale = 1e-3, .aggregate = AGG_MAX, .priority = 13}

#define SYSCALL_FIGURES(first) FIGURES(first, CALLS_SOURCE), \
    {"errors", "ERRORS", KIND_GAUGE, UNIT_COUNT, "Calls that failed, or were interrupted", \
        CALLS_SOURCE, .flags = COLUMN_WARN_NONZERO, .aggregate = AGG_SUM, .priority = 15, \
        .after = "calls"}

static const struct column syscall_columns[] = {
    PID(CALLS_SOURCE), NAME(CALLS_SOURCE), SYSCALL, SYSCALL_FIGURES(3)};
static const struct column thread_columns[] = {
    PID(CALLS_SOURCE), TID(CALLS_SOURCE, 18), NAME(CALLS_SOURCE), SYSCALL, SYSCALL_FIGURES(4)};
static const struct column by_call_columns[] = {SYSCALL, SYSCALL_FIGURES(1)};
static const struct column by_name_columns[] = {NAME(CALLS_SOURCE), SYSCALL_FIGURES(1)};
static const struct column pthread_columns[] = {
    PID("uprobes"), TID("uprobes", 18), NAME("uprobes"), FUNCTION("uprobes"),
    FIGURES(4, "uprobes")};
static const struct column function_columns[] = {
    PID(KERNEL_SOURCE), NAME(KERNEL_SOURCE), FUNCTION(KERNEL_SOURCE), FIGURES(3, KERNEL_SOURCE)};

static const struct column bucket_columns[] = {
    [BUCKET_TRACE] = {"trace", "TRACE", KIND_TEXT, UNIT_ID,
        "The trace that the histogram is from", "hwtop", .flags = COLUMN_SEARCHED, .priority = 6,
        .holds = HOLDS_NAME},
    [BUCKET_SUBJECT] = {"subject", "OF", KIND_TEXT, UNIT_ID,
        "What is measured, such as a disk's reads", "hwtop", .flags = COLUMN_SEARCHED,
        .priority = 7, .holds = HOLDS_NAME},
    [BUCKET_RANGE] = {"range", "RANGE", KIND_TEXT, UNIT_ID,
        "The bucket's bounds, rounded for reading", "hwtop", .priority = 9, .holds = HOLDS_NAME},
    [BUCKET_FROM] = {"from", "FROM", KIND_GAUGE, UNIT_COUNT,
        "The smallest value that belongs in the bucket", "hwtop"},
    [BUCKET_BELOW] = {"below", "BELOW", KIND_GAUGE, UNIT_COUNT,
        "All values in the bucket are below this", "hwtop", "the last bucket has no upper bound"},
    [BUCKET_UNIT] = {"unit", "UNIT", KIND_TEXT, UNIT_ID,
        "The unit of the bounds: nanoseconds or bytes", "hwtop", .holds = HOLDS_NAME},
    [BUCKET_COUNT] = {"count", "COUNT", KIND_GAUGE, UNIT_COUNT,
        "Values in the bucket, in this interval", "BPF", .aggregate = AGG_SUM, .priority = 8},
    [BUCKET_WHOLE] = {"whole", "WHOLE", KIND_GAUGE, UNIT_COUNT,
        .flags = COLUMN_INTERNAL, .aggregate = AGG_GROUP_TOTAL, .of = BUCKET_COUNT},
    [BUCKET_SHARE] = {"share_percent", "%", KIND_SHARE, UNIT_PERCENT,
        "The bucket's share of all values in the histogram", "BPF",
        .scale = 100, .of = BUCKET_COUNT, .per = BUCKET_WHOLE,
        .flags = COLUMN_TENTHS, .priority = 5},
};

#define EVENT_COLUMNS(source) \
    [EVENT_AGE] = {"age_seconds", "AGO", KIND_AGE, UNIT_SECONDS, \
        "How long before the sample the event happened", source, .priority = 10}, \
    [EVENT_PID] = PID(source), \
    [EVENT_NAME] = NAME(source), \
    [EVENT_ERROR] = {"error", "ERROR", KIND_TEXT, UNIT_ID, \
        "Why the call failed, such as ENOENT", source, "the call did not fail", \
        .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL, .priority = 16, .holds = HOLDS_NAME}

#define UNREADABLE "the path was not readable when the call returned"
#define OPEN_SOURCE "the sys_exit tracepoint"
#define EXEC_SOURCE "the sched_process_exec and sys_exit tracepoints"

static const struct column open_columns[] = {
    EVENT_COLUMNS(OPEN_SOURCE),
    [OPEN_TID] = TID(OPEN_SOURCE, 0),
    [OPEN_FD] = {"fd", "FD", KIND_GAUGE, UNIT_ID,
        "The file descriptor that was returned", OPEN_SOURCE, "the call failed", .priority = 12},
    [OPEN_FLAGS] = {"flags", "FLAGS", KIND_TEXT, UNIT_ID,
        "r, w or rw, then any of create, exclusive, truncate, append, direct, sync, directory "
        "and path",
        OPEN_SOURCE, "the flags were not readable", .flags = COLUMN_SEARCHED, .priority = 8,
        .holds = HOLDS_NAME},
    [OPEN_PATH] = {"file", "FILE", KIND_TEXT, UNIT_ID,
        "The path as the program gave it, so it may be relative", OPEN_SOURCE, UNREADABLE,
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 20, .holds = HOLDS_SECRET},
};

static const struct column exec_columns[] = {
    EVENT_COLUMNS(EXEC_SOURCE),
    [EXEC_PARENT] = {"ppid", "PPID", KIND_GAUGE, UNIT_ID,
        "The parent's process id", EXEC_SOURCE, .priority = 12},
    [EXEC_PATH] = {"file", "FILE", KIND_TEXT, UNIT_ID,
        "The program's path as it was given", EXEC_SOURCE, UNREADABLE,
        .flags = COLUMN_SEARCHED, .priority = 11, .holds = HOLDS_SECRET},
    [EXEC_COMMAND] = {"command", "COMMAND", KIND_TEXT, UNIT_ID,
        "The program's arguments, up to 4 KiB", EXEC_SOURCE, "the program did not start",
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 20,
        .metric.use = METRIC_SECRET, .holds = HOLDS_COMMAND},
};

#define FRAMES(source) {"stack", "STACK", KIND_TEXT, UNIT_ID, \
        "Functions, outermost first, separated by semicolons; kernel functions end in _[k]", \
        source, .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 20, .holds = HOLDS_STACK}

static const struct column profile_columns[] = {
    [STACK_PID] = PID(SAMPLES_SOURCE),
    [STACK_NAME] = NAME(SAMPLES_SOURCE),
    [STACK_COUNT] = {"samples", "SAMPLES", KIND_GAUGE, UNIT_COUNT,
        "Samples with this stack; each stands for 10 ms of CPU time", SAMPLES_SOURCE,
        .aggregate = AGG_SUM, .priority = 19},
    [STACK_FRAMES] = FRAMES(SAMPLES_SOURCE),
};

static const struct column offcpu_columns[] = {
    [STACK_PID] = PID(SWITCHES_SOURCE),
    [STACK_NAME] = NAME(SWITCHES_SOURCE),
    [STACK_COUNT] = {"waits", "WAITS", KIND_GAUGE, UNIT_COUNT,
        "Times that a thread blocked here and was woken in this interval", SWITCHES_SOURCE,
        .aggregate = AGG_SUM, .priority = 15},
    [STACK_FRAMES] = FRAMES(SWITCHES_SOURCE),
    [STACK_TIME] = {"blocked_seconds", "BLOCKED", KIND_GAUGE, UNIT_SECONDS,
        "Total time of the waits that ended in this interval", SWITCHES_SOURCE,
        .scale = 1e-9, .aggregate = AGG_SUM, .priority = 19},
};

static const struct column profiled_columns[] = {
    [PROFILED_SELF_SHARE] = {"self_percent", "SELF%", KIND_SHARE, UNIT_PERCENT,
        "The share of samples in the function itself", SAMPLES_SOURCE,
        .scale = 100, .of = PROFILED_SELF, .per = PROFILED_WHOLE, .priority = 19},
    [PROFILED_TOTAL_SHARE] = {"total_percent", "TOTAL%", KIND_SHARE, UNIT_PERCENT,
        "The share of samples in the function or in functions that it called", SAMPLES_SOURCE,
        .scale = 100, .of = PROFILED_TOTAL, .per = PROFILED_WHOLE, .priority = 18},
    [PROFILED_SELF] = {"self_samples", "SELF", KIND_GAUGE, UNIT_COUNT,
        "Samples in the function itself", SAMPLES_SOURCE, .aggregate = AGG_SUM, .priority = 9},
    [PROFILED_TOTAL] = {"total_samples", "TOTAL", KIND_GAUGE, UNIT_COUNT,
        "Samples with the function anywhere on the stack", SAMPLES_SOURCE,
        .aggregate = AGG_SUM, .priority = 8},
    [PROFILED_WHOLE] = {"whole", "WHOLE", KIND_GAUGE, UNIT_COUNT,
        .flags = COLUMN_INTERNAL, .aggregate = AGG_GROUP_TOTAL, .of = PROFILED_SELF},
    [PROFILED_IN_KERNEL] = {"in_kernel", "KERNEL", KIND_GAUGE, UNIT_FLAG,
        "Whether this is a kernel function", SAMPLES_SOURCE, .priority = 10},
    [PROFILED_FUNCTION] = {"function", "FUNCTION", KIND_TEXT, UNIT_ID,
        "The function's name; if it has no symbol, the name of its file in brackets",
        "ELF symbols, kallsyms", .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 20,
        .holds = HOLDS_STACK},
};

#define TRACED(array) COLUMNS(array), .on_request = true, .kind = TABLE_INTERVAL

const struct table_spec trace_specs[TRACE_TABLES] = {
    [TRACES] = {"traces", "Each requested trace: whether it runs, and how many events it lost.",
        TRACED(status_columns), .order = "trace"},
    [SYSCALLS] = {"syscalls", "With --trace syscalls: each process's system calls.",
        TRACED(syscall_columns), .order = "calls", .ties = "syscall"},
    [THREAD_SYSCALLS] = {"thread_syscalls", "With --trace syscalls: each thread's system calls.",
        TRACED(thread_columns), .order = "calls", .ties = "syscall"},
    [SYSCALLS_BY_CALL] = {"syscalls_by_call", "With --trace syscalls: totals by system call.",
        TRACED(by_call_columns), .order = "calls", .ties = "syscall"},
    [SYSCALLS_BY_NAME] = {"syscalls_by_name", "With --trace syscalls: totals by process name.",
        TRACED(by_name_columns), .order = "calls", .ties = "name"},
    [PTHREAD_CALLS] = {"pthread", "With --trace pthread: each thread's calls of pthread functions.",
        TRACED(pthread_columns), .order = "total_seconds", .ties = "function"},
    [KERNEL_FUNCTIONS] = {"kernel_functions",
        "With --trace function:NAME: each process's calls of that kernel function.",
        TRACED(function_columns), .order = "calls", .ties = "name"},
    [HISTOGRAMS] = {"histograms",
        "The buckets of the latency, size, disk, offcpu and function traces, each in rising order.",
        TRACED(bucket_columns), .bar = "share_percent"},
    [OPENS] = {"opens", "With --trace opens: each call of open, creat, openat and openat2.",
        TRACED(open_columns), .order = "age_seconds"},
    [EXECS] = {"execs", "With --trace execs: each program that was started, or failed to start.",
        TRACED(exec_columns), .order = "age_seconds"},
    [PROFILE] = {"profile", "With --trace profile: the stacks that were sampled on a CPU.",
        TRACED(profile_columns), .order = "samples", .ties = "stack"},
    [PROFILE_FUNCTIONS] = {"profile_functions",
        "With --trace profile: the functions in the stacks.",
        TRACED(profiled_columns), .order = "self_samples", .ties = "function"},
    [OFFCPU] = {"offcpu", "With --trace offcpu: the stacks in which threads blocked.",
        TRACED(offcpu_columns), .order = "blocked_seconds", .ties = "stack"},
};
// clang-format on
