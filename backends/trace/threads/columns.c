#include "backends/trace/threads/columns.h"

#include "backends/process/columns.h"
#include "backends/remote/columns.h"

#define CALL_SOURCE "/proc/PID/task/TID/syscall"
#define STATUS_SOURCE "/proc/PID/task/TID/status"
#define UNKNOWN_WAIT "the thread is not blocked in a system call that hwtop can explain"

// clang-format off
static const struct column columns[] = {
    [THREAD_STACK_PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID,
        "The id of the thread's process", "/proc", .flags = COLUMN_SEARCHED, .priority = 18},
    [THREAD_STACK_TID] = {"tid", "TID", KIND_GAUGE, UNIT_ID,
        "Thread id", "/proc/PID/task", .flags = COLUMN_SEARCHED, .priority = 19},
    [THREAD_STACK_RANK] = {"rank", "RANK", KIND_GAUGE, UNIT_ID,
        "The process's rank in a distributed job", "/proc/PID/environ", "the process has no rank",
        .flags = COLUMN_OPTIONAL, .priority = 12, .holds = HOLDS_SECRET},
    [THREAD_STACK_TITLE] = {"title", "TITLE", KIND_TEXT, UNIT_ID,
        "The process's title", "/proc/PID/cmdline", .flags = COLUMN_SEARCHED, .priority = 11,
        .holds = HOLDS_COMMAND},
    [THREAD_STACK_NAME] = {"name", "THREAD", KIND_TEXT, UNIT_ID,
        "The thread's name", STATUS_SOURCE, .flags = COLUMN_SEARCHED, .priority = 10,
        .holds = HOLDS_NAME},
    [THREAD_STACK_STATE] = {"state", "S", KIND_TEXT, UNIT_ID,
        "R running, S sleeping, D uninterruptible, T stopped, Z zombie, I idle", STATUS_SOURCE,
        .priority = 16, .highlight = HIGHLIGHT_STATE, .holds = HOLDS_NAME},
    [THREAD_STACK_HOLDS_GIL] = {"holds_gil", "GIL", KIND_GAUGE, UNIT_FLAG,
        "Whether the thread holds Python's global interpreter lock", "the interpreter's memory",
        "the process is not a Python that hwtop can read", .flags = COLUMN_OPTIONAL, .priority = 9},
    [THREAD_STACK_SYSCALL] = {"syscall", "SYSCALL", KIND_TEXT, UNIT_ID,
        "The system call that the thread is blocked in", CALL_SOURCE,
        "the thread is not blocked in a system call", .flags = COLUMN_SEARCHED, .priority = 14,
        .holds = HOLDS_NAME},
    [THREAD_STACK_WAIT_CHANNEL] = {"wait_channel", "WCHAN", KIND_TEXT, UNIT_ID,
        "The kernel function that the thread is blocked in", "/proc/PID/task/TID/wchan",
        "the thread is not blocked", .flags = COLUMN_SEARCHED, .holds = HOLDS_NAME},
    [THREAD_STACK_WAIT_KIND] = {"wait_kind", "KIND", KIND_TEXT, UNIT_ID,
        "file, device, pipe, socket, poll, lock, gil, condition, semaphore, futex, thread, child, "
        "sleep or signal", CALL_SOURCE, UNKNOWN_WAIT, .holds = HOLDS_NAME},
    [THREAD_STACK_WAITS_ON] = {"waits_on", "WAITS ON", KIND_TEXT, UNIT_ID,
        "What the thread waits on: a file's path, a peer's address, a lock, the GIL and so on",
        CALL_SOURCE, UNKNOWN_WAIT, .flags = COLUMN_SEARCHED, .priority = 17, .holds = HOLDS_SECRET},
    [THREAD_STACK_WAITED] = {"waited_seconds", "WAITED", KIND_AGE, UNIT_SECONDS,
        "The thread has not run for at least this long: since hwtop first saw it in this wait",
        STATUS_SOURCE, "the thread was not in this wait at the previous reading",
        .flags = COLUMN_OPTIONAL, .priority = 8},
    [THREAD_STACK_NOTE] = {"note", "NOTE", KIND_TEXT, UNIT_ID,
        "Why a part of the stack is missing", "hwtop", "the thread has no note",
        .flags = COLUMN_OPTIONAL, .priority = 7, .holds = HOLDS_NOTE},
    [THREAD_STACK_FRAMES] = {"stack", "STACK", KIND_TEXT, UNIT_ID,
        "Python, native and kernel frames, outermost first, separated by semicolons; kernel "
        "functions end in _[k]", "the process's memory, and /proc/PID/task/TID/stack",
        "the thread has no frame that could be read", .flags = COLUMN_SEARCHED | COLUMN_LONG,
        .priority = 20, .holds = HOLDS_STACK},
    [THREAD_STACK_SWITCHES] = {"switches", "SWITCHES", KIND_GAUGE, UNIT_COUNT,
        .flags = COLUMN_INTERNAL},
    [THREAD_STACK_FIRST_SEEN] = {"first_seen", "SEEN", KIND_AGE, UNIT_SECONDS,
        .flags = COLUMN_INTERNAL},
    [THREAD_STACK_KEPT] = {"kept_seconds", "KEPT", KIND_AGE, UNIT_SECONDS,
        "For a stack that was taken as evidence: how long before this reading it was taken",
        "hwtop", "the stack was read on request", .flags = COLUMN_OPTIONAL, .after = "waited_seconds",
        .added = 1},
    [THREAD_STACK_FILE_SERVER] = {"file_server", "FILE SERVER", KIND_TEXT, UNIT_ID,
        "The NFS, Lustre or FUSE server that the thread waits for, and whether it is silent",
        "the table mount_waiters", "the thread is not known to wait for a file server",
        .flags = COLUMN_OPTIONAL | COLUMN_SEARCHED, .priority = 13, .after = "waits_on", .added = 2,
        .holds = HOLDS_SECRET},
};
// clang-format on

