/* profile: from the kernel's records to rows of stacks and of functions. */
#include "backends/trace/bpf_object.h"
#include "backends/trace/derived.h"
#include "backends/trace/stacks/drain_thread.h"
#include "backends/trace/stacks/sampling.h"
#include "backends/trace/stacks/unwind.h"
#include "query/accumulate.h"
#include "query/flame.h"

#define MOST_STACKS ((size_t)TALLY_LIMIT) /* different ones in an interval */

struct timed_record {
    uint64_t time;
    const struct perf_event_header *header;
};

struct profile {
    struct sampling sampling;
    struct reader reader;
    int keeper; /* of a job: sampled so that its children are, but no part of it */

    /* The reader's own: */
    struct spaces spaces;
    struct buffer bytes, text;
    VECTOR(struct timed_record) records;

    /* Under its lock: */
    struct table *stacks;
    uint64_t lost;
    bool is_full;
};

struct ids {
    uint32_t pid, tid;
};

struct sample_record {
    struct perf_event_header header;
    struct ids ids;
    uint64_t time, frame_count;
    uint64_t
        rest[]; /* the frames, the registers' kind and values, and the stack between its sizes */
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

static void split_chain(struct raw_stack *stack, const uint64_t *frames, size_t count)
{
    struct addresses *part = NULL;
    for (const uint64_t *frame = frames; frame < frames + count; frame++) {
        if (*frame < (uint64_t)PERF_CONTEXT_MAX) {
            if (part)
                part->count++;
            continue;
        }
        part = *frame == (uint64_t)PERF_CONTEXT_KERNEL ? &stack->kernel
               : *frame == (uint64_t)PERF_CONTEXT_USER ? &stack->chain
                                                       : NULL;
        if (part)
            *part = (struct addresses){frame + 1};
    }
}

static struct raw_stack stack_of(const struct sample_record *sample)
{
    struct raw_stack stack = {0};
    const uint64_t *at = sample->rest + sample->frame_count;
    split_chain(&stack, sample->rest, sample->frame_count);
    if (*at++ != PERF_SAMPLE_REGS_ABI_64)
        return stack;
    take_sampled_registers(&stack, at);
    at += __builtin_popcountll(SAMPLED_REGISTERS);
    uint64_t room = *at++;
    stack.bytes = (const uint8_t *)at;
    stack.start = stack.registers[STACK_POINTER];
    stack.size = room ? at[room / sizeof *at] : 0;
    return stack;
}

/* Once there are too many different stacks, the rest of the interval's samples are lost. */
static void hand_over(struct profile *profile, struct row *row)
{
    pthread_mutex_lock(&profile->reader.lock);
    if (!profile->is_full && profile->stacks->rows.count >= 2 * MOST_STACKS) {
        table_total(profile->stacks);
        profile->is_full = profile->stacks->rows.count > MOST_STACKS;
    }
    if (profile->is_full)
        profile->lost++;
    else
        table_share(profile->stacks, row);
    pthread_mutex_unlock(&profile->reader.lock);
    row_unref(row);
}

static void take_sample(struct profile *profile, const struct sample_record *sample)
{
    int pid = (int)sample->ids.pid;
    if (pid <= 0 || pid == profile->keeper)
        return;
    struct space *space = spaces_get(&profile->spaces, pid, (int)sample->ids.tid);
    struct raw_stack stack = stack_of(sample);
    describe_stack(&profile->spaces, space, &stack, &profile->text);
    struct key key = {(uint64_t)pid,
                      hash_string(profile->text.bytes) * 31 + hash_string(space->name)};
    struct row *row = row_new(&trace_specs[PROFILE], key);
    row_set(row, STACK_PID, pid);
    row_set_string(row, STACK_NAME, *space->name ? space->name : NULL);
    row_set(row, STACK_COUNT, 1);
    row_set_string(row, STACK_FRAMES, profile->text.bytes);
    hand_over(profile, row);
}

static void take_mapping(struct spaces *spaces, const struct mapping_record *record)
{
    struct space *space = spaces_find(spaces, (int)record->ids.pid);
    if (space && space->is_known)
        space_add(space,
                  (struct mapping){record->start, record->start + record->length, record->offset,
                                   record->inode},
                  record->path);
}

static void take_name(struct spaces *spaces, const struct name_record *record)
{
    bool is_exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
    int pid = (int)record->ids.pid;
    struct space *space = is_exec ? spaces_renew(spaces, pid) : spaces_find(spaces, pid);
    if (!space || record->ids.pid != record->ids.tid)
        return;
    space->is_known |= is_exec; /* each of its mappings will have a record */
    FORMAT(space->name, "%s", record->name);
}

static void take_task(struct spaces *spaces, const struct task_record *record)
{
    struct space *space = spaces_find(spaces, (int)record->pid);
    if (record->pid != record->tid)
        return;
    if (record->header.type == PERF_RECORD_FORK)
        spaces_fork(spaces, (int)record->parent, (int)record->pid);
    else if (space)
        space->has_ended = true;
}

/* News of programs and mappings may be among what was lost, so all is read afresh. */
static void take_loss(struct profile *profile, const struct lost_record *record)
{
    vector_each(space, &profile->spaces.all) {
        (*space)->is_known = false;
        (*space)->parent = 0;
    }
    pthread_mutex_lock(&profile->reader.lock);
    profile->lost += record->count;
    pthread_mutex_unlock(&profile->reader.lock);
}

static void take_record(struct profile *profile, const void *record)
{
    uint32_t type = ((const struct perf_event_header *)record)->type;
    if (type == PERF_RECORD_SAMPLE)
        take_sample(profile, record);
    else if (type == PERF_RECORD_MMAP2)
        take_mapping(&profile->spaces, record);
    else if (type == PERF_RECORD_COMM)
        take_name(&profile->spaces, record);
    else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
        take_task(&profile->spaces, record);
    else if (type == PERF_RECORD_LOST)
        take_loss(profile, record);
}

/* In order of time: a process may map a library on one CPU, and run it on another. */
static void read_rings(void *context)
{
    struct profile *profile = context;
    struct buffer *bytes = &profile->bytes;
    buffer_clear(bytes);
    profile->records.count = 0;
    pthread_mutex_lock(&profile->reader.lock); /* stop_profile unmaps the rings under it */
    vector_each(ring, &profile->sampling.rings)
        ring_take(&profile->sampling, ring, bytes);
    pthread_mutex_unlock(&profile->reader.lock);
    for (size_t at = 0; at < bytes->length;) {
        const struct sample_record *record = (const void *)(bytes->bytes + at);
        at += record->header.size;
        const uint64_t *last = (const void *)(bytes->bytes + at - sizeof *last);
        vector_push(
            &profile->records,
            (struct timed_record){record->header.type == PERF_RECORD_SAMPLE ? record->time : *last,
                                  &record->header});
    }
    vector_sort(&profile->records, compare_u64s);
    vector_each(record, &profile->records)
        if (!profile->reader.stopping)
            take_record(profile, record->header);
    spaces_tidy(&profile->spaces);
}

static void free_profile(void *context)
{
    struct profile *profile = context;
    file_close(&profile->sampling.poll_fd);
    spaces_free(&profile->spaces);
    table_unref(profile->stacks);
    buffer_free(&profile->bytes);
    buffer_free(&profile->text);
    vector_free(&profile->records);
    free(profile);
}

static bool start_profile(struct tracer *tracer, const struct quarry *quarry)
{
    struct profile *profile = tracer->state;
    const char *fix;
    reader_init(&profile->reader, read_rings, free_profile, profile);
    profile->keeper = quarry->filter.ancestor;
    profile->spaces.proc = quarry->root->proc;
    profile->stacks = table_new(&trace_specs[PROFILE], 0, 0);
    if (tracing_obstacle(quarry->root, &fix) ||
        !program_open(tracer, "profile", (const char *const[]){"keep_sample", NULL}) ||
        !program_load(tracer, quarry)) {
        program_free(tracer->program);
        tracer->program = NULL;
        buffer_clear(&tracer->note);
    }
    /* First, so that no sample waits for it while its process ends. */
    if (may_sample_kernel())
        symbols_read_kernel(&profile->spaces.kernel);
    return sampling_start(&profile->sampling, tracer, quarry) &&
           reader_start(&profile->reader, tracer, profile->sampling.poll_fd);
}

static void follow_profile(struct tracer *tracer, const struct quarry *quarry)
{
    sampling_follow(&((struct profile *)tracer->state)->sampling, tracer, quarry);
}

static void collect_profile(struct tracer *tracer, struct harvest *harvest)
{
    struct profile *profile = tracer->state;
    struct table *stacks = harvest->tables[PROFILE];
    reader_catch_up(&profile->reader, stacks);
    vector_swap(&stacks->rows, &profile->stacks->rows);
    tracer->lost += profile->lost;
    profile->lost = profile->is_full = 0;
    pthread_mutex_unlock(&profile->reader.lock);

    table_total(stacks);
    vector_each(row, &stacks->rows)
        tracer->events += row_counter(*row, STACK_COUNT);
    derive_functions(harvest->tables[PROFILE_FUNCTIONS], stacks);
}

static void stop_profile(struct tracer *tracer)
{
    struct profile *profile = tracer->state;
    pthread_mutex_lock(&profile->reader.lock);
    sampling_stop(&profile->sampling);
    pthread_mutex_unlock(&profile->reader.lock);
    reader_stop(&profile->reader);
    tracer->state = NULL;
}

const struct method profile_method = {
    .state_size = sizeof(struct profile),
    .start = start_profile,
    .follow = follow_profile,
    .collect = collect_profile,
    .stop = stop_profile,
};
