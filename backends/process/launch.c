/*
 * The `process_launch` table: a process's rank, and the other variables that explain a job.
 *
 * An environment is read once for each program that a process runs. That read costs as much as all
 * other files of a process, and most processes are no part of a job. So unless these columns are
 * printed or recorded, only the likely members of a job are read, and the rows that show them.
 */
#include "backends/common/process_memory.h"
#include "backends/common/procfs.h"
#include "backends/process/environment.h"
#include "backends/process/launch_variables.h"
#include "backends/process/title.h"

#define PYTHON_CPU_NS \
    (5 * MILLISECOND) /* less than Python needs to start, more than an idle fork */
#define BUSY_CPU_NS SECOND
#define UNASKED_READS_PER_SAMPLE 64
#define MAX_ANCESTORS 64

// clang-format off
#define ENVIRON "/proc/PID/environ"
#define NO_RANK "no launcher has given the process a rank"

static const struct column columns[] = {
    [LAUNCH_RANK] = {"rank", "RANK", KIND_GAUGE, UNIT_ID,
        "The rank that torchrun, Slurm or an MPI launcher gave the process; a rank's children, "
        "such as loader workers, have it too", ENVIRON, NO_RANK, .flags = COLUMN_OPTIONAL,
        .priority = 16, .after = "ppid", .added = 2, .holds = HOLDS_SECRET},
    [LAUNCH_LOCAL_RANK] = {"local_rank", "LOCAL-RANK", KIND_GAUGE, UNIT_ID,
        "The process's number among the ranks on this host", ENVIRON, NO_RANK,
        .flags = COLUMN_OPTIONAL, .added = 3, .holds = HOLDS_SECRET},
    [LAUNCH_WORLD_SIZE] = {"world_size", "WORLD", KIND_GAUGE, UNIT_ID,
        "The number of ranks in the launch, on all hosts", ENVIRON, NO_RANK,
        .flags = COLUMN_OPTIONAL, .added = 4, .holds = HOLDS_SECRET},
    [LAUNCH_ID] = {"launch", "LAUNCH", KIND_TEXT, UNIT_ID,
        "The kind of launcher, and its id for the launch if it gives one, such as slurm:4211:0",
        ENVIRON, NO_RANK, .flags = COLUMN_OPTIONAL, .added = 5, .holds = HOLDS_SECRET},
    [LAUNCH_LAUNCHER] = {"launcher_pid", "LAUNCHER", KIND_GAUGE, UNIT_ID,
        "The process that started the rank: its nearest ancestor without that rank", ENVIRON,
        NO_RANK, .flags = COLUMN_OPTIONAL, .added = 6},
    [LAUNCH_VISIBLE_DEVICES] = {"visible_devices", "VISIBLE-DEVICES", KIND_TEXT, UNIT_ID,
        "CUDA_VISIBLE_DEVICES and each other variable that ends in _VISIBLE_DEVICES, as NAME=VALUE",
        ENVIRON, "no such variable is set", .flags = COLUMN_OPTIONAL, .added = 7,
        .holds = HOLDS_SECRET},
    [LAUNCH_OMP_THREADS] = {"omp_num_threads", "OMP-THREADS", KIND_GAUGE, UNIT_ID,
        "The value of OMP_NUM_THREADS", ENVIRON, "OMP_NUM_THREADS is not set", .flags = COLUMN_OPTIONAL,
        .added = 8, .holds = HOLDS_SECRET},
};
// clang-format on

const struct table_spec process_launch_spec = {
    .name = "process_launch",
    .extends = "processes",
    COLUMNS(columns),
};

/* A process whose environment has been read, or is about to be. */
struct known_process {
    uint64_t pid;
    struct text *command; /* at that read; another command may mean an exec */
    struct row *row;      /* NULL if the process has none of the variables */
};

struct state {
    VECTOR(struct known_process) known; /* by pid */
    VECTOR(const struct row *) due;     /* rows of `processes`, in this sample */
    struct table *processes;            /* as they were in the previous sample */
    int_vector parents; /* sorted: ranks and launchers, whose children are likely members */
    bool is_wanted, reads_all;
    bool must_scan; /* a process that has not changed may be due */
    bool has_changed, was_denied, has_timed_out;
    struct sample_context *ctx;
};

struct pending_read {
    struct state *state;
    const struct row *process;
};

static struct known_process *find_known(const struct state *state, uint64_t pid)
{
    return vector_search(&state->known, &pid, compare_u64s);
}

