/*
 * The back end of `thread_stacks`. It chooses the processes, and reads them in the background.
 * The table has the latest reading that was asked for, and the evidence of all other processes.
 */
#include <unistd.h>

#include "backends/process/columns.h"
#include "backends/trace/threads/columns.h"
#include "backends/trace/threads/evidence.h"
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
/* As memory fills, evidence is taken several times, and the symbols are needed again. */
#define CACHE_LIFETIME (60 * SECOND)

struct target {
    struct stack_query query;
    struct process_stacks stacks;
    bool is_asked, is_evidence;
    struct key finding;
    int64_t read_ns;
};

struct reading {
    struct stack_reader *reader;
    VECTOR(struct target) targets;
    size_t left_out;
    bool is_asked;
    int64_t took_ns;
    int64_t evidence_cpu_ns; /* what the processes that nobody asked for may cost */
};

struct state {
    struct background *background; /* NULL until the first reading */
    struct reading *reading;       /* not to be touched while the background read runs */
    struct evidence evidence;
    int_vector pids;           /* of the request that the latest reading was begun for */
    bool is_asked, is_refused; /* the request of the latest sample */
    bool is_outdated;          /* the request has changed since the running read began */
    int64_t asked_ns, taken_ns, took_ns, shortest_ns;
    int64_t evidence_ns; /* when evidence was last taken */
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
        if (monotonic_ns() - start_ns >= READING_LIMIT)
            reading->left_out += target->is_asked;
        else if (target->is_asked || reading->evidence_cpu_ns > 0)
            stack_reader_read(reading->reader, &target->query, &target->stacks);
        target->read_ns = monotonic_ns();
        if (target->is_asked)
            target->stacks.cpu_ns = 0;
        reading->evidence_cpu_ns -= target->stacks.cpu_ns;
    }
    reading->took_ns = monotonic_ns() - start_ns;
}

static struct target *find_target(const struct reading *reading, struct key process)
{
    vector_each(target, &reading->targets)
        if (key_equal(target->query.process, process))
            return target;
    return NULL;
}

/* `asked` is NULL if the table has no reading that was asked for. */
static void add_evidence(const struct state *state, struct table *table,
                         const struct reading *asked)
{
    vector_each(kept, &state->evidence.kept) {
        const struct target *target = asked ? find_target(asked, kept->suspect.process) : NULL;
        if (!target || !target->is_asked)
            vector_each(thread, &kept->threads->rows)
                table_share(table, *thread);
    }
}

static void publish_only_evidence(const struct state *state, struct sample_context *ctx)
{
    sample_drop(ctx, &thread_stack_spec);
    if (!state->evidence.kept.count)
        return;
    struct table *table = sample_begin(ctx, &thread_stack_spec);
    add_evidence(state, table, NULL);
    if (state->is_asked)
        table_set_missing(table, WHOLE_TABLE, REASON_PENDING, "the stacks are being read");
}

