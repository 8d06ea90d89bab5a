#include "backends/trace/tracer.h"

#include <linux/membarrier.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backends/process/columns.h"
#include "backends/trace/bpf_object.h"
#include "backends/trace/prerequisites.h"
#include "query/view.h"

static const struct method *const methods[TRACE_KINDS] = {
    [TRACE_SYSCALLS] = &calls_method,  [TRACE_LATENCY] = &calls_method,
    [TRACE_SIZE] = &calls_method,      [TRACE_OPENS] = &files_method,
    [TRACE_EXECS] = &files_method,     [TRACE_PROFILE] = &profile_method,
    [TRACE_OFFCPU] = &offcpu_method,   [TRACE_DISK] = &disk_method,
    [TRACE_PTHREAD] = &pthread_method, [TRACE_FUNCTION] = &function_method,
};

void tracer_note(struct tracer *tracer, const char *format, ...)
{
    char note[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    buffer_clear(&tracer->note);
    buffer_add_string(&tracer->note, note);
}

void tracer_start(struct tracer *tracer, const struct quarry *quarry)
{
    if (!kind_is_possible(quarry->root, tracer->trace.kind, &tracer->note) ||
        !trace_subject_exists(&tracer->trace, &tracer->note))
        return;
    tracer->method = methods[tracer->trace.kind];
    tracer->state = xcalloc(1, MAX(tracer->method->state_size, 1));
    if (!tracer->method->start(tracer, quarry))
        tracer_stop(tracer);
}

void tracer_stop(struct tracer *tracer)
{
    if (tracer->method && tracer->method->stop)
        tracer->method->stop(tracer);
    program_free(tracer->program);
    free(tracer->state);
    tracer->method = NULL;
    tracer->program = tracer->state = NULL;
}

/* Only the kernel can say whether it will trace a function, so that is tried, on nobody. */
bool trace_is_possible(const struct sysroot *root, const struct trace *trace,
                       struct buffer *problem)
{
    if (trace->kind != TRACE_FUNCTION)
        return kind_is_possible(root, trace->kind, problem);
    struct tracer trial = {*trace};
    tracer_start(&trial, &(struct quarry){root, .filter = {.ancestor = getpid()}});
    bool possible = trial.method != NULL;
    if (!possible)
        buffer_add_string(problem, trial.note.bytes);
    tracer_stop(&trial);
    buffer_free(&trial.note);
    return possible;
}

void tracer_follow(struct tracer *tracer, const struct quarry *quarry)
{
    if (tracer->program)
        program_follow_cgroups(tracer, quarry);
    if (tracer->method && tracer->method->follow)
        tracer->method->follow(tracer, quarry);
}

/*
 * Programs run inside RCU's read side, and this call waits for a grace period. It is refused where
 * CPUs run without a tick; there, a program has had a thousand times what it needs.
 */
static void wait_for_running_programs(void)
{
    struct timespec pause = to_timespec(2 * MILLISECOND);
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) < 0)
        nanosleep(&pause, NULL);
}

void tracers_collect(struct tracer *tracers, size_t count, struct harvest *harvest)
{
    bool turned = false;
    for (size_t i = 0; i < count; i++)
        turned |= tracers[i].program && program_turn(tracers[i].program);
    if (turned)
        wait_for_running_programs();
    for (struct tracer *tracer = tracers; tracer < tracers + count; tracer++) {
        if (tracer->method)
            tracer->method->collect(tracer, harvest);
        if (tracer->program)
            tracer->lost += program_take_lost(tracer->program);
    }
}

void quarry_processes(const struct quarry *quarry, process_vector *processes)
{
    const struct relation *relation = schema_relation(quarry->snapshot->schema, "processes");
    struct view view = {0};
    view_build(&view, quarry->snapshot, &(struct query){relation, &quarry->filter});
    vector_each(record, &view.records) {
        const struct row *row = record->now;
        bool has_threads = !process_has_ended(row) ||
                           (!process_is_gone(row) && row_number(row, PROCESS_THREADS) > 1);
        if (has_threads && ((int)row->key.id != getpid() || quarry->filter.pids.count))
            vector_push(processes, row);
    }
    view_free(&view);
}
