/* profile: turns perf records into rows of stacks and of functions. */
#include <sys/epoll.h>

#include "backends/trace/bpf_object.h"
#include "backends/trace/python/samples.h"
#include "backends/trace/stacks/drain_thread.h"
#include "backends/trace/stacks/sampling.h"
#include "backends/trace/stacks/stack_text.h"
#include "query/aggregate.h"
#include "query/flame.h"
#include "query/profile_functions.h"

#define MAX_STACKS ((size_t)STATS_LIMIT) /* different stacks in one interval */

struct timed_record {
    uint64_t time;
    const struct perf_event_header *header;
};

struct profile {
    struct sampling sampling;
    struct drain_thread drain;
    int subreaper; /* of a job; it is sampled only so that its children inherit the events */

    /* Used only by the drain thread: */
    struct address_spaces spaces;
    struct python_samples *python;
    struct buffer bytes, text;
    VECTOR(struct timed_record) records;

    /* Guarded by the drain thread's lock: */
    struct table *stacks;
    uint64_t lost;
    bool is_full;
    struct python_counts python_counts;
    struct reason python_note;
};

struct ids {
    uint32_t pid, tid;
};

struct sample_record {
    struct perf_event_header header;
    struct ids ids;
    uint64_t time, event;
    uint64_t stack[];
};

struct mapping_record {
    struct perf_event_header header;
    struct ids ids;
    uint64_t start, length, offset, device, inode, generation, protection;
    char path[];
};

struct name_record {
    struct perf_event_header header;
    struct ids ids;
    char name[];
};

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent, tid;
};

struct lost_record {
    struct perf_event_header header;
    uint64_t id, count;
};

/* After too many different stacks, the remaining samples of the interval count as lost. */
static void queue_sample(struct profile *profile, struct row *row, enum python_outcome outcome)
{
    pthread_mutex_lock(&profile->drain.lock);
    if (!profile->is_full && profile->stacks->rows.count >= 2 * MAX_STACKS) {
        table_total(profile->stacks);
        profile->is_full = profile->stacks->rows.count > MAX_STACKS;
    }
    if (profile->is_full)
        profile->lost++;
    else
        table_share(profile->stacks, row);
    python_outcome_count(&profile->python_counts, outcome, !profile->is_full);
    pthread_mutex_unlock(&profile->drain.lock);
    row_unref(row);
}

static void handle_sample(struct profile *profile, const struct sample_record *sample)
{
    int pid = (int)sample->ids.pid;
    pthread_mutex_lock(&profile->drain.lock);
    bool is_kept = sampling_keeps(&profile->sampling, pid, sample->event);
    pthread_mutex_unlock(&profile->drain.lock);
    if (!is_kept || pid <= 0 || pid == profile->subreaper)
        return;
    struct address_space *space = address_spaces_get(&profile->spaces, pid, (int)sample->ids.tid);
    struct raw_stack stack = parse_sampled_stack(sample->stack);
    int64_t time_ns = profile->sampling.has_monotonic_time ? (int64_t)sample->time : 0;
    enum python_outcome outcome = python_samples_describe(
        profile->python, space, &(struct stack_sample){&stack, (int)sample->ids.tid, time_ns},
        &profile->text);
    struct key key = {(uint64_t)pid,
                      hash_string(profile->text.bytes) * 31 + hash_string(space->name)};
    struct row *row = row_new(&trace_specs[PROFILE], key);
    row_set(row, STACK_PID, pid);
    row_set_string(row, STACK_NAME, *space->name ? space->name : NULL);
    row_set(row, STACK_COUNT, 1);
    row_set_string(row, STACK_FRAMES, profile->text.bytes);
    queue_sample(profile, row, outcome);
}

static void handle_mmap(struct address_spaces *spaces, const struct mapping_record *record)
{
    struct address_space *space = address_spaces_find(spaces, (int)record->ids.pid);
    if (space && space->is_known)
        address_space_add_mapping(space,
                                  (struct mapping){record->start, record->start + record->length,
                                                   record->offset, record->inode},
                                  record->path);
}

static void handle_comm(struct address_spaces *spaces, const struct name_record *record)
{
    bool is_exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
    int pid = (int)record->ids.pid;
    struct address_space *space =
        is_exec ? address_spaces_reset(spaces, pid) : address_spaces_find(spaces, pid);
    if (!space || record->ids.pid != record->ids.tid)
        return;
    space->is_known |= is_exec; /* after an exec, every new mapping comes as a record */
    FORMAT(space->name, "%s", record->name);
}

static void handle_fork_or_exit(struct address_spaces *spaces, const struct task_record *record)
{
    struct address_space *space = address_spaces_find(spaces, (int)record->pid);
    if (record->pid != record->tid)
        return;
    if (record->header.type == PERF_RECORD_FORK)
        address_spaces_fork(spaces, (int)record->parent, (int)record->pid);
    else if (space)
        space->has_ended = true;
}

/*
 * The lost records may include execs and mappings, so every address space is read from /proc again.
 */
static void handle_lost(struct profile *profile, const struct lost_record *record)
{
    vector_each(space, &profile->spaces.all) {
        (*space)->is_known = false;
        (*space)->parent = 0;
    }
    pthread_mutex_lock(&profile->drain.lock);
    profile->lost += record->count;
    pthread_mutex_unlock(&profile->drain.lock);
}

static void handle_record(struct profile *profile, const void *record)
{
    uint32_t type = ((const struct perf_event_header *)record)->type;
    if (type == PERF_RECORD_SAMPLE)
        handle_sample(profile, record);
    else if (type == PERF_RECORD_MMAP2)
        handle_mmap(&profile->spaces, record);
    else if (type == PERF_RECORD_COMM)
        handle_comm(&profile->spaces, record);
    else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
        handle_fork_or_exit(&profile->spaces, record);
    else if (type == PERF_RECORD_LOST)
        handle_lost(profile, record);
}

