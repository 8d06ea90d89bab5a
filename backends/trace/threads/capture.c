/*
 * Threads are read in rounds. A blocked thread is done if it has not run from the start of the
 * round until its stack has been copied. A running thread is done once perf has taken a sample of
 * it.
 */
#include "backends/trace/threads/capture.h"

#include <poll.h>

#include "backends/common/procfs.h"
#include "backends/trace/bpf/shared.h"
#include "backends/trace/prerequisites.h"
#include "backends/trace/python/join.h"
#include "backends/trace/stacks/stack_text.h"
#include "backends/trace/syscall_names.h"
#include "backends/trace/threads/gil_queue.h"
#include "backends/trace/threads/progress_marks.h"
#include "backends/trace/threads/single_sample.h"
#include "backends/trace/threads/waits.h"
#include "util/clock.h"
#include "util/path.h"

#define MAX_ROUNDS 1000
#define MAX_BLOCKED_TRIES 20
#define SAMPLING_TIME (250 * MILLISECOND) /* longer than the period of a CPU quota */
#define ROUND_WAIT_MS 2
#define MAX_OPEN_SAMPLES 64
#define FIRST_COPY_SIZE ((size_t)16 << 10)
#define LAST_COPY_SIZE ((size_t)4 << 20)
#define MAPPINGS_LIFETIME (5 * SECOND)
#define UNUSED_LIFETIME (60 * SECOND)
/* A process that is sampled again and again must cost little. */
#define SAMPLED_ROUND_WAIT_MS 25
#define SAMPLED_MAPPINGS_LIFETIME (120 * SECOND)

/* What is kept of a process between reads. */
struct known_process {
    int pid;
    uint64_t program_id; /* changes with each exec */
    int64_t mapped_ns, used_ns;
    struct python_process *python;
};

struct capture_cache {
    struct sysroot root;
    struct address_spaces spaces;
    VECTOR(struct known_process) processes;
    struct socket_cache sockets;
    bool kernel_stacks_are_denied;
    struct buffer copy, text, kernel_text;
    struct python_stack python_stack;
};

/* A thread that is still to be read. */
struct task {
    struct thread_stack *result;
    struct task_status status; /* at the start of the round */
    struct single_sample sample;
    int sample_error, tries;
    size_t copy_size;
    bool is_running, is_done;
};

struct capture {
    struct capture_cache *cache;
    struct descriptors descriptors;
    struct process_memory memory;
    struct address_space *space;   /* NULL if no user frames can be read */
    struct python_process *python; /* NULL if no Python frames can be read */
    bool reads_memory, has_python_threads, has_gil_holder, is_last_round;
    thread_id_vector ids;
    VECTOR(struct task) tasks;
    const struct stack_query *query;
    struct process_stacks *out;
};

struct capture_cache *capture_cache_new(const struct sysroot *root)
{
    struct capture_cache *cache = xcalloc(1, sizeof *cache);
    cache->root = sysroot_copy(root);
    cache->spaces.proc = cache->root.proc;
    cache->spaces.defers_names = true;
    return cache;
}

static void forget_process(struct capture_cache *cache, size_t index)
{
    struct known_process *known = &cache->processes.items[index];
    struct address_space *space = address_spaces_find(&cache->spaces, known->pid);
    if (space)
        space->has_ended = true;
    if (known->python)
        python_close(known->python);
    vector_remove(&cache->processes, index);
}

void capture_cache_free(struct capture_cache *cache)
{
    while (cache->processes.count)
        forget_process(cache, cache->processes.count - 1);
    vector_free(&cache->processes);
    address_spaces_free(&cache->spaces);
    socket_names_free(&cache->sockets.names);
    python_stack_free(&cache->python_stack);
    buffer_free(&cache->copy);
    buffer_free(&cache->text);
    buffer_free(&cache->kernel_text);
    sysroot_close(&cache->root);
    free(cache);
}

/* The auxiliary vector has addresses that the kernel chooses anew at each exec. */
static struct known_process *find_process(const struct capture *capture, struct key process)
{
    struct capture_cache *cache = capture->cache;
    char vector[1024];
    ssize_t length = file_read_small(capture->descriptors.directory, "auxv", vector, sizeof vector);
    uint64_t id = hash_bytes(vector, (size_t)MAX(length, 0)) + process.generation;
    for (size_t i = cache->processes.count; i--;) {
        const struct known_process *known = &cache->processes.items[i];
        if (known->pid == (int)process.id ? known->program_id != id
                                          : monotonic_ns() - known->used_ns > UNUSED_LIFETIME)
            forget_process(cache, i);
    }
    address_spaces_prune(&cache->spaces);
    vector_each(known, &cache->processes)
        if (known->pid == (int)process.id)
            return known;
    return vector_push(&cache->processes, (struct known_process){(int)process.id, id});
}

