/*
 * offcpu. The kernel sums time by stack fingerprint, and sends each new stack once for unwinding.
 */
#include "backends/trace/libbpf.h"
#include "backends/trace/python/samples.h"
#include "backends/trace/stacks/drain_thread.h"
#include "backends/trace/stacks/stack_text.h"
#include "backends/trace/stats.h"

#define MAX_NAMED_STACKS ((size_t)4 * KNOWN_STACK_LIMIT)
#define EVENTS_PER_READ 512 /* about as many as fit in the ring buffer */

struct named_stack {
    uint64_t id;
    struct text *frames;
    uint64_t used_in; /* the interval in which it was last sent or counted */
    enum python_outcome python;
};

struct offcpu {
    struct ring_buffer *ring;
    struct drain_thread drain;

    /* Used only by the drain thread: */
    struct address_spaces spaces;
    struct python_samples *python;
    struct buffer text;
    unsigned events;

    /* Guarded by the drain thread's lock: */
    VECTOR(struct named_stack) named; /* by id */
    uint64_t interval;
    struct reason python_note;
};

static void store_name(struct offcpu *offcpu, uint64_t id, enum python_outcome python)
{
    pthread_mutex_lock(&offcpu->drain.lock);
    size_t at = vector_lower_bound(&offcpu->named, &id, compare_u64s);
    bool is_new = at == offcpu->named.count || offcpu->named.items[at].id != id;
    if (is_new && offcpu->named.count < MAX_NAMED_STACKS) {
        struct text *frames = text_from(offcpu->text.bytes);
        vector_insert(&offcpu->named, at,
                      (struct named_stack){id, frames, offcpu->interval, python});
    }
    pthread_mutex_unlock(&offcpu->drain.lock);
}

static int handle_stack(void *context, void *data, size_t size)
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
        load_saved_registers(&stack, (const uint64_t *)event->registers);
    stack.start = stack.registers[STACK_POINTER] / STACK_CHUNK_SIZE * STACK_CHUNK_SIZE;

    const struct address_space *earlier = address_spaces_find(&offcpu->spaces, pid);
    if (!earlier || earlier->exec_id != event->exec_id)
        address_spaces_reset(&offcpu->spaces, pid);
    struct address_space *space = address_spaces_get(&offcpu->spaces, pid, (int)event->tid);
    space->exec_id = event->exec_id;
    const struct stack_sample sample = {&stack, (int)event->tid, (int64_t)event->time_ns,
                                        event->switches};
    store_name(offcpu, event->id,
               python_samples_describe(offcpu->python, space, &sample, &offcpu->text));
    return ++offcpu->events % EVENTS_PER_READ && !offcpu->drain.stopping ? 0 : -EAGAIN;
}

static void read_stacks(void *context)
{
    struct offcpu *offcpu = context;
    offcpu->events = 0;
    libbpf.ring_buffer__consume(offcpu->ring);
    address_spaces_prune(&offcpu->spaces);
    python_samples_prune(offcpu->python);
    pthread_mutex_lock(&offcpu->drain.lock);
    offcpu->python_note = *python_samples_note(offcpu->python);
    pthread_mutex_unlock(&offcpu->drain.lock);
}

static void free_offcpu(void *context)
{
    struct offcpu *offcpu = context;
    libbpf.ring_buffer__free(offcpu->ring);
    python_samples_free(offcpu->python);
    address_spaces_free(&offcpu->spaces);
    vector_each(named, &offcpu->named)
        text_unref(named->frames);
    vector_free(&offcpu->named);
    buffer_free(&offcpu->text);
    free(offcpu);
}