/*
 * Records are handled in time order: a process can map a library on one CPU and run it on another.
 */
static void read_rings(void *context)
{
    struct profile *profile = context;
    struct buffer *bytes = &profile->bytes;
    buffer_clear(bytes);
    profile->records.count = 0;
    pthread_mutex_lock(&profile->drain.lock); /* stop_profile unmaps the rings under this lock */
    vector_each(ring, &profile->sampling.rings)
        ring_take(&profile->sampling, ring, bytes);
    pthread_mutex_unlock(&profile->drain.lock);
    for (size_t at = 0; at < bytes->length;) {
        const struct sample_record *record = (const void *)(bytes->bytes + at);
        at += record->header.size;
        /* Every other record ends with its time and the id of its event. */
        const uint64_t *time = (const void *)(bytes->bytes + at - 2 * sizeof *time);
        vector_push(
            &profile->records,
            (struct timed_record){record->header.type == PERF_RECORD_SAMPLE ? record->time : *time,
                                  &record->header});
    }
    vector_sort(&profile->records, compare_u64s);
    vector_each(record, &profile->records)
        if (!profile->drain.stopping)
            handle_record(profile, record->header);
    address_spaces_prune(&profile->spaces);
    python_samples_prune(profile->python);
    pthread_mutex_lock(&profile->drain.lock);
    profile->python_note = *python_samples_note(profile->python);
    pthread_mutex_unlock(&profile->drain.lock);
}

static void free_profile(void *context)
{
    struct profile *profile = context;
    file_close(&profile->sampling.poll_fd);
    python_samples_free(profile->python);
    address_spaces_free(&profile->spaces);
    table_unref(profile->stacks);
    buffer_free(&profile->bytes);
    buffer_free(&profile->text);
    vector_free(&profile->records);
    free(profile);
}

static bool start_python(struct tracer *tracer, struct profile *profile)
{
    struct python_walks *walks = tracer->bpf ? python_walks_open(tracer->bpf) : NULL;
    bool has_failed = tracer->bpf && (!walks || epoll_ctl(profile->sampling.poll_fd, EPOLL_CTL_ADD,
                                                          python_walks_fd(walks),
                                                          &(struct epoll_event){EPOLLIN}) < 0);
    if (has_failed)
        tracer_fail_errno(tracer, "cannot map the ring buffer of Python frames", -errno);
    profile->python = python_samples_new(&profile->spaces, walks);
    return !has_failed;
}

static bool start_profile(struct tracer *tracer, const struct trace_scope *scope)
{
    struct profile *profile = tracer->state;
    drain_thread_init(&profile->drain, read_rings, free_profile, profile);
    profile->subreaper = scope->filter.ancestor;
    profile->spaces.proc = scope->root->proc;
    profile->stacks = table_new(&trace_specs[PROFILE], 0, 0);
    /* The profile works without BPF too; see sampling_start. */
    if (!bpf_is_possible(scope->root, &tracer->note) ||
        !trace_bpf_open(tracer, "profile", (const char *const[]){"keep_sample", NULL}) ||
        !trace_bpf_load(tracer, scope)) {
        trace_bpf_free(tracer->bpf);
        tracer->bpf = NULL;
        tracer->note = (struct reason){0};
    }
    /*
     * Read these before sampling starts, so that the first stacks are unwound while their processes
     * are alive.
     */
    if (may_sample_kernel())
        symbols_read_kernel(&profile->spaces.kernel);
    return sampling_start(&profile->sampling, tracer, scope) && start_python(tracer, profile) &&
           drain_thread_start(&profile->drain, tracer, profile->sampling.poll_fd);
}

static void follow_profile(struct tracer *tracer, const struct trace_scope *scope)
{
    struct profile *profile = tracer->state;
    pthread_mutex_lock(&profile->drain.lock); /* the drain thread calls sampling_keeps */
    sampling_follow(&profile->sampling, tracer, scope);
    pthread_mutex_unlock(&profile->drain.lock);
}

static void collect_profile(struct tracer *tracer, struct trace_output *output)
{
    struct profile *profile = tracer->state;
    struct table *stacks = output->tables[PROFILE];
    drain_thread_catch_up(&profile->drain, stacks, output->is_last);
    vector_swap(&stacks->rows, &profile->stacks->rows);
    tracer->lost += profile->lost;
    profile->lost = profile->is_full = 0;
    tracer->python = profile->python_counts;
    tracer->python_note = profile->python_note;
    profile->python_counts = (struct python_counts){0};
    if (profile->drain.completed == profile->drain.requested)
        sampling_prune(&profile->sampling);
    pthread_mutex_unlock(&profile->drain.lock);

    table_total(stacks);
    vector_each(row, &stacks->rows)
        tracer->events += row_counter(*row, STACK_COUNT);
    profile_functions_add(output->tables[PROFILE_FUNCTIONS], stacks);
}

static void stop_profile(struct tracer *tracer)
{
    struct profile *profile = tracer->state;
    pthread_mutex_lock(&profile->drain.lock);
    sampling_stop(&profile->sampling);
    pthread_mutex_unlock(&profile->drain.lock);
    drain_thread_stop(&profile->drain);
    tracer->state = NULL;
}

const struct tracer_ops profile_ops = {
    .state_size = sizeof(struct profile),
    .start = start_profile,
    .follow = follow_profile,
    .collect = collect_profile,
    .stop = stop_profile,
};
