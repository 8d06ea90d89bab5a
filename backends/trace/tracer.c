#include "backends/trace/tracer.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backends/process/columns.h"
#include "backends/trace/bpf_object.h"
#include "backends/trace/prerequisites.h"
#include "query/view.h"

static const struct tracer_ops *const ops_of_kind[TRACE_KINDS] = {
    [TRACE_SYSCALLS] = &calls_ops,    [TRACE_LATENCY] = &calls_ops, [TRACE_SIZE] = &calls_ops,
    [TRACE_OPENS] = &files_ops,       [TRACE_EXECS] = &files_ops,   [TRACE_PROFILE] = &profile_ops,
    [TRACE_OFFCPU] = &offcpu_ops,     [TRACE_DISK] = &disk_ops,     [TRACE_PTHREAD] = &pthread_ops,
    [TRACE_FUNCTION] = &function_ops,
};

bool tracer_fail_errno(struct tracer *tracer, const char *action, int error)
{
    bool is_shortage = error == -ENOMEM || error == -EMFILE || error == -ENFILE ||
                       error == -EAGAIN || error == -E2BIG || error == -ENOSPC;
    if (error == -EPERM || error == -EACCES)
        reason_set_denied(&tracer->note, "%s: %s", action, strerror(-error));
    else
        reason_set(&tracer->note, is_shortage ? REASON_LIMIT : REASON_UNSUPPORTED, "%s: %s", action,
                   strerror(-error));
    return false;
}

static bool check_subject(struct tracer *tracer)
{
    struct buffer problem = {0};
    bool exists = trace_subject_exists(&tracer->trace, &problem);
    if (!exists)
        reason_set(&tracer->note, REASON_UNSUPPORTED, "%s", problem.bytes);
    buffer_free(&problem);
    return exists;
}

void tracer_start(struct tracer *tracer, const struct trace_scope *scope)
{
    if (!kind_is_possible(scope->root, tracer->trace.kind, &tracer->note) || !check_subject(tracer))
        return;
    tracer->ops = ops_of_kind[tracer->trace.kind];
    tracer->state = xcalloc(1, MAX(tracer->ops->state_size, 1));
    if (!tracer->ops->start(tracer, scope))
        tracer_stop(tracer);
}

void tracer_stop(struct tracer *tracer)
{
    if (tracer->ops && tracer->ops->stop)
        tracer->ops->stop(tracer);
    trace_bpf_free(tracer->bpf);
    free(tracer->state);
    tracer->ops = NULL;
    tracer->bpf = tracer->state = NULL;
}

/*
 * Only the kernel knows whether it can trace a function. So the trace is started for a moment, with
 * hwtop's children as its scope.
 */
bool trace_is_possible(const struct sysroot *root, const struct trace *trace,
                       struct buffer *problem)
{
    struct tracer trial = {*trace};
    if (trace->kind == TRACE_FUNCTION)
        tracer_start(&trial, &(struct trace_scope){root, .filter = {.ancestor = getpid()}});
    bool is_possible = trace->kind == TRACE_FUNCTION
                           ? trial.ops != NULL
                           : kind_is_possible(root, trace->kind, &trial.note);
    if (!is_possible)
        buffer_add_string(problem, trial.note.sentence);
    tracer_stop(&trial);
    return is_possible;
}

void tracer_follow(struct tracer *tracer, const struct trace_scope *scope)
{
    if (tracer->ops && !kind_is_allowed(tracer->trace.kind, &tracer->note))
        tracer_stop(tracer);
    if (tracer->bpf) {
        trace_bpf_update_cgroups(tracer, scope);
        trace_bpf_update_names(tracer, scope);
    }
    if (tracer->ops && tracer->ops->follow)
        tracer->ops->follow(tracer, scope);
}

/*
 * BPF programs run in an RCU read-side section, and this membarrier call waits for a grace period.
 * A kernel with nohz_full CPUs refuses the call. There, the sleep is a thousand times as long as a
 * program runs.
 */
static void wait_for_running_programs(void)
{
    struct timespec pause = to_timespec(2 * MILLISECOND);
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) < 0)
        nanosleep(&pause, NULL);
}

void tracers_collect(struct tracer *tracers, size_t count, struct trace_output *output)
{
    bool swapped = false;
    for (size_t i = 0; i < count; i++)
        swapped |= tracers[i].bpf && trace_bpf_swap_stats(tracers[i].bpf);
    if (swapped)
        wait_for_running_programs();
    for (struct tracer *tracer = tracers; tracer < tracers + count; tracer++) {
        if (tracer->ops)
            tracer->ops->collect(tracer, output);
        if (tracer->bpf)
            tracer->lost += trace_bpf_take_lost(tracer->bpf);
    }
}

void scope_processes(const struct trace_scope *scope, process_vector *processes)
{
    const struct relation *relation = schema_relation(scope->snapshot->schema, "processes");
    struct view view = {0};
    view_build(&view, scope->snapshot, &(struct query){relation, &scope->filter});
    vector_each(record, &view.rows) {
        const struct row *row = record->now;
        bool has_threads = !process_has_ended(row) ||
                           (!process_is_gone(row) && row_number(row, PROCESS_THREADS) > 1);
        if (has_threads && ((int)row->key.id != getpid() || scope->filter.pids.count))
            vector_push(processes, row);
    }
    view_free(&view);
}