const struct table_spec thread_stack_spec = {
    .name = "thread_stacks",
    .help = "With --stacks: where each thread of the chosen processes is now. A recording also has "
            "the stacks that were taken as evidence.",
    COLUMNS(columns),
    .on_request = true,
};

static const char *const kind_names[WAIT_KINDS] = {
    [WAIT_FILE] = "file",     [WAIT_DEVICE] = "device",       [WAIT_PIPE] = "pipe",
    [WAIT_SOCKET] = "socket", [WAIT_POLL] = "poll",           [WAIT_LOCK] = "lock",
    [WAIT_GIL] = "gil",       [WAIT_CONDITION] = "condition", [WAIT_SEMAPHORE] = "semaphore",
    [WAIT_FUTEX] = "futex",   [WAIT_THREAD] = "thread",       [WAIT_CHILD] = "child",
    [WAIT_SLEEP] = "sleep",   [WAIT_SIGNAL] = "signal",
};

static void set_unless_empty(struct row *row, int column, const char *string)
{
    row_set_string(row, column, string && *string ? string : NULL);
}

/* A blocked thread whose count of context switches has not moved is still in the same wait. */
static void set_waited(const struct sample_context *ctx, struct row *row,
                       const struct thread_stack *thread)
{
    const struct row *earlier = table_find(sample_earlier(ctx, &thread_stack_spec), row->key);
    if (thread->state == 'R' || ctx->uptime_ns < 0)
        return;
    row_set_counter(row, THREAD_STACK_SWITCHES, thread->switches);
    row_set(row, THREAD_STACK_FIRST_SEEN, ctx->uptime_ns);
    if (!earlier || !row_cell_equal(earlier, row, THREAD_STACK_SWITCHES))
        return;
    row_copy_cell(row, THREAD_STACK_FIRST_SEEN, earlier, THREAD_STACK_FIRST_SEEN);
    row_copy_cell(row, THREAD_STACK_WAITED, earlier, THREAD_STACK_FIRST_SEEN);
}

static void set_thread_cells(struct row *row, const struct thread_stack *thread)
{
    row_set(row, THREAD_STACK_TID, thread->tid);
    row_set_string(row, THREAD_STACK_NAME, thread->name);
    row_set_string(row, THREAD_STACK_STATE, (char[]){thread->state, '\0'});
    if (thread->gil_is_known)
        row_set(row, THREAD_STACK_HOLDS_GIL, thread->holds_gil);
    set_unless_empty(row, THREAD_STACK_SYSCALL, thread->syscall);
    set_unless_empty(row, THREAD_STACK_WAIT_CHANNEL, thread->wait_channel);
    set_unless_empty(row, THREAD_STACK_WAIT_KIND, kind_names[thread->wait_kind]);
    set_unless_empty(row, THREAD_STACK_WAITS_ON, thread->waits_on);
    set_unless_empty(row, THREAD_STACK_FRAMES, thread->stack);
}

struct row *thread_stack_row(const struct sample_context *ctx, struct key process,
                             const struct process_stacks *stacks, const struct thread_stack *thread)
{
    const struct reason *reason = &stacks->reason;
    const struct row *owner = table_find(sample_latest(ctx, &process_spec), process);
    const struct row *launch = table_find(sample_latest(ctx, &process_launch_spec), process);
    char note[SENTENCE_SIZE + FIX_SIZE + 16];
    FORMAT(note, "%s%s%s", reason->sentence, *reason->fix ? "; try: " : "", reason->fix);
    struct key key = {process.id << 32 | (uint32_t)thread->tid, process.generation};
    struct row *row = row_new(&thread_stack_spec, key);
    row_set(row, THREAD_STACK_PID, (int64_t)process.id);
    if (owner)
        row_copy_cell(row, THREAD_STACK_TITLE, owner, PROCESS_TITLE);
    if (launch)
        row_copy_cell(row, THREAD_STACK_RANK, launch, LAUNCH_RANK);
    set_thread_cells(row, thread);
    char server[SERVER_NOTE_SIZE];
    row_set_string(row, THREAD_STACK_FILE_SERVER,
                   describe_file_server(server, ctx, process, thread->tid, thread->waits_on));
    set_unless_empty(row, THREAD_STACK_NOTE, *note ? note : thread->note);
    return row;
}

void thread_stacks_add(const struct sample_context *ctx, struct table *table, struct key process,
                       const struct process_stacks *stacks)
{
    const struct reason *reason = &stacks->reason;
    if (!stacks->threads.count)
        table_set_reason(table, WHOLE_TABLE, WHOLE_TABLE, reason);
    vector_each(thread, &stacks->threads) {
        struct row *row = thread_stack_row(ctx, process, stacks, thread);
        set_waited(ctx, row, thread);
        sample_take_row(ctx, table, row);
        if (thread->stack)
            continue;
        table_set_reason(table, THREAD_STACK_SYSCALL, THREAD_STACK_WAITS_ON, reason);
        table_set_reason(table, THREAD_STACK_FRAMES, THREAD_STACK_FRAMES, reason);
    }
    table_set_reason(table, THREAD_STACK_HOLDS_GIL, THREAD_STACK_HOLDS_GIL, reason);
}
