#include "backends/trace/jobs/suspects.h"

#include <unistd.h>

#include "backends/accelerator/columns.h"
#include "backends/common/capabilities.h"
#include "backends/trace/jobs/columns.h"

#define BUSY_SHARE 0.1 /* of one CPU */
#define LEAST_GIL_THREADS 3
#define MAX_WORKER_DEPTH 8
#define LOADER_WORKER "pt_data_worker"

struct search {
    struct suspects *suspects;
    const struct sample_context *ctx;
    const struct table *processes;
    int64_t elapsed_ns;
    bool has_found;
};

/* Ray and vLLM replace the command line with a title such as "ray::Trainer". */
bool runs_python(const struct row *process)
{
    const char *name = row_string(process, PROCESS_NAME);
    return command_runs_python(row_string(process, PROCESS_COMMAND)) ||
           starts_with(name, "python") || starts_with(name, "pt_") || strstr(name, "::");
}

bool is_worker_of(const struct row *child, const struct row *parent)
{
    return runs_python(child) && runs_python(parent) &&
           (row_cell_equal(child, parent, PROCESS_COMMAND) ||
            row_cell_equal(child, parent, PROCESS_TITLE) ||
            equals(row_string(child, PROCESS_NAME), LOADER_WORKER));
}

const struct row *rank_row(const struct sample_context *ctx, const struct row *process)
{
    const struct row *launch = table_find(sample_latest(ctx, &process_launch_spec), process->key);
    return launch && row_has(launch, LAUNCH_RANK) && row_number(launch, LAUNCH_WORLD_SIZE) != 1
               ? launch
               : NULL;
}

bool holds_card(const struct sample_context *ctx, const struct row *process)
{
    return table_find(sample_latest(ctx, &process_holding_spec), process->key) != NULL;
}

bool may_queue_for_gil(const struct row *process, double cpu_share)
{
    return cpu_share >= BUSY_SHARE && row_number(process, PROCESS_THREADS) >= LEAST_GIL_THREADS;
}

/* NULL unless the process is a worker. */
static const struct row *owner_of(const struct table *processes, const struct row *process)
{
    const struct row *parent = table_find_id(processes, row_counter(process, PROCESS_PPID));
    return parent && is_worker_of(process, parent) ? parent : NULL;
}

static void suspect(struct search *search, const struct row *process)
{
    struct suspects *suspects = search->suspects;
    if (!process || process_has_ended(process) || (int)process->key.id == getpid())
        return;
    for (int depth = 0; depth < MAX_WORKER_DEPTH && owner_of(search->processes, process); depth++)
        process = owner_of(search->processes, process);
    size_t at = vector_lower_bound(&suspects->keys, &process->key, compare_keys);
    if (at < suspects->keys.count && key_equal(suspects->keys.items[at], process->key))
        return;
    if (row_number(process, PROCESS_UID) != geteuid() && !has_capability(CAP_SYS_PTRACE)) {
        suspects->was_denied = true;
        return;
    }
    vector_insert(&suspects->keys, at, process->key);
    search->has_found = true;
}

static void check_process(void *context, const struct row *before, const struct row *now)
{
    struct search *search = context;
    if (!now || row_number(now, PROCESS_KERNEL_THREAD))
        return;
    uint64_t used_ns = before ? rise(runnable_ns(before), runnable_ns(now)) : 0;
    double share = (double)used_ns / (double)MAX(search->elapsed_ns, 1);
    /* A job that hung before hwtop started shows no CPU time, but its loader workers have a name.
     */
    bool is_loader = !before && equals(row_string(now, PROCESS_NAME), LOADER_WORKER);
    /* The filter of a run with a command keeps only that command's processes. */
    bool may_be_command = search->ctx->collect->job != NULL;
    if ((!is_loader && !may_be_command && share < BUSY_SHARE) || !runs_python(now))
        return;
    if (may_be_command || is_loader || may_queue_for_gil(now, share) ||
        owner_of(search->processes, now))
        suspect(search, now);
}

static void check_unasked(struct search *search)
{
    const struct table *holders = sample_latest(search->ctx, &process_holding_spec);
    table_diff(search->suspects->processes, search->processes, check_process, search);
    for (size_t i = 0; i < table_size(holders); i++) {
        const struct row *holder = table_find(search->processes, holders->rows.items[i]->key);
        if (holder && runs_python(holder))
            suspect(search, holder);
    }
}

/* A program that is not Python is watched only while its stacks are shown. */
static void check_focus(struct search *search)
{
    const struct request *request = search->ctx->request;
    vector_each(pid, &request->focus) {
        const struct row *process = table_find_id(search->processes, (uint64_t)*pid);
        if (process && (runs_python(process) || ints_contain(&request->stack_pids, *pid)))
            suspect(search, process);
    }
}

static void drop_ended(struct search *search)
{
    struct suspects *suspects = search->suspects;
    for (size_t i = suspects->keys.count; i--;) {
        const struct row *process = table_find(search->processes, suspects->keys.items[i]);
        if (!process || process_has_ended(process) ||
            !(runs_python(process) ||
              ints_contain(&search->ctx->request->stack_pids, (int)process->key.id)))
            vector_remove(&suspects->keys, i);
    }
}

bool suspects_update(struct suspects *suspects, const struct sample_context *ctx)
{
    struct table *processes = sample_latest(ctx, &process_spec);
    struct search search = {suspects, ctx, processes};
    if (!processes)
        return false;
    search.elapsed_ns = suspects->processes ? processes->time_ns - suspects->processes->time_ns : 0;
    drop_ended(&search);
    check_unasked(&search);
    if (sample_wants(ctx, &job_process_spec))
        check_focus(&search);
    table_unref(suspects->processes);
    suspects->processes = table_ref(processes);
    return search.has_found;
}

void suspects_free(struct suspects *suspects)
{
    vector_free(&suspects->keys);
    table_unref(suspects->processes);
}