static bool start_offcpu(struct tracer *tracer, const struct trace_scope *scope)
{
    static const char *const programs[] = {"wake_task", "wake_new_task", "switch_tasks", NULL};
    struct offcpu *offcpu = tracer->state;
    drain_thread_init(&offcpu->drain, read_stacks, free_offcpu, offcpu);
    offcpu->spaces.proc = scope->root->proc;
    if (!trace_bpf_open(tracer, "offcpu", programs) || !trace_bpf_load(tracer, scope))
        return false;
    offcpu->ring = libbpf.ring_buffer__new(trace_bpf_map_fd(tracer->bpf, "events"), handle_stack,
                                           offcpu, NULL);
    struct python_walks *walks = offcpu->ring ? python_walks_open(tracer->bpf) : NULL;
    if (!walks)
        return tracer_fail_errno(tracer, "cannot map the ring buffer of stacks", -errno);
    offcpu->python = python_samples_new(&offcpu->spaces, walks);
    /*
     * Read these before attaching, so that the first stacks are unwound while their processes are
     * alive.
     */
    symbols_read_kernel(&offcpu->spaces.kernel);
    return drain_thread_start(&offcpu->drain, tracer, libbpf.ring_buffer__epoll_fd(offcpu->ring)) &&
           trace_bpf_attach(tracer, programs);
}

static void add_stack(struct tracer *tracer, struct table *table, const struct stats_key *key,
                      const struct call_stats *stats)
{
    struct offcpu *offcpu = tracer->state;
    struct named_stack *named = vector_search(&offcpu->named, &key->subject, compare_u64s);
    const char *frames = named ? named->frames->bytes : UNKNOWN_STACK,
               *name = key->owner.name.bytes;
    struct row *row = table_add(
        table, (struct key){key->owner.pid, hash_string(frames) * 31 + hash_string(name)});
    row_set(row, STACK_PID, key->owner.pid);
    row_set_string(row, STACK_NAME, name);
    row_set_counter(row, STACK_COUNT, stats->count);
    row_set_counter(row, STACK_TIME, stats->total);
    if (named) {
        row_set_text(row, STACK_FRAMES, named->frames);
        named->used_in = offcpu->interval;
        python_outcome_count(&tracer->python, named->python, stats->count);
    } else {
        row_set_string(row, STACK_FRAMES, frames);
    }
}

/* Also deletes the stacks from the kernel's map, so that it sends a stack again if it recurs. */
static void forget_unused(struct offcpu *offcpu, const struct trace_bpf *bpf)
{
    size_t kept = 0;
    vector_each(named, &offcpu->named) {
        if (named->used_in == offcpu->interval && kept < MAX_NAMED_STACKS / 2) {
            offcpu->named.items[kept++] = *named;
            continue;
        }
        libbpf.bpf_map_delete_elem(trace_bpf_map_fd(bpf, "known_stacks"), &named->id);
        text_unref(named->frames);
    }
    offcpu->named.count = kept;
}

static const char *name_waits(char out[TRACE_NAME_SIZE], const struct trace *trace,
                              const struct stats_key *key)
{
    return "wait for a CPU";
}

static void collect_offcpu(struct tracer *tracer, struct trace_output *output)
{
    struct offcpu *offcpu = tracer->state;
    struct stats_batch batch = {0};
    stats_batch_take(&batch, tracer->bpf);
    add_histograms(output, &tracer->trace, &batch, name_waits);
    drain_thread_catch_up(&offcpu->drain, output->tables[OFFCPU], output->is_last);
    for (size_t i = 0; i < batch.keys.count; i++) {
        if (batch.keys.items[i].bucket)
            continue;
        add_stack(tracer, output->tables[OFFCPU], &batch.keys.items[i], &batch.values.items[i]);
        tracer->events += batch.values.items[i].count;
    }
    if (offcpu->named.count > MAX_NAMED_STACKS * 3 / 4)
        forget_unused(offcpu, tracer->bpf);
    offcpu->interval++;
    tracer->python_note = offcpu->python_note;
    pthread_mutex_unlock(&offcpu->drain.lock);
    stats_batch_free(&batch);
}

static void stop_offcpu(struct tracer *tracer)
{
    struct offcpu *offcpu = tracer->state;
    drain_thread_stop(&offcpu->drain);
    tracer->state = NULL;
}

const struct tracer_ops offcpu_ops = {
    .state_size = sizeof(struct offcpu),
    .start = start_offcpu,
    .collect = collect_offcpu,
    .stop = stop_offcpu,
};
