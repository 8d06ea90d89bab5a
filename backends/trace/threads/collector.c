/* The back end of `thread_stacks`. It chooses the processes, and reads them in the background. */
#include <unistd.h>

#include "backends/process/columns.h"
#include "backends/trace/threads/columns.h"
#include "query/view.h"

#define MAX_PROCESSES 1024
#define MAX_RELATIVES 32
#define READING_LIMIT (30 * SECOND) /* no further process is begun after this */
#define SCREEN_WAIT (30 * MILLISECOND)
/* Periodic readings come further apart as the run gets older, within these bounds. */
#define SHORTEST_PERIOD (500 * MILLISECOND)
#define LONGEST_PERIOD (10 * SECOND)
/* Readings that nobody waits for take at most this part of the time. */
#define SCREEN_SHARE 5
#define PERIODIC_SHARE 50

struct target {
    struct stack_query query;
    struct process_stacks stacks;
};

struct reading {
    struct stack_reader *reader;
    VECTOR(struct target) targets;
    size_t left_out;
    int64_t took_ns;
};

struct state {
    struct reason impossible;
    struct background *background;
    struct reading *reading; /* not to be touched while the background read runs */
    int_vector pids;         /* of the request that the latest reading was begun for */
    bool is_outdated;        /* the request has changed since the running read began */
    int64_t opened_ns, taken_ns, took_ns, shortest_ns;
};

struct taker {
    struct state *state;
    struct sample_context *ctx;
};

static void read_targets(void *work)
{
    struct reading *reading = work;
    int64_t start_ns = monotonic_ns();
    vector_each(target, &reading->targets) {
        if (monotonic_ns() - start_ns < READING_LIMIT)
            stack_reader_read(reading->reader, &target->query, &target->stacks);
        else
            reading->left_out++;
    }
    reading->took_ns = monotonic_ns() - start_ns;
}

static void take_reading(void *context, void *work)
{
    const struct taker *taker = context;
    const struct reading *reading = work;
    struct state *state = taker->state;
    if (state->is_outdated)
        return;
    struct table *table = sample_begin(taker->ctx, &thread_stack_spec);
    if (reading->left_out)
        table_set_missing(table, WHOLE_TABLE, REASON_LIMIT,
                          "%zu processes are left out: one reading takes at most %d processes and "
                          "%d seconds",
                          reading->left_out, MAX_PROCESSES, (int)(READING_LIMIT / SECOND));
    vector_each(target, &reading->targets)
        thread_stacks_add(taker->ctx, table, target->query.process, &target->stacks);
    /* One slow reading, such as the first, which loads the symbols, must not delay the next. */
    state->shortest_ns = MIN(state->took_ns, reading->took_ns);
    state->took_ns = reading->took_ns;
    state->taken_ns = monotonic_ns();
}

static void clear_targets(struct reading *reading)
{
    vector_each(target, &reading->targets) {
        stack_query_free(&target->query);
        process_stacks_free(&target->stacks);
    }
    vector_free(&reading->targets);
    reading->left_out = 0;
}

static void release_reading(void *work)
{
    struct reading *reading = work;
    clear_targets(reading);
    stack_reader_free(reading->reader);
    free(reading);
}

/* The other end of a pipe is usually in a child, in the parent, or in a sibling. */
static void add_relatives(const struct table *processes, const struct row *process,
                          int_vector *relatives)
{
    int64_t pid = (int64_t)process->key.id, parent = row_number(process, PROCESS_PPID);
    vector_each(other, &processes->rows)
        if (row_number(*other, PROCESS_PPID) == pid && relatives->count < MAX_RELATIVES / 2)
            vector_push(relatives, (int)(*other)->key.id);
    vector_push(relatives, (int)parent);
    vector_each(other, &processes->rows)
        if (parent > 1 && row_number(*other, PROCESS_PPID) == parent && *other != process &&
            relatives->count < MAX_RELATIVES)
            vector_push(relatives, (int)(*other)->key.id);
}