static struct known_process *remember(struct state *state, const struct row *process)
{
    uint64_t pid = process->key.id;
    size_t at = vector_lower_bound(&state->known, &pid, compare_u64s);
    if (at == state->known.count || state->known.items[at].pid != pid)
        vector_insert(&state->known, at, (struct known_process){pid});
    struct known_process *known = &state->known.items[at];
    text_unref(known->command);
    known->command = text_ref(row_text(process, PROCESS_COMMAND));
    return known;
}

static void forget(struct state *state, const struct row *process)
{
    struct known_process *known = find_known(state, process->key.id);
    if (!known)
        return;
    state->has_changed |= known->row != NULL;
    text_unref(known->command);
    row_unref(known->row);
    size_t at = (size_t)(known - state->known.items);
    vector_remove(&state->known, at);
}

static bool is_likely_member(const struct state *state, const struct row *process)
{
    int64_t cpu_ns = row_number(process, PROCESS_CPU);
    int ppid = (int)row_number(process, PROCESS_PPID);
    return cpu_ns >= BUSY_CPU_NS || vector_search(&state->parents, &ppid, compare_ints) ||
           (cpu_ns >= PYTHON_CPU_NS && command_runs_python(row_string(process, PROCESS_COMMAND)));
}

/* Whether the process runs a program whose environment can be read, and has not been. */
static bool is_unread(const struct state *state, const struct row *process)
{
    const struct known_process *known = find_known(state, process->key.id);
    const struct text *command = row_text(process, PROCESS_COMMAND);
    return command && !(known && text_equal(known->command, command)) &&
           row_number(process, PROCESS_VIRTUAL) && !row_number(process, PROCESS_STALE);
}

static bool is_shown(const struct state *state, int pid)
{
    const struct request *request = state->ctx->request;
    return ints_contain(&request->focus, pid) ||
           (state->is_wanted && ints_contain(&request->watched, pid));
}

static void consider(struct state *state, const struct row *process)
{
    bool matters = state->reads_all || is_likely_member(state, process) ||
                   find_known(state, process->key.id) || is_shown(state, (int)process->key.id);
    const int_vector *chosen = &state->ctx->collect->filter->pids;
    bool is_chosen = !chosen->count || ints_contain(chosen, (int)process->key.id);
    bool has_stacks = ints_contain(&state->ctx->request->stack_pids, (int)process->key.id);
    if (!((matters && is_chosen) || has_stacks) || !is_unread(state, process))
        return;
    if (state->reads_all || state->due.count < UNASKED_READS_PER_SAMPLE)
        vector_push(&state->due, process);
    else
        state->must_scan = true;
}

static bool shows_unread(const struct state *state, const int_vector *pids)
{
    vector_each(pid, pids) {
        const struct row *process = table_find_id(state->processes, (uint64_t)*pid);
        if (process && is_unread(state, process))
            return true;
    }
    return false;
}

static void forget_if_removed(void *context, const struct row *before, const struct row *now)
{
    if (!now)
        forget(context, before);
}

static void consider_if_present(void *context, const struct row *before, const struct row *now)
{
    if (now)
        consider(context, now);
}

static void take_environment(void *context, int result, struct buffer *environment)
{
    const struct pending_read *read = context;
    struct state *state = read->state;
    if (result == CALL_TIMED_OUT || is_shortage(result)) {
        state->must_scan = state->has_timed_out = true;
        return;
    }
    struct known_process *known = remember(state, read->process);
    state->was_denied |= is_denial(result);
    /* A process that is exiting, or that has changed its title, keeps what was read before. */
    if (known->row && (!environment->length || environment_is_overwritten(environment)))
        return;

    struct row *row = row_new(&process_launch_spec, read->process->key);
    launch_variables_apply(row, environment, row_string(read->process, PROCESS_TITLE));
    state->has_changed |= known->row || row->known;
    row_unref(known->row);
    known->row = row->known ? row_ref(row) : NULL;
    row_unref(row);
}

static void read_due(struct state *state)
{
    struct pending_read *reads = xcalloc(state->due.count + 1, sizeof *reads);
    for (size_t i = 0; i < state->due.count; i++) {
        reads[i] = (struct pending_read){state, state->due.items[i]};
        environment_read(state->ctx, process_living_thread(reads[i].process), take_environment,
                         &reads[i]);
    }
    timed_calls_finish(state->ctx->timed_calls);
    free(reads);
}

/* Reads the process now if it has not been read. NULL if it has no rank. */
static struct row *ranked_row(struct state *state, const struct row *process)
{
    if (is_unread(state, process)) {
        struct pending_read read = {state, process};
        environment_read(state->ctx, process_living_thread(process), take_environment, &read);
        timed_calls_finish(state->ctx->timed_calls);
    }
    const struct known_process *known = find_known(state, process->key.id);
    return known && known->row && row_has(known->row, LAUNCH_RANK) ? known->row : NULL;
}

