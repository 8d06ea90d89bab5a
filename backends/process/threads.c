/* The `threads` table. If a process's row has not changed, none of its threads has run. */
#include "backends/backend.h"
#include "backends/common/pacing.h"
#include "backends/common/procfs.h"
#include "backends/process/columns.h"

/* In a focused process with at most this many threads, sleeping threads are reread too. */
#define FEW_THREADS 256

enum {
    TID,
    PID,
    USER,
    NICE,
    STATE,
    CPU,
    WAIT,
    LAST_CPU,
    READ,
    WRITE,
    CPU_TIME,
    START,
    NAME,
    COMMAND,
    WAIT_CHANNEL
};

// clang-format off
static const struct column columns[] = {
    [TID] = {"tid", "TID", KIND_GAUGE, UNIT_ID,
        "Thread id", "/proc/PID/task", .flags = COLUMN_SEARCHED, .priority = 20},
    [PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID,
        "The id of the thread's process", "/proc/PID/task", .flags = COLUMN_SEARCHED,
        .priority = 14, .aliases = "TGID"},
    [USER] = {"user", "USER", KIND_TEXT, UNIT_ID,
        "The process's user", "the user database", .flags = COLUMN_SEARCHED, .priority = 9,
        .holds = HOLDS_NAME},
    [NICE] = {"nice", "NI", KIND_GAUGE, UNIT_ID,
        "Nice value", "/proc/PID/task/TID/stat", .priority = 5},
    [STATE] = {"state", "S", KIND_TEXT, UNIT_ID,
        "R running, S sleeping, D uninterruptible, T stopped, Z zombie, I idle",
        "/proc/PID/task/TID/stat", .priority = 16, .highlight = HIGHLIGHT_STATE,
        .holds = HOLDS_NAME},
    [CPU] = {"cpu_percent", "CPU%", KIND_RATE, UNIT_PERCENT,
        "CPU use; 100 is one CPU", "/proc/PID/task/TID/schedstat", .scale = 1e-7, .priority = 19,
        .highlight = HIGHLIGHT_CPU, .aliases = "CPU,%CPU,PERCENT_CPU,PCPU"},
    [WAIT] = {"cpu_wait_percent", "WAIT%", KIND_RATE, UNIT_PERCENT,
        "Time that the thread waited for a CPU", "/proc/PID/task/TID/schedstat",
        .scale = 1e-7, .priority = 15, .highlight = HIGHLIGHT_CPU_WAIT,
        .aliases = "PERCENT_CPU_DELAY,CPUD%"},
    [LAST_CPU] = {"last_cpu", "LAST-CPU", KIND_GAUGE, UNIT_ID,
        "The CPU that the thread last ran on", "/proc/PID/task/TID/stat", .priority = 6,
        .aliases = "ON,P,PROCESSOR,PSR"},
    [READ] = {"read_bytes_per_second", "READ/s", KIND_RATE, UNIT_BYTES,
        "Bytes read from storage", "/proc/PID/task/TID/io", .priority = 8,
        .highlight = HIGHLIGHT_INPUT, .aliases = "IO_READ_RATE,DISK READ"},
    [WRITE] = {"write_bytes_per_second", "WRITE/s", KIND_RATE, UNIT_BYTES,
        "Bytes written to storage, counted when they enter the page cache", "/proc/PID/task/TID/io",
        .priority = 8, .aliases = "IO_WRITE_RATE,DISK WRITE"},
    [CPU_TIME] = {"cpu_time_seconds", "TIME", KIND_TOTAL, UNIT_SECONDS,
        "CPU time used since the thread started", "/proc/PID/task/TID/schedstat",
        .scale = 1e-9, .of = CPU, .priority = 7, .aliases = "TIME+"},
    [START] = {"age_seconds", "AGE", KIND_AGE, UNIT_SECONDS,
        "Time since the thread started", "/proc/PID/task/TID/stat", .priority = 2,
        .aliases = "ELAPSED,ETIME"},
    [NAME] = {"name", "THREAD", KIND_TEXT, UNIT_ID,
        "The thread's name", "/proc/PID/task/TID/stat", .flags = COLUMN_SEARCHED, .priority = 18,
        .aliases = "COMM", .holds = HOLDS_NAME},
    [COMMAND] = {"command", "COMMAND", KIND_TEXT, UNIT_ID,
        "The process's command line", "/proc/PID/cmdline",
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 13, .aliases = "CMD,ARGS",
        .metric.use = METRIC_SECRET, .holds = HOLDS_COMMAND},
    [WAIT_CHANNEL] = {"wait_channel", "WCHAN", KIND_TEXT, UNIT_ID,
        "The kernel function in which the thread sleeps", "/proc/PID/task/TID/wchan",
        NO_WAIT_CHANNEL, .flags = COLUMN_OPTIONAL | COLUMN_SEARCHED, .priority = 4,
        .after = "name", .added = 1, .holds = HOLDS_NAME},
};
// clang-format on

static const struct table_spec spec = {
    .name = "threads",
    .help = "Each thread of the processes named with -p, or of all processes.",
    COLUMNS(columns),
    .on_request = true,
    .birth = "age_seconds",
    .order = "cpu_percent",
};

struct state {
    struct table *processes; /* as they were when the threads were last read */
    int_vector tids;
    struct pacing pacing;
};

struct thread_read {
    const struct sysroot *root;
    const struct table *earlier;
    struct table *table;
    const struct row *process;
    struct task_files files;
};