static void open_memory(struct capture *capture, struct key process)
{
    struct address_spaces *spaces = &capture->cache->spaces;
    struct known_process *known = find_process(capture, process);
    known->used_ns = monotonic_ns();
    int64_t lifetime_ns = capture->query->find_wait ? SAMPLED_MAPPINGS_LIFETIME : MAPPINGS_LIFETIME;
    bool is_stale = !known->mapped_ns || known->used_ns - known->mapped_ns > lifetime_ns;
    if (known->python && (is_stale ? known->python->status != PYTHON_READABLE
                                   : known->python->status == PYTHON_STARTING)) {
        python_close(known->python);
        known->python = NULL;
    }
    if (is_stale) {
        address_spaces_reset(spaces, known->pid);
        known->mapped_ns = known->used_ns;
    }
    capture->space = address_spaces_get(spaces, known->pid, capture->memory.pid);
    known->python = known->python ? known->python : python_open(spaces, capture->space);
    if (known->python->status == PYTHON_READABLE)
        capture->python = known->python;
    else if (known->python->reason.code)
        capture->out->reason = known->python->reason;
}

static void add_note(struct thread_stack *thread, const char *note)
{
    char *earlier = thread->note;
    thread->note = earlier ? xformat("%s; %s", earlier, note) : xstrdup(note);
    free(earlier);
}

/* NULL if the thread has no Python frames, or they could not be read; `*error` tells which. */
static const struct python_stack *read_python(struct capture *capture, struct thread_stack *thread,
                                              int *error)
{
    const struct python_thread *found =
        capture->has_python_threads ? python_find_thread(capture->python, thread->tid) : NULL;
    thread->gil_is_known = capture->has_python_threads;
    thread->holds_gil = found && found->holds_gil;
    *error = capture->python && !capture->has_python_threads ? -EAGAIN
             : found ? python_read_stack(capture->python, found, &capture->cache->python_stack)
                     : 0;
    return found && *error == 0 ? &capture->cache->python_stack : NULL;
}

/* The GIL may have moved since an earlier round. Two holders would look like a fault. */
static bool should_read_again(const struct capture *capture, const struct thread_stack *thread,
                              int python_error)
{
    return !capture->is_last_round &&
           (python_error == -EAGAIN || (thread->holds_gil && capture->has_gil_holder));
}

static void explain_end(struct thread_stack *thread, struct native_stack *native)
{
    static const char *const causes[] = {
        [END_TOO_DEEP] = "it has more than 127 frames",
        [END_OF_COPY] = "it is larger than the part that is copied",
        [END_UNKNOWN_REGISTER] = "the next frame needs a register that /proc does not give",
        [END_NO_CALLER] = "its code has no unwind tables"};
    char note[128];
    native->is_truncated = native->depth && native->end != END_OUTERMOST;
    if (native->is_truncated)
        add_note(thread, FORMAT(note, "the native stack is cut, because %s", causes[native->end]));
}

/* `sample` is set if the thread has run on between that sample and the read of its Python frames.
 */
static void finish_thread(struct capture *capture, struct task *task, struct native_stack *native,
                          const struct raw_stack *sample, const struct python_stack *python,
                          int python_error)
{
    struct capture_cache *cache = capture->cache;
    struct thread_stack *thread = task->result;
    buffer_clear(&cache->text);
    explain_end(thread, native);
    if (sample && python && python->frames.count) {
        if (!add_confirmed_frames(&cache->text, &cache->spaces, capture->space, native,
                                  capture->python, python, sample))
            buffer_clear(&cache->kernel_text);
    } else if (capture->space && (native->depth || python)) {
        add_joined_frames(&cache->text, &cache->spaces, capture->space, native, capture->python,
                          python);
    }
    if (cache->kernel_text.length)
        buffer_printf(&cache->text, "%s%s", cache->text.length ? ";" : "",
                      cache->kernel_text.bytes);
    if (python_error < 0)
        add_note(thread, "the Python frames changed or were unreadable, and are left out");
    thread->stack = cache->text.length ? xstrdup(cache->text.bytes) : NULL;
    if (capture->query->find_wait && thread->stack)
        thread->marks = progress_marks_read(capture->query->find_wait(thread->stack),
                                            capture->python, python, native, sample);
    thread->switches = task->status.switches;
    FORMAT(thread->name, "%s", task->status.name);
    capture->has_gil_holder |= thread->holds_gil;
    single_sample_close(&task->sample);
    task->is_done = true;
}

