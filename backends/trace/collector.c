/* The trace back end. It starts and stops tracers as they are requested, and reads them. */
#include "backends/cgroup/columns.h"
#include "backends/process/columns.h"
#include "backends/trace/tracer.h"
#include "query/aggregate.h"

struct tracing {
    VECTOR(struct tracer) tracers;
    struct trace_scope scope;
    struct buffer scope_text; /* for the `scope` column */
    int pid;
    uint64_t cgroup;
    bool has_scope;
};

static void stop_tracer(struct tracing *tracing, size_t index)
{
    tracer_stop(&tracing->tracers.items[index]);
    vector_remove(&tracing->tracers, index);
}

static void close_tracing(void *memory)
{
    struct tracing *tracing = memory;
    while (tracing->tracers.count)
        stop_tracer(tracing, 0);
    vector_free(&tracing->tracers);
    filter_free(&tracing->scope.filter);
    buffer_free(&tracing->scope_text);
}

static void narrow_to_process(struct tracing *tracing, const struct sample_context *ctx)
{
    const struct row *row =
        table_find_id(sample_latest(ctx, &process_spec), (uint64_t)tracing->pid);
    filter_free(&tracing->scope.filter);
    vector_push(&tracing->scope.filter.pids, tracing->pid);
    buffer_printf(&tracing->scope_text, "%d (%s)", tracing->pid,
                  row ? row_string(row, PROCESS_NAME) : "-");
}

static void narrow_to_cgroup(struct tracing *tracing, const struct row *row)
{
    tracing->scope.filter.scopes.count = 0;
    filter_set(&tracing->scope.filter.within, row_string(row, CGROUP_PATH));
    buffer_add_string(
        &tracing->scope_text,
        row_string(row, row_has(row, CGROUP_CONTAINER) ? CGROUP_CONTAINER : CGROUP_PATH));
}

/*
 * With --trace, the screen cannot change the scope, because the traces may be going to a recording.
 */
static void choose_scope(struct tracing *tracing, const struct sample_context *ctx)
{
    bool from_command_line = ctx->collect->traces.count;
    int pid = from_command_line ? 0 : ctx->request->traced_pid;
    uint64_t cgroup = from_command_line || pid ? 0 : ctx->request->cgroup;
    if (tracing->has_scope && pid == tracing->pid && cgroup == tracing->cgroup)
        return;
    close_tracing(tracing);
    const struct row *opened = table_find_id(sample_latest(ctx, &cgroup_spec), cgroup);
    *tracing = (struct tracing){.pid = pid, .cgroup = cgroup, .has_scope = !cgroup || opened};
    filter_copy(&tracing->scope.filter, ctx->collect->filter);
    if (pid)
        narrow_to_process(tracing, ctx);
    else if (cgroup && opened)
        narrow_to_cgroup(tracing, opened);
    else if (cgroup)
        buffer_add_string(&tracing->scope_text, "a cgroup that is gone");
    else
        filter_describe(ctx->collect->filter, &tracing->scope_text);
}

static void start_new_tracers(struct tracing *tracing, const trace_vector *traces)
{
    vector_each(trace, traces) {
        bool is_new = true;
        vector_each(tracer, &tracing->tracers)
            is_new &= !equals(tracer->trace.name, trace->name);
        if (!is_new)
            continue;
        struct tracer *tracer = vector_push(&tracing->tracers, (struct tracer){*trace});
        if (tracing->has_scope)
            tracer_start(tracer, &tracing->scope);
        else
            reason_set(&tracer->note, REASON_PENDING,
                       "the cgroup is gone; the trace starts when the cgroup returns");
        tracer->since_ns = monotonic_ns();
    }
}

static void apply_request(void *memory, const struct sample_context *ctx)
{
    struct tracing *tracing = memory;
    choose_scope(tracing, ctx);
    tracing->scope.root = ctx->root;
    tracing->scope.snapshot = ctx->snapshot;
    for (size_t i = tracing->tracers.count; i--;) {
        struct tracer *tracer = &tracing->tracers.items[i];
        if (traces_find(&ctx->collect->traces, tracer->trace.name) ||
            traces_find(&ctx->request->traces, tracer->trace.name))
            tracer_follow(tracer, &tracing->scope);
        else
            stop_tracer(tracing, i);
    }
    start_new_tracers(tracing, &ctx->collect->traces);
    start_new_tracers(tracing, &ctx->request->traces);
}

static void set_note(struct row *row, const struct tracer *tracer)
{
    const char *own = tracer->note.sentence, *python = tracer->python_note.sentence;
    char note[2 * SENTENCE_SIZE + 2];
    FORMAT(note, "%s%s%s", own, *own && *python ? "; " : "", python);
    row_set_string(row, STATUS_NOTE, *note ? note : NULL);
}