/* The pid is in the high bits, so that the threads of a process are adjacent in the table. */
static uint64_t thread_id(int pid, int tid)
{
    return (uint64_t)pid << 32 | (uint32_t)tid;
}

/* Whether the earlier row of a thread whose CPU time has not moved is still correct. */
static bool is_still_valid(const struct row *thread, const struct row *process)
{
    const char *state = row_string(thread, STATE);
    return !equals(state, "R") && !equals(state, "D") &&
           row_number(thread, NICE) == row_number(process, PROCESS_NICE) &&
           text_equal(row_text(thread, USER), row_text(process, PROCESS_USER)) &&
           text_equal(row_text(thread, COMMAND), row_text(process, PROCESS_COMMAND));
}

static void read_thread(const struct thread_read *read, int tid, bool force_read)
{
    char text[TASK_TEXT_SIZE];
    struct task_times times;
    struct task_stat stat;
    struct task_io io;
    uint64_t id = thread_id(read->files.pid, tid), tick = (uint64_t)read->root->tick_ns;

    bool timed = read_thread_file(&read->files, tid, FILE_SCHEDSTAT, text) > 0 &&
                 parse_schedstat(text, &times);
    struct row *earlier = table_find_id(read->earlier, id);
    if (!force_read && timed && earlier && row_counter(earlier, CPU) == times.run_ns &&
        is_still_valid(earlier, read->process)) {
        table_share(read->table, earlier);
        return;
    }
    if (!read_thread_stat(&read->files, tid, &stat))
        return;

    struct row *row = table_add(read->table, (struct key){id, stat.start_ticks});
    row_set(row, TID, tid);
    row_set(row, PID, read->files.pid);
    row_copy_cell(row, USER, read->process, PROCESS_USER);
    row_copy_cell(row, COMMAND, read->process, PROCESS_COMMAND);
    row_set_string(row, NAME, stat.name);
    row_set_string(row, STATE, (char[]){stat.state, '\0'});
    if (read_wait_channel(read->files.proc, read->files.pid, tid, stat.state, text))
        row_set_string(row, WAIT_CHANNEL, text);
    row_set(row, NICE, stat.nice);
    row_set_counter(row, START, stat.start_ticks * tick);
    if (stat.last_cpu >= 0)
        row_set(row, LAST_CPU, stat.last_cpu);
    row_set_counter(row, CPU, timed ? times.run_ns : stat.cpu_ticks * tick);
    if (timed)
        row_set_counter(row, WAIT, times.wait_ns);

    ssize_t length = read_thread_file(&read->files, tid, FILE_IO, text);
    if (length > 0 && parse_io(text, &io)) {
        row_set_counter(row, READ, io.read);
        row_set_counter(row, WRITE, io.written);
    }
}

/* Reuses the earlier rows of a process's threads. False if it had none, or one in R or D. */
static bool share_sleeping_threads(const struct thread_read *read)
{
    int pid = read->files.pid;
    size_t first = table_lower_bound(read->earlier, (struct key){thread_id(pid, 0), 0});
    size_t end = table_lower_bound(read->earlier, (struct key){thread_id(pid + 1, 0), 0});
    for (size_t i = first; i < end; i++)
        if (strchr("RD", row_string(read->earlier->rows.items[i], STATE)[0]))
            return false;
    for (size_t i = first; i < end; i++)
        table_share(read->table, read->earlier->rows.items[i]);
    return end > first;
}

static void sample_threads(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    bool is_new_focus = pacing_follow_focus(&state->pacing, ctx);
    if (!pacing_begin(&state->pacing, ctx))
        return;
    struct table *processes = sample_latest(ctx, &process_spec);
    struct thread_read read = {.root = ctx->root, .table = sample_begin(ctx, &spec)};
    read.earlier = sample_earlier(ctx, &spec);

    vector_each(process, &processes->rows) {
        int pid = (int)(*process)->key.id;
        bool in_focus = ints_contain(&ctx->request->focus, pid);
        if ((!in_focus && !ctx->request->all_threads) || process_is_gone(*process))
            continue;
        read.process = *process;
        read.files = (struct task_files){ctx->root->proc, pid, NULL};
        bool unchanged = table_find(state->processes, (*process)->key) == *process;
        if (!in_focus && unchanged && share_sleeping_threads(&read))
            continue;
        int result = list_threads(&read.files, &state->tids);
        if (is_shortage(result))
            table_set_unreadable(read.table, WHOLE_TABLE, WHOLE_TABLE, "proc/PID/task", result);
        vector_each(tid, &state->tids)
            read_thread(&read, *tid,
                        (in_focus && state->tids.count <= FEW_THREADS) || !ctx->root->live);
    }
    pacing_end(&state->pacing, is_new_focus);
    pacing_explain(&state->pacing, ctx, read.table);
    table_copy_reason(read.table, READ, WRITE, table_reason(processes, PROCESS_READ));
    table_copy_reason(read.table, WAIT, WAIT, table_reason(processes, PROCESS_WAIT));
    table_unref(state->processes);
    state->processes = table_ref(processes);
}

static void close_threads(void *memory)
{
    struct state *state = memory;
    table_unref(state->processes);
    vector_free(&state->tids);
}

const struct backend thread_backend = {
    .tables = {&spec},
    .follows_focus = true,
    .state_size = sizeof(struct state),
    .sample = sample_threads,
    .close = close_threads,
};