static void read_kernel_side(struct capture *capture, struct thread_stack *thread)
{
    struct capture_cache *cache = capture->cache;
    int directory = capture->descriptors.directory;
    task_read_wait_channel(directory, thread->tid, thread->wait_channel,
                           sizeof thread->wait_channel);
    buffer_clear(&cache->kernel_text);
    if (!cache->kernel_stacks_are_denied)
        cache->kernel_stacks_are_denied =
            is_denial(task_read_kernel_stack(directory, thread->tid, &cache->kernel_text));
}

static void name_wait_frames(const struct capture *capture, const struct native_stack *native,
                             struct wait_frame frames[WAIT_FRAMES])
{
    for (size_t i = 0; i < MIN(native->depth, WAIT_FRAMES); i++) {
        uint64_t code_address = native->frames[i].address, address;
        const struct mapping *mapping =
            address_space_locate(&capture->cache->spaces, capture->space, code_address);
        if (!mapping_file_address(mapping, code_address, &address))
            continue;
        const char *name = symbols_describe(&mapping->module->symbols, address);
        FORMAT(frames[i].function, "%s", name ? name : "");
        FORMAT(frames[i].file, "%s", path_leaf(mapping->path->bytes));
    }
}

static void explain_wait(struct capture *capture, struct thread_stack *thread,
                         const struct blocked_call *call, const struct native_stack *native)
{
    char number[NUMBER_SIZE];
    struct buffer words = {0};
    if (call->number < 0 || !call->stack_pointer)
        return;
    uint32_t known = (uint32_t)call->number | (call_is_32_bit(call) ? COMPAT_CALL : 0);
    FORMAT(thread->syscall, "%s", syscall_name(number, known));
    struct thread_wait wait = {
        &capture->descriptors, capture->reads_memory ? &capture->memory : NULL,
        &capture->ids,         capture->python,
        thread->syscall,       call->arguments};
    name_wait_frames(capture, native, wait.frames);
    thread->wait_kind = describe_wait(&wait, &words);
    thread->waits_on = words.bytes;
}

static struct raw_stack copy_stack(struct capture *capture, const struct task *task,
                                   const struct blocked_call *call)
{
    struct raw_stack stack = {.start = call->stack_pointer};
    if (!capture->space || !call->stack_pointer || call_is_32_bit(call))
        return stack;
    buffer_clear(&capture->cache->copy);
    void *bytes = buffer_reserve(&capture->cache->copy, task->copy_size);
    ssize_t size = process_memory_read_some(&capture->memory, stack.start, bytes, task->copy_size);
    stack.bytes = bytes;
    stack.size = (uint64_t)MAX(size, 0);
    stack.has_registers = true;
    stack.registers[STACK_POINTER] = call->stack_pointer;
    stack.registers[PROGRAM_COUNTER] = call->program_counter;
    stack.unknown_registers = ~(BIT(STACK_POINTER) | BIT(PROGRAM_COUNTER));
    return stack;
}

/* Switches are counted when a thread leaves its CPU, so it must not be on one now. */
static bool has_not_run(const struct capture *capture, struct task *task)
{
    struct blocked_call call;
    struct task_status now;
    int directory = capture->descriptors.directory, tid = task->result->tid;
    if (task_read_call(directory, tid, &call) < 0 || !task_read_status(directory, tid, &now) ||
        now.switches != task->status.switches || now.state == 'R')
        return false;
    task->result->state = now.state;
    return true;
}

static void read_blocked(struct capture *capture, struct task *task,
                         const struct blocked_call *call)
{
    struct thread_stack *thread = task->result;
    struct native_stack native = {.depth = 0};
    int python_error;
    struct raw_stack stack = copy_stack(capture, task, call);
    const struct python_stack *python = read_python(capture, thread, &python_error);
    read_kernel_side(capture, thread);
    if (!has_not_run(capture, task) || should_read_again(capture, thread, python_error))
        return;
    if (stack.has_registers)
        unwind_stack(&capture->cache->spaces, capture->space, &stack, &native);
    if (native.end == END_OF_COPY && stack.size == task->copy_size && stack.size < LAST_COPY_SIZE) {
        task->copy_size *= 4;
        return;
    }
    if (capture->space && call_is_32_bit(call))
        add_note(thread, "the frames of a 32-bit program are not read");
    explain_wait(capture, thread, call, &native);
    finish_thread(capture, task, &native, NULL, python, python_error);
}