/* Sets the launcher in the new row of a rank, and in those of its ancestors that it reads. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_ANCESTORS bounds the depth
static int64_t find_launcher(struct state *state, const struct row *process, struct row *row,
                             int depth)
{
    if (row_has(row, LAUNCH_LAUNCHER))
        return row_number(row, LAUNCH_LAUNCHER);
    int64_t launcher = row_number(process, PROCESS_PPID);
    const struct row *parent = table_find_id(state->processes, (uint64_t)launcher);
    struct row *its = parent && depth < MAX_ANCESTORS ? ranked_row(state, parent) : NULL;
    if (its && row_cell_equal(its, row, LAUNCH_RANK) && row_cell_equal(its, row, LAUNCH_ID))
        launcher = find_launcher(state, parent, its, depth + 1);
    else if (its)
        find_launcher(state, parent, its, depth + 1);
    row_set(row, LAUNCH_LAUNCHER, launcher);
    return launcher;
}

static void find_launchers(struct state *state)
{
    vector_each(process, &state->due) {
        const struct known_process *known = find_known(state, (*process)->key.id);
        if (!known || !known->row || !row_has(known->row, LAUNCH_RANK))
            continue;
        find_launcher(state, *process, known->row, 0);
        state->must_scan |= !state->reads_all; /* for the other ranks, which may be idle */
    }
}

static void list_parents(struct state *state)
{
    state->parents.count = 0;
    vector_each(known, &state->known) {
        if (!known->row || !row_has(known->row, LAUNCH_RANK))
            continue;
        vector_push(&state->parents, (int)known->pid);
        if (row_number(known->row, LAUNCH_LAUNCHER) > 1) /* init adopts all orphans */
            vector_push(&state->parents, (int)row_number(known->row, LAUNCH_LAUNCHER));
    }
    vector_sort(&state->parents, compare_ints);
}

static void publish(struct state *state)
{
    struct table *table = sample_begin(state->ctx, &process_launch_spec);
    const struct table *earlier = sample_earlier(state->ctx, &process_launch_spec);
    if (state->has_changed || !earlier) {
        list_parents(state);
        vector_each(known, &state->known)
            if (known->row)
                table_share_next(table, known->row);
    } else {
        vector_each(row, &earlier->rows)
            table_share_next(table, *row);
    }
    if (state->has_timed_out)
        table_set_missing(table, WHOLE_TABLE, REASON_TIMED_OUT,
                          "a read of a process's environment has not returned");
    /* A process of root that denies root is rare, and would hide the usual cause. */
    if (state->was_denied && process_denied_reason()->code == REASON_NEEDS_ROOT)
        table_set_reason(table, WHOLE_TABLE, WHOLE_TABLE, process_denied_reason());
}

static void close_launches(void *memory)
{
    struct state *state = memory;
    vector_each(known, &state->known) {
        text_unref(known->command);
        row_unref(known->row);
    }
    vector_free(&state->known);
    vector_free(&state->due);
    vector_free(&state->parents);
    table_unref(state->processes);
    *state = (struct state){0};
}

static void sample_launches(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    struct reason reason;
    if (!process_memory_is_allowed(&reason)) {
        close_launches(state);
        table_set_reason(sample_begin(ctx, &process_launch_spec), WHOLE_TABLE, WHOLE_TABLE,
                         &reason);
        return;
    }
    struct table *earlier = state->processes;
    state->ctx = ctx;
    state->processes = table_ref(sample_latest(ctx, &process_spec));
    state->is_wanted = sample_wants(ctx, &process_launch_spec);
    bool reads_all = state->is_wanted && !ctx->request->watched.count;
    bool scans = state->must_scan || (reads_all && !state->reads_all) ||
                 shows_unread(state, &ctx->request->focus) ||
                 shows_unread(state, &ctx->request->stack_pids) ||
                 (state->is_wanted && shows_unread(state, &ctx->request->watched));
    state->reads_all = reads_all;
    state->must_scan = state->has_changed = state->has_timed_out = false;
    state->due.count = 0;

    if (state->known.count)
        table_diff(earlier, state->processes, forget_if_removed, state);
    table_diff(scans ? NULL : earlier, state->processes, consider_if_present, state);
    table_unref(earlier);
    read_due(state);
    find_launchers(state);
    publish(state);
}

const struct backend launch_backend = {
    .tables = {&process_launch_spec},
    .state_size = sizeof(struct state),
    .sample = sample_launches,
    .close = close_launches,
};
