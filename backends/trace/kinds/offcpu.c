/* offcpu: the kernel sums time by a stack's fingerprint, and sends each stack once to be named. */
#include "backends/trace/stacks/drain_thread.h"
#include "backends/trace/stacks/unwind.h"
#include "backends/trace/stats.h"

#define MOST_NAMED ((size_t)4 * KNOWN_STACK_LIMIT)
#define EVENTS_IN_A_ROUND 512 /* a ring's worth */

struct named_stack {
    uint64_t id;
    struct text *frames;
    uint64_t used_in; /* the interval in which it was last sent or counted */
};

struct offcpu {
    struct ring_buffer *ring;
    struct reader reader;

    /* The reader's own: */
    struct spaces spaces;
    struct buffer text;
    unsigned events;

    /* Under its lock: */
    VECTOR(struct named_stack) named; /* by id */
    uint64_t interval;
};

static void keep_name(struct offcpu *offcpu, uint64_t id)
{
    pthread_mutex_lock(&offcpu->reader.lock);
    size_t at = vector_lower_bound(&offcpu->named, &id, compare_u64s);
    bool is_new = at == offcpu->named.count || offcpu->named.items[at].id != id;
    if (is_new && offcpu->named.count < MOST_NAMED) {
        struct text *frames = text_from(offcpu->text.bytes);
        vector_insert(&offcpu->named, at, (struct named_stack){id, frames, offcpu->interval});
    }
    pthread_mutex_unlock(&offcpu->reader.lock);
}

static int take_stack(void *context, void *data, size_t size)
{
    struct offcpu *offcpu = context;
    const struct stack_event *event = data;
    int pid = (int)event->pid;
    struct raw_stack stack = {
        .kernel = {(const uint64_t *)event->kernel, event->kernel_size / sizeof(uint64_t)},
        .from_tracepoint = true,
        .bytes = event->user,
        .size = event->user_size,
    };
    if (event->user_size)
        take_saved_registers(&stack, (const uint64_t *)event->registers);
    stack.start = stack.registers[STACK_POINTER] / PIECE_SIZE * PIECE_SIZE;

    const struct space *earlier = spaces_find(&offcpu->spaces, pid);
    if (!earlier || earlier->program != event->program)
        spaces_renew(&offcpu->spaces, pid);
    struct space *space = spaces_get(&offcpu->spaces, pid, (int)event->tid);
    space->program = event->program;
    describe_stack(&offcpu->spaces, space, &stack, &offcpu->text);
    keep_name(offcpu, event->id);
    return ++offcpu->events % EVENTS_IN_A_ROUND && !offcpu->reader.stopping ? 0 : -EAGAIN;
}

static void read_stacks(void *context)
{
    struct offcpu *offcpu = context;
    offcpu->events = 0;
    lib.ring_buffer__consume(offcpu->ring);
    spaces_tidy(&offcpu->spaces);
}

static void free_offcpu(void *context)
{
    struct offcpu *offcpu = context;
    lib.ring_buffer__free(offcpu->ring);
    spaces_free(&offcpu->spaces);
    vector_each(named, &offcpu->named)
        text_unref(named->frames);
    vector_free(&offcpu->named);
    buffer_free(&offcpu->text);
    free(offcpu);
}

static bool start_offcpu(struct tracer *tracer, const struct quarry *quarry)
{
    static const char *const parts[] = {"wake_task", "wake_new_task", "switch_tasks", NULL};
    struct offcpu *offcpu = tracer->state;
    reader_init(&offcpu->reader, read_stacks, free_offcpu, offcpu);
    offcpu->spaces.proc = quarry->root->proc;
    if (!program_open(tracer, "offcpu", parts) || !program_load(tracer, quarry))
        return false;
    offcpu->ring =
        lib.ring_buffer__new(program_map(tracer->program, "events"), take_stack, offcpu, NULL);
    if (!offcpu->ring)
        return tracer_fail(tracer, "cannot map the ring of stacks: %s", strerror(errno));
    /* Now, so that the first stacks are read while their processes still live. */
    symbols_read_kernel(&offcpu->spaces.kernel);
    return reader_start(&offcpu->reader, tracer, lib.ring_buffer__epoll_fd(offcpu->ring)) &&
           program_attach(tracer, parts);
}

static void add_stack(struct offcpu *offcpu, struct table *table, const struct tally_key *key,
                      const struct tally *tally)
{
    struct named_stack *named = vector_search(&offcpu->named, &key->what, compare_u64s);
    const char *frames = named ? named->frames->bytes : UNKNOWN_STACK, *name = key->who.name.bytes;
    struct row *row =
        table_add(table, (struct key){key->who.pid, hash_string(frames) * 31 + hash_string(name)});
    row_set(row, STACK_PID, key->who.pid);
    row_set_string(row, STACK_NAME, name);
    row_set_counter(row, STACK_COUNT, tally->count);
    row_set_counter(row, STACK_TIME, tally->total);
    if (named) {
        row_set_text(row, STACK_FRAMES, named->frames);
        named->used_in = offcpu->interval;
    } else {
        row_set_string(row, STACK_FRAMES, frames);
    }
}

/* The kernel forgets them too, so that it sends any that comes again. */
static void forget_unused(struct offcpu *offcpu, const struct program *program)
{
    size_t kept = 0;
    vector_each(named, &offcpu->named) {
        if (named->used_in == offcpu->interval && kept < MOST_NAMED / 2) {
            offcpu->named.items[kept++] = *named;
            continue;
        }
        lib.bpf_map_delete_elem(program_map(program, "known_stacks"), &named->id);
        text_unref(named->frames);
    }
    offcpu->named.count = kept;
}

static const char *name_waits(char out[TRACE_NAME_SIZE], const struct trace *trace,
                              const struct tally_key *key)
{
    return "wait for a CPU";
}

static void collect_offcpu(struct tracer *tracer, struct harvest *harvest)
{
    struct offcpu *offcpu = tracer->state;
    struct tallies tallies = {0};
    tallies_take(&tallies, tracer->program);
    add_histograms(harvest, &tracer->trace, &tallies, name_waits);
    reader_catch_up(&offcpu->reader, harvest->tables[OFFCPU]);
    for (size_t i = 0; i < tallies.keys.count; i++) {
        if (tallies.keys.items[i].bucket)
            continue;
        add_stack(offcpu, harvest->tables[OFFCPU], &tallies.keys.items[i], &tallies.sums.items[i]);
        tracer->events += tallies.sums.items[i].count;
    }
    if (offcpu->named.count > MOST_NAMED * 3 / 4)
        forget_unused(offcpu, tracer->program);
    offcpu->interval++;
    pthread_mutex_unlock(&offcpu->reader.lock);
    tallies_free(&tallies);
}

static void stop_offcpu(struct tracer *tracer)
{
    struct offcpu *offcpu = tracer->state;
    reader_stop(&offcpu->reader);
    tracer->state = NULL;
}

const struct method offcpu_method = {
    .state_size = sizeof(struct offcpu),
    .start = start_offcpu,
    .collect = collect_offcpu,
    .stop = stop_offcpu,
};