static void explain_no_sample(const struct capture *capture, const struct task *task)
{
    struct reason reason;
    char note[SENTENCE_SIZE + 64];
    if (is_denial(task->sample_error))
        explain_sampling_denied(&capture->cache->root, &reason);
    else if (task->sample_error == -ENOMEM)
        reason_set(&reason, REASON_LIMIT, "perf has no locked memory left; raise ulimit -l");
    else if (task->sample_error < 0)
        reason_set(&reason, REASON_UNREADABLE, "perf_event_open failed: %s",
                   strerror(-task->sample_error));
    else
        reason_set(&reason, REASON_TIMED_OUT, "perf took no sample of it within 250 ms");
    add_note(task->result,
             FORMAT(note, "the thread is running, and has no native frames: %s", reason.sentence));
}

static void read_running(struct capture *capture, struct task *task)
{
    struct thread_stack *thread = task->result;
    struct native_stack native = {.depth = 0};
    struct raw_stack stack = {0};
    int python_error;
    bool has_sample = single_sample_get(&task->sample, &stack);
    bool may_get_sample = capture->space && (!task->sample_error || task->sample_error == -ENOMEM);
    if (!has_sample && may_get_sample && !capture->is_last_round)
        return;
    const struct python_stack *python = read_python(capture, thread, &python_error);
    if (should_read_again(capture, thread, python_error)) {
        single_sample_close(&task->sample);
        return;
    }
    thread->state = 'R';
    *thread->wait_channel = '\0';
    buffer_clear(&capture->cache->kernel_text);
    if (stack.kernel.count && !capture->cache->spaces.kernel.all.count)
        symbols_read_kernel(&capture->cache->spaces.kernel);
    stack_text_add_kernel(&capture->cache->kernel_text, &capture->cache->spaces, &stack);
    if (stack.has_registers)
        unwind_stack(&capture->cache->spaces, capture->space, &stack, &native);
    else if (capture->space && !has_sample)
        explain_no_sample(capture, task);
    finish_thread(capture, task, &native, has_sample ? &stack : NULL, python, python_error);
}

/* Without permission to read its call, the state and the wait channel are all that is known. */
static void read_denied(struct capture *capture, struct task *task, int error)
{
    if (!capture->out->reason.code)
        process_memory_explain(capture->descriptors.proc, is_denial(error) ? -EPERM : error,
                               &capture->out->reason);
    task->result->state = task->status.state;
    read_kernel_side(capture, task->result);
    finish_thread(capture, task, &(struct native_stack){.depth = 0}, NULL, NULL, 0);
}

static void read_task(struct capture *capture, struct task *task)
{
    struct blocked_call call;
    int result = task_read_call(capture->descriptors.directory, task->result->tid, &call);
    if (result == 0)
        read_blocked(capture, task, &call);
    else if (result != -EBUSY && result != -ENOENT && result != -ESRCH)
        read_denied(capture, task, result);
    else if (result != -EBUSY)
        task->is_done = true; /* it has ended */
    /* A thread that wakes too often to be read while it sleeps counts as running. */
    task->is_running |=
        result == -EBUSY || ++task->tries > MAX_BLOCKED_TRIES || capture->is_last_round;
    if (!task->is_done && task->is_running)
        read_running(capture, task);
}

static void wait_for_samples(struct capture *capture)
{
    struct pollfd fds[MAX_OPEN_SAMPLES];
    size_t count = 0;
    bool is_full = false;
    vector_each(task, &capture->tasks)
        if (task->sample.ring)
            fds[count++] = (struct pollfd){task->sample.fd, POLLIN, 0};
    vector_each(task, &capture->tasks) {
        if (!task->is_running || task->sample.ring || !capture->space || is_full ||
            count == MAX_OPEN_SAMPLES)
            continue;
        task->sample_error = single_sample_open(&task->sample, task->result->tid,
                                                (size_t)capture->cache->root.page_bytes);
        is_full = task->sample_error == -ENOMEM;
        if (task->sample.ring)
            fds[count++] = (struct pollfd){task->sample.fd, POLLIN, 0};
    }
    if (count)
        poll(fds, count, capture->query->find_wait ? SAMPLED_ROUND_WAIT_MS : ROUND_WAIT_MS);
}

static void drop_finished_tasks(struct capture *capture)
{
    size_t kept = 0;
    vector_each(task, &capture->tasks) {
        if (task->is_done || capture->is_last_round)
            single_sample_close(&task->sample);
        else
            capture->tasks.items[kept++] = *task;
    }
    capture->tasks.count = kept;
}

