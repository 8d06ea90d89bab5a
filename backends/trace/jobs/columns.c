#include "backends/trace/jobs/columns.h"

#define STACKS "samples of the main thread's stack"
#define TIMES "/proc/PID/task/PID/schedstat, and " STACKS
#define NOT_SAMPLED "the process's stack has not been sampled yet"
#define NO_LINE "the thread has no Python frame"
#define NO_GIL "no thread has been seen to wait for the GIL"

// clang-format off
#define PID {"pid", "PID", KIND_GAUGE, UNIT_ID, "Process id", "/proc", \
        .flags = COLUMN_SEARCHED, .priority = 19}
#define JOB {"job_pid", "JOB", KIND_GAUGE, UNIT_ID, \
        "The pid of the job's first main process; equal for all processes of one job", "hwtop", \
        .priority = 6}
#define ROLE {"role", "ROLE", KIND_TEXT, UNIT_ID, \
        "main for a rank or a job's only process; worker for a child, such as a loader worker", \
        "hwtop", .priority = 7, .holds = HOLDS_NAME}
#define RANK {"rank", "RANK", KIND_GAUGE, UNIT_ID, \
        "The process's rank in a distributed job", "/proc/PID/environ", "the process has no rank", \
        .flags = COLUMN_OPTIONAL, .priority = 18, .holds = HOLDS_SECRET}
#define TITLE {"title", "TITLE", KIND_TEXT, UNIT_ID, "The process's title", "/proc/PID/cmdline", \
        .flags = COLUMN_SEARCHED, .priority = 8, .holds = HOLDS_COMMAND}
#define SHARE(name, header, help, rank) {name, header, KIND_GAUGE, UNIT_PERCENT, \
        "The share of the last minute in which the main thread " help, TIMES, NOT_SAMPLED, \
        .priority = (rank)}
#define HIDDEN .flags = COLUMN_INTERNAL