static void publish_reading(struct state *state, struct sample_context *ctx,
                            const struct reading *reading)
{
    struct table *table = sample_begin(ctx, &thread_stack_spec);
    if (reading->left_out)
        table_set_missing(table, WHOLE_TABLE, REASON_LIMIT,
                          "%zu processes are left out: one reading takes at most %d processes and "
                          "%d seconds",
                          reading->left_out, MAX_PROCESSES, (int)(READING_LIMIT / SECOND));
    vector_each(target, &reading->targets)
        if (target->is_asked)
            thread_stacks_add(ctx, table, target->query.process, &target->stacks);
    add_evidence(state, table, reading);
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

static void take_reading(void *context, void *work)
{
    const struct taker *taker = context;
    struct reading *reading = work;
    struct state *state = taker->state;
    vector_each(target, &reading->targets) {
        if (!target->is_evidence)
            continue;
        evidence_keep(&state->evidence, taker->ctx,
                      (struct suspect){target->query.process, target->finding}, &target->stacks,
                      target->read_ns);
        state->evidence_ns = monotonic_ns();
    }
    if (reading->is_asked && !state->is_outdated)
        publish_reading(state, taker->ctx, reading);
    else
        publish_only_evidence(state, taker->ctx);
    clear_targets(reading);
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

static struct target *add_target(struct reading *reading, const struct sample_context *ctx,
                                 struct key process)
{
    const struct table *processes = sample_latest(ctx, &process_spec);
    struct target *target = vector_push(&reading->targets, (struct target){{process}});
    add_relatives(processes, table_find(processes, process), &target->query.relatives);
    return target;
}

static void add_suspect(struct reading *reading, const struct sample_context *ctx,
                        struct suspect suspect)
{
    struct target *target = find_target(reading, suspect.process);
    if (!target) {
        target = add_target(reading, ctx, suspect.process);
        target->query.most_threads = MAX_EVIDENCE_THREADS;
    }
    target->is_evidence = true;
    target->finding = suspect.finding;
}

static void add_asked_targets(struct reading *reading, const struct sample_context *ctx)
{
    const struct filter requested = {.pids = ctx->request->stack_pids};
    const struct filter *filter = requested.pids.count ? &requested : ctx->collect->filter;
    struct view view = {0};
    view_build(&view, ctx->snapshot,
               &(struct query){schema_relation(ctx->snapshot->schema, "processes"), filter});
    vector_each(pair, &view.rows) {
        if (process_is_gone(pair->now) ||
            ((int)pair->now->key.id == getpid() && !filter->pids.count))
            continue;
        if (reading->targets.count == MAX_PROCESSES)
            reading->left_out++;
        else
            add_target(reading, ctx, pair->now->key)->is_asked = true;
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
    int64_t period_ns = CLAMP((now_ns - state->asked_ns) / 4, SHORTEST_PERIOD, LONGEST_PERIOD);
    return rested_ns >= MAX(period_ns, PERIODIC_SHARE * state->shortest_ns) ? SCREEN_WAIT : -1;
}

/* Evidence is read together with what was asked for, so that one table has one time. */
static void begin_reading(struct state *state, struct sample_context *ctx, int64_t wait_ns)
{
    static const struct background_ops ops = {read_targets, take_reading, release_reading};
    suspect_vector suspects = {0};
    struct reason impossible;
    bool keeps_evidence = ctx->collect->keeps_evidence && ctx->root->real_procfs &&
                          (!state->is_asked || ctx->request->stack_pids.count);
    int64_t cpu_ns = keeps_evidence ? evidence_choose(&state->evidence, ctx, &suspects) : 0;
    if (state->is_asked || (suspects.count && stacks_are_possible(ctx->root, &impossible))) {
        if (!state->background) {
            state->reading = xcalloc(1, sizeof *state->reading);
            state->reading->reader = stack_reader_new(ctx->root);
            state->background = background_new(&ops, state->reading);
        }
        state->is_outdated = false;
        state->reading->is_asked = state->is_asked;
        state->reading->evidence_cpu_ns = cpu_ns;
        if (state->is_asked)
            add_asked_targets(state->reading, ctx);
        vector_each(suspect, &suspects)
            add_suspect(state->reading, ctx, *suspect);
        background_read(state->background, wait_ns, &(struct taker){state, ctx});
    }
    vector_free(&suspects);
}

/* Whether a reading is asked for, and can be made. If it cannot, `reason` says why. */
static bool check_request(const struct sample_context *ctx, struct reason *reason)
{
    if (!sample_wants(ctx, &thread_stack_spec) || !stacks_are_possible(ctx->root, reason))
        return false;
    if (ctx->request->stack_pids.count || filter_has_scope(ctx->collect->filter))
        return true;
    reason_set(reason, REASON_NOT_REQUESTED,
               "collected only for processes chosen with -p, -u, --name, --container or --cgroup");
    return false;
}

static void update_request(struct state *state, struct sample_context *ctx, struct reason *refusal)
{
    bool was_asked = state->is_asked, was_refused = state->is_refused;
    bool is_asked = state->is_asked = check_request(ctx, refusal);
    state->is_refused = refusal->code != REASON_NONE;
    if (is_asked && !was_asked) {
        state->asked_ns = monotonic_ns();
        state->taken_ns = state->took_ns = state->shortest_ns = 0;
    }
    bool is_same_request = follow_request(state, ctx->request) && is_asked == was_asked;
    bool has_expired = evidence_expire(&state->evidence, ctx);
    state->is_outdated |= !is_same_request;
    if (!is_same_request || was_refused || (has_expired && !is_asked))
        publish_only_evidence(state, ctx);
}

static void advance_reading(struct state *state, struct sample_context *ctx)
{
    if (state->background) {
        if (background_running_ns(state->background) ||
            (background_collect(state->background, &(struct taker){state, ctx}) &&
             state->is_asked && !state->is_outdated))
            return;
        if (!state->is_asked && monotonic_ns() - state->evidence_ns > CACHE_LIFETIME)
            stack_reader_drop_caches(state->reading->reader);
    }
    int64_t wait_ns = state->is_asked ? plan_reading(state, ctx) : SCREEN_WAIT;
    if (wait_ns >= 0)
        begin_reading(state, ctx, wait_ns);
}

static void sample_stacks(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    struct reason refusal = {0};
    update_request(state, ctx, &refusal);
    advance_reading(state, ctx);
    if (state->is_refused) {
        struct table *table = sample_begin(ctx, &thread_stack_spec);
        table_set_reason(table, WHOLE_TABLE, WHOLE_TABLE, &refusal);
        add_evidence(state, table, NULL);
    }
    /* A recording has a table on request only if it was asked for. */
    if (state->evidence.kept.count)
        slots_add(&ctx->snapshot->asked,
                  schema_slot(ctx->snapshot->schema, thread_stack_spec.name));
}

static void close_stacks(void *memory)
{
    struct state *state = memory;
    background_free(state->background);
    evidence_free(&state->evidence);
    vector_free(&state->pids);
}

const struct backend thread_stack_backend = {
    .tables = {&thread_stack_spec},
    .follows_focus = true,
    .runs_unasked = true,
    .state_size = sizeof(struct state),
    .sample = sample_stacks,
    .close = close_stacks,
};