static void add_status(struct table *table, struct tracer *tracer, const char *scope_text)
{
    struct row *row = table_add(table, (struct key){hash_string(tracer->trace.name)});
    row_set_string(row, STATUS_TRACE, tracer->trace.name);
    row_set_string(row, STATUS_SCOPE,
                   *scope_text && !trace_kinds[tracer->trace.kind].ignores_scope
                       ? scope_text
                       : "the whole machine");
    row_set(row, STATUS_RUNNING, tracer->ops != NULL);
    row_set(row, STATUS_TIME, tracer->ops ? MAX(table->time_ns - tracer->since_ns, 0) : 0);
    set_note(row, tracer);
    if (tracer->ops) {
        row_set_counter(row, STATUS_EVENTS, tracer->events);
        row_set_counter(row, STATUS_LOST, tracer->lost);
    }
    if (tracer->python.stacks) {
        row_set_counter(row, STATUS_PYTHON, tracer->python.stacks);
        row_set_counter(row, STATUS_PYTHON_DROPPED, tracer->python.dropped);
        row_set_counter(row, STATUS_PYTHON_PARTIAL, tracer->python.partial);
    }
    tracer->python = (struct python_counts){0};
    tracer->since_ns = MAX(table->time_ns, tracer->since_ns);
    tracer->events = tracer->lost = 0;
}

static bool kind_fills_table(enum trace_kind kind, enum trace_table table)
{
    if (table >= SYSCALLS && table <= SYSCALLS_BY_NAME)
        return kind == TRACE_SYSCALLS;
    array_each(name, trace_kinds[kind].tables)
        if (*name && equals(*name, trace_specs[table].name))
            return true;
    return false;
}

/*
 * Without a reason, an empty or incomplete table would look as if little or nothing had happened.
 */
static void set_missing_reasons(struct table *rows, enum trace_table table,
                                const struct tracing *tracing)
{
    bool filled = false;
    vector_each(tracer, &tracing->tracers) {
        if (!kind_fills_table(tracer->trace.kind, table))
            continue;
        filled = true;
        struct reason reason = tracer->note;
        FORMAT(reason.sentence, "%s: %s", tracer->trace.name, tracer->note.sentence);
        if (tracer->lost)
            reason_set(&reason, REASON_LIMIT, "%s lost events, so the figures are too low",
                       tracer->trace.name);
        table_set_reason(rows, WHOLE_TABLE, WHOLE_TABLE, &reason);
    }
    for (enum trace_kind kind = 0; !filled && kind < TRACE_KINDS; kind++)
        if (kind_fills_table(kind, table))
            table_set_missing(rows, WHOLE_TABLE, REASON_NOT_REQUESTED, "not traced; see --trace %s",
                              trace_kinds[kind].name);
}

static void sample_traces(void *memory, struct sample_context *ctx)
{
    struct tracing *tracing = memory;
    struct trace_output output = {.is_last = job_is_over(ctx->collect->job, ctx->snapshot)};
    bool is_first = !tracing->tracers.count;
    apply_request(tracing, ctx);
    for (enum trace_table table = 0; table < TRACE_TABLES; table++)
        output.tables[table] = sample_begin(ctx, &trace_specs[table]);
    /*
     * The first call can come between samples. Its events would never be recorded, so they stay for
     * the next call.
     */
    if (!is_first)
        tracers_collect(tracing->tracers.items, tracing->tracers.count, &output);
    for (enum trace_table table = TRACES + 1; table < TRACE_TABLES; table++) {
        set_missing_reasons(output.tables[table], table, tracing);
        table_total(output.tables[table]);
    }
    vector_each(tracer, &tracing->tracers)
        add_status(output.tables[TRACES], tracer, tracing->scope_text.bytes);
}

const struct backend trace_backend = {
    .tables = {&trace_specs[TRACES], &trace_specs[SYSCALLS], &trace_specs[THREAD_SYSCALLS],
               &trace_specs[SYSCALLS_BY_CALL], &trace_specs[SYSCALLS_BY_NAME],
               &trace_specs[PTHREAD_CALLS], &trace_specs[KERNEL_FUNCTIONS],
               &trace_specs[HISTOGRAMS], &trace_specs[OPENS], &trace_specs[EXECS],
               &trace_specs[PROFILE], &trace_specs[PROFILE_FUNCTIONS], &trace_specs[OFFCPU]},
    .state_size = sizeof(struct tracing),
    .sample = sample_traces,
    .prepare = apply_request,
    .close = close_tracing,
};