static const struct column process_columns[] = {
    [JOB_PID] = PID,
    [JOB_FIRST_PID] = JOB,
    [JOB_ROLE] = ROLE,
    [JOB_RANK] = RANK,
    [JOB_TITLE] = TITLE,
    [JOB_RUNNING] = SHARE("running_percent", "RUN%", "did its own work on a CPU", 17),
    [JOB_CARD] = SHARE("card_wait_percent", "CARD%", "waited for its card", 14),
    [JOB_PEERS] = SHARE("peer_wait_percent", "PEERS%", "waited for other ranks", 16),
    [JOB_DATA] = SHARE("data_wait_percent", "DATA%", "waited for data, or loaded it", 15),
    [JOB_LOCK] = SHARE("lock_wait_percent", "LOCK%", "waited for a lock or the GIL", 12),
    [JOB_STORAGE] = SHARE("storage_wait_percent", "STORAGE%", "waited for a file", 11),
    [JOB_CPU_WAIT] = SHARE("cpu_wait_percent", "CPU-WAIT%", "waited for a CPU or its quota", 13),
    [JOB_OTHER] = SHARE("other_percent", "OTHER%", "slept, or waited for something else", 10),
    [JOB_WINDOW] = {"window_seconds", "WINDOW", KIND_GAUGE, UNIT_SECONDS,
        "The time that the shares cover; less than a minute at first", "hwtop", NOT_SAMPLED},
    [JOB_SAMPLES] = {"stack_samples", "SAMPLES", KIND_GAUGE, UNIT_COUNT,
        "How many stacks the shares rest on", STACKS},
    [JOB_STILL] = {"still_seconds", "STILL", KIND_GAUGE, UNIT_SECONDS,
        "For how long the process has shown no sign of progress", STACKS, NOT_SAMPLED,
        .priority = 9},
    [JOB_ACTIVITY] = {"activity", "ACTIVITY", KIND_TEXT, UNIT_ID,
        "What the main thread did in the latest sample: running, card, peers, data, lock, storage "
        "or other", STACKS, NOT_SAMPLED, .holds = HOLDS_NAME},
    [JOB_CALL] = {"call", "CALL", KIND_TEXT, UNIT_ID,
        "The known function that it waited in, such as all_reduce, or else its system call", STACKS,
        "the thread was in no known function and no system call", .holds = HOLDS_NAME},
    [JOB_WAITS_ON] = {"waits_on", "WAITS ON", KIND_TEXT, UNIT_ID,
        "What it waited on, as in thread_stacks", STACKS, "the thread was not blocked",
        .holds = HOLDS_SECRET},
    [JOB_LINE] = {"line", "LINE", KIND_TEXT, UNIT_ID,
        "Its innermost Python frame outside PyTorch and the standard library", STACKS, NO_LINE,
        .holds = HOLDS_STACK},
    [JOB_GIL_WAITERS] = {"gil_waiters", "GIL-WAITERS", KIND_GAUGE, UNIT_COUNT,
        "How many threads usually wait for the GIL", "samples of all Python threads",
        "only a busy Python process with several threads is checked", .flags = COLUMN_OPTIONAL},
    [JOB_GIL_LINE] = {"gil_line", "GIL-LINE", KIND_TEXT, UNIT_ID,
        "Where the GIL is held most while other threads wait for it",
        "samples of all Python threads", NO_GIL, .flags = COLUMN_OPTIONAL, .holds = HOLDS_STACK},
    [JOB_TOP_SHARE] = {"top_line_percent", "TOP%", KIND_GAUGE, UNIT_PERCENT,
        "The share of the last minute that was spent in the function of top_line", STACKS, NO_LINE,
        .priority = 5},
    [JOB_TOP_LINE] = {"top_line", "MOSTLY IN", KIND_TEXT, UNIT_ID,
        "The Python function that took most of the last minute, with its most frequent line",
        STACKS, NO_LINE, .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 20,
        .holds = HOLDS_STACK},
    [JOB_NOTE] = {"note", "NOTE", KIND_TEXT, UNIT_ID,
        "Why the process's stack, or a part of it, cannot be read", "hwtop",
        "the process has no note", .flags = COLUMN_OPTIONAL, .holds = HOLDS_NOTE},
    /* The rules read these. */
    [JOB_OWNER] = {"owner_pid", "", KIND_GAUGE, UNIT_ID, HIDDEN}, /* the main process above a worker */
    [JOB_HOLDS_CARD] = {"holds_card", "", KIND_GAUGE, UNIT_FLAG, HIDDEN},
    /* Of the latest sample. classify.h has the states. */
    [JOB_STATE] = {"thread_state", "", KIND_TEXT, UNIT_ID, .holds = HOLDS_NAME, HIDDEN},
    [JOB_IN_PAUSE] = {"in_pause", "", KIND_GAUGE, UNIT_FLAG, HIDDEN},
    /* The steady time is the last minute without start-up, checkpoints and the like. */
    [JOB_STEADY_TIME] = {"steady_seconds", "", KIND_GAUGE, UNIT_SECONDS, HIDDEN},
    [JOB_STEADY_SAMPLES] = {"steady_samples", "", KIND_GAUGE, UNIT_COUNT, HIDDEN},
    /*
     * Its shares: waits for peers or the card, those of them that spin, waits for data, and the
     * two longest times without progress.
     */
    [JOB_STEADY_WAIT] = {"steady_wait_percent", "", KIND_GAUGE, UNIT_PERCENT, HIDDEN},
    [JOB_STEADY_SPIN] = {"steady_spin_percent", "", KIND_GAUGE, UNIT_PERCENT, HIDDEN},
    [JOB_STEADY_DATA] = {"steady_data_percent", "", KIND_GAUGE, UNIT_PERCENT, HIDDEN},
    [JOB_STEADY_STILL] = {"steady_still_percent", "", KIND_GAUGE, UNIT_PERCENT, HIDDEN},
    /* As top_line, of the time without waits for peers or the card, and of the time for data. */
    [JOB_WORK_LINE] = {"work_line", "", KIND_TEXT, UNIT_ID, .holds = HOLDS_STACK, HIDDEN},
    [JOB_DATA_LINE] = {"data_line", "", KIND_TEXT, UNIT_ID, .holds = HOLDS_STACK, HIDDEN},
    /* Nine in ten samples of the GIL had at most this many waiters. */
    [JOB_GIL_PEAK] = {"gil_peak_waiters", "", KIND_GAUGE, UNIT_COUNT, HIDDEN},
    [JOB_GIL_SAMPLES] = {"gil_samples", "", KIND_GAUGE, UNIT_COUNT, HIDDEN},
};

static const struct column activity_columns[] = {
    [JOB_PID] = PID,
    [JOB_FIRST_PID] = JOB,
    [JOB_ROLE] = ROLE,
    [JOB_RANK] = RANK,
    [JOB_TITLE] = TITLE,
    [ACTIVITY_NAME] = {"activity", "ACTIVITY", KIND_TEXT, UNIT_ID,
        "running, card, peers, data, lock, storage, cpu_wait or other", TIMES, .priority = 17,
        .holds = HOLDS_NAME},
    [ACTIVITY_TIME] = {"time_seconds", "TIME", KIND_GAUGE, UNIT_SECONDS,
        "The main thread's time that the samples of this interval stand for", TIMES, .scale = 1e-3,
        .aggregate = AGG_SUM, .priority = 16},
    [ACTIVITY_LINE] = {"line", "LINE", KIND_TEXT, UNIT_ID,
        "The innermost Python frame outside PyTorch and the standard library", STACKS, NO_LINE,
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 20, .holds = HOLDS_STACK},
};
// clang-format on

const struct table_spec job_process_spec = {
    .name = "job_processes",
    .help = "Each watched process of a job: where its main thread's last minute went.",
    COLUMNS(process_columns),
};

const struct table_spec job_activity_spec = {
    .name = "job_activity",
    .help = "The time of each watched process, by activity and line. It adds up over any period.",
    COLUMNS(activity_columns),
    .kind = TABLE_INTERVAL,
    .order = "time_seconds",
};

const char *activity_name(enum activity activity)
{
    static const char *const names[ACTIVITIES] = {"running", "card",    "peers",    "data",
                                                  "lock",    "storage", "cpu_wait", "other"};
    return names[activity];
}