/* A thread that has ended keeps no state, and so is dropped from the result. */
static void read_statuses(struct capture *capture)
{
    vector_each(task, &capture->tasks) {
        task->result->state = '\0';
        task->is_done =
            !task_read_status(capture->descriptors.directory, task->result->tid, &task->status);
    }
}

static void run_rounds(struct capture *capture)
{
    int64_t deadline_ns = INT64_MAX;
    for (int round = 1; capture->tasks.count; round++) {
        /* The first rounds may be slow, because they load symbols. */
        if (round == 3)
            deadline_ns = monotonic_ns() + SAMPLING_TIME;
        capture->is_last_round = round == MAX_ROUNDS || monotonic_ns() > deadline_ns;
        if (round > 1)
            read_statuses(capture);
        capture->has_python_threads = capture->python && python_read_threads(capture->python) == 0;
        vector_each(task, &capture->tasks)
            if (!task->is_done)
                read_task(capture, task);
        drop_finished_tasks(capture);
        wait_for_samples(capture);
    }
}

static void list_tasks(struct capture *capture, const struct stack_query *query)
{
    struct process_stacks *out = capture->out;
    int_vector tids = {0};
    vector_copy(&tids, &query->tids);
    int result =
        tids.count ? 0 : directory_numbers(capture->descriptors.directory, "task", "", &tids);
    if (is_denial(result) || is_shortage(result))
        reason_set(&out->reason, REASON_UNREADABLE, "cannot list the threads of process %d: %s",
                   capture->descriptors.pid, strerror(-result));
    size_t most = query->most_threads ? query->most_threads : MAX_THREADS_READ;
    if (tids.count > most)
        reason_set(&out->reason, REASON_LIMIT, "only the first %zu of %zu threads are read", most,
                   tids.count);
    vector_sort(&tids, compare_ints);
    for (size_t i = 0; i < MIN(tids.count, most); i++)
        vector_push(&out->threads, (struct thread_stack){tids.items[i]});
    vector_each(thread, &out->threads)
        vector_push(&capture->tasks, (struct task){thread, .copy_size = FIRST_COPY_SIZE});
    vector_free(&tids);
    read_statuses(capture);
    vector_each(task, &capture->tasks) {
        if (task->is_done)
            continue;
        vector_push(&capture->ids, (struct thread_ids){task->status.inner_tid, task->result->tid});
        if (!capture->memory.pid && task->status.state != 'Z')
            capture->memory.pid = task->result->tid;
    }
}

/* If the main thread has ended, its folder has no descriptors and no mappings. */
static void use_living_thread(struct capture *capture)
{
    char path[32];
    struct descriptors *descriptors = &capture->descriptors;
    if (!capture->memory.pid || capture->memory.pid == descriptors->pid)
        return;
    int directory = directory_open(descriptors->proc, FORMAT(path, "%d", capture->memory.pid));
    if (directory < 0)
        return;
    file_close(&descriptors->directory);
    descriptors->directory = directory;
}

static void drop_ended_threads(struct process_stacks *out)
{
    size_t kept = 0;
    vector_each(thread, &out->threads) {
        if (thread->state)
            out->threads.items[kept++] = *thread;
        else
            thread_stack_free(thread);
    }
    out->threads.count = kept;
}

void capture_process(struct capture_cache *cache, const struct stack_query *query,
                     bool reads_memory, struct process_stacks *out)
{
    char path[32];
    int proc = cache->root.proc, pid = (int)query->process.id;
    struct capture capture = {
        cache,
        {proc, pid, directory_open(proc, FORMAT(path, "%d", pid)), &query->relatives,
         &cache->sockets},
        .reads_memory = reads_memory,
        .query = query,
        .out = out,
    };
    cache->kernel_stacks_are_denied = false;
    if (capture.descriptors.directory >= 0 && process_is(proc, pid, query->process.generation))
        list_tasks(&capture, query);
    use_living_thread(&capture);
    if (reads_memory && capture.memory.pid)
        open_memory(&capture, query->process);
    run_rounds(&capture);
    if (query->reads_gil_queue && capture.python)
        gil_queue_read(capture.python, capture.descriptors.directory, &cache->python_stack,
                       &out->gil);
    drop_ended_threads(out);
    address_spaces_close_files(&cache->spaces);
    vector_free(&capture.tasks);
    vector_free(&capture.ids);
    file_close(&capture.descriptors.directory);
}