static void choose_targets(struct reading *reading, const struct sample_context *ctx)
{
    const struct filter requested = {.pids = ctx->request->stack_pids};
    const struct filter *filter = requested.pids.count ? &requested : ctx->collect->filter;
    struct view view = {0};
    view_build(&view, ctx->snapshot,
               &(struct query){schema_relation(ctx->snapshot->schema, "processes"), filter});
    clear_targets(reading);
    vector_each(pair, &view.rows) {
        if (process_is_gone(pair->now) ||
            ((int)pair->now->key.id == getpid() && !filter->pids.count))
            continue;
        if (reading->targets.count == MAX_PROCESSES) {
            reading->left_out++;
            continue;
        }
        struct target *target = vector_push(&reading->targets, (struct target){{pair->now->key}});
        add_relatives(sample_latest(ctx, &process_spec), pair->now, &target->query.relatives);
    }
    view_free(&view);
}

static bool follow_request(struct state *state, const struct request *request)
{
    const int_vector *pids = &request->stack_pids;
    bool overlaps = !pids->count && !state->pids.count;
    vector_each(pid, pids)
        overlaps |= ints_contain(&state->pids, *pid);
    bool asks_more = false;
    vector_each(pid, pids)
        asks_more |= !ints_contain(&state->pids, *pid);
    vector_copy(&state->pids, pids);
    state->taken_ns = asks_more ? 0 : state->taken_ns;
    return overlaps;
}

/* How long to wait for a reading that begins now, or -1 if none is due. */
static int64_t plan_reading(const struct state *state, const struct sample_context *ctx)
{
    int64_t now_ns = monotonic_ns(), rested_ns = now_ns - state->taken_ns;
    if (ctx->request->stack_pids.count)
        return rested_ns >= SCREEN_SHARE * state->shortest_ns ? SCREEN_WAIT : -1;
    /* A run without a screen begins with two samples that no sink gets. */
    if (ctx->snapshot->sequence < 2)
        return -1;
    if (!ctx->collect->periodic_stacks || (!state->taken_ns && !ctx->collect->job))
        return 2 * READING_LIMIT;
    int64_t period_ns = CLAMP((now_ns - state->opened_ns) / 4, SHORTEST_PERIOD, LONGEST_PERIOD);
    return rested_ns >= MAX(period_ns, PERIODIC_SHARE * state->shortest_ns) ? SCREEN_WAIT : -1;
}

static void sample_stacks(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    struct taker taker = {state, ctx};
    if (!state->background) {
        table_set_reason(sample_begin(ctx, &thread_stack_spec), WHOLE_TABLE, WHOLE_TABLE,
                         &state->impossible);
        return;
    }
    if (!ctx->request->stack_pids.count && !filter_has_scope(ctx->collect->filter)) {
        table_set_missing(sample_begin(ctx, &thread_stack_spec), WHOLE_TABLE, REASON_NOT_REQUESTED,
                          "collected only for processes chosen with -p, -u, --name, --container or "
                          "--cgroup");
        return;
    }
    if (!follow_request(state, ctx->request)) {
        state->is_outdated = true;
        sample_drop(ctx, &thread_stack_spec);
    }
    if (background_running_ns(state->background) ||
        (background_collect(state->background, &taker) && !state->is_outdated))
        return;
    int64_t wait_ns = plan_reading(state, ctx);
    if (wait_ns < 0)
        return;
    state->is_outdated = false;
    choose_targets(state->reading, ctx);
    background_read(state->background, wait_ns, &taker);
}

static void open_stacks(void *memory, const struct sysroot *root)
{
    static const struct background_ops ops = {read_targets, take_reading, release_reading};
    struct state *state = memory;
    if (!stacks_are_possible(root, &state->impossible))
        return;
    state->reading = xcalloc(1, sizeof *state->reading);
    state->reading->reader = stack_reader_new(root);
    state->background = background_new(&ops, state->reading);
    state->opened_ns = monotonic_ns();
}

static void close_stacks(void *memory)
{
    struct state *state = memory;
    background_free(state->background);
    vector_free(&state->pids);
}

const struct backend thread_stack_backend = {
    .tables = {&thread_stack_spec},
    .follows_focus = true,
    .state_size = sizeof(struct state),
    .open = open_stacks,
    .sample = sample_stacks,
    .close = close_stacks,
};
