#include "backends/trace/python/samples.h"

#include "backends/trace/python/join.h"
#include "backends/trace/python/timed_reader.h"
#include "util/parse.h"

#define TIMEOUT (500 * MILLISECOND)
/* A walk and its perf sample read the clock separately. Samples of a thread are 10 ms apart. */
#define SAME_SAMPLE (2 * MILLISECOND)
#define MAX_DELAY (20 * MILLISECOND) /* from a sample to the read of its frames */
#define RETRY_PERIOD (5 * MILLISECOND)
#define MAX_CODE_BYTES ((size_t)128 << 20) /* for all processes */

struct seen_process {
    int pid;
    uint64_t serial;             /* of its address space */
    struct timed_reader *reader; /* NULL if it has no interpreter */
    int64_t examined_ns;
    unsigned starts; /* how often its interpreter was not running yet */
};

struct python_samples {
    struct address_spaces *spaces;
    struct python_walks *walks;
    struct timed_calls *calls;
    VECTOR(struct seen_process) processes; /* by pid */
    struct native_stack native;
    struct reason note;
};

struct python_samples *python_samples_new(struct address_spaces *spaces, struct python_walks *walks)
{
    struct python_samples *samples = xcalloc(1, sizeof *samples);
    samples->spaces = spaces;
    samples->walks = walks;
    samples->calls = timed_calls_new(TIMEOUT);
    return samples;
}

static void forget_interpreter(struct python_samples *samples, struct seen_process *process)
{
    if (process->reader && samples->walks)
        python_walks_set_target(samples->walks, process->pid, NULL);
    timed_reader_free(process->reader);
    process->reader = NULL;
}

void python_samples_free(struct python_samples *samples)
{
    if (!samples)
        return;
    vector_each(process, &samples->processes)
        timed_reader_free(process->reader);
    vector_free(&samples->processes);
    timed_calls_free(samples->calls);
    if (samples->walks)
        python_walks_close(samples->walks);
    free(samples);
}

void python_samples_prune(struct python_samples *samples)
{
    size_t kept = 0, code_bytes = 0;
    vector_each(process, &samples->processes) {
        const struct address_space *space = address_spaces_find(samples->spaces, process->pid);
        if (!space || space->serial != process->serial) {
            forget_interpreter(samples, process);
            continue;
        }
        samples->processes.items[kept++] = *process;
        if (!process->reader || timed_reader_is_stuck(process->reader))
            continue;
        struct code_cache *codes = &process->reader->python->codes;
        if (code_bytes + codes->bytes > MAX_CODE_BYTES)
            code_cache_clear(codes);
        code_bytes += codes->bytes;
    }
    samples->processes.count = kept;
    if (samples->walks)
        python_walks_prune(samples->walks);
}

static void set_note(struct python_samples *samples, const struct address_space *space,
                     const struct reason *cause)
{
    if (*samples->note.sentence)
        return;
    samples->note = *cause;
    FORMAT(samples->note.sentence, "no Python frames for %d (%s): %s", space->pid, space->name,
           cause->sentence);
}

static void note_failure(struct python_samples *samples, const struct address_space *space,
                         int error)
{
    struct reason cause;
    if (error != -ETIME && error != -EPERM)
        return;
    process_memory_explain(samples->spaces->proc, error, &cause);
    set_note(samples, space, &cause);
}

static void examine(struct python_samples *samples, struct address_space *space,
                    struct seen_process *process)
{
    forget_interpreter(samples, process);
    process->examined_ns = monotonic_ns();
    struct python_process *python = python_locate(samples->spaces, space);
    if (python->status == PYTHON_ABSENT) {
        python_close(python);
        return;
    }
    process->reader = timed_reader_new(python);
    int result = timed_reader_examine(process->reader, samples->calls);
    if (result < 0)
        note_failure(samples, space, result);
    else if (python->status == PYTHON_STARTING)
        process->starts++;
    else if (python->status != PYTHON_READABLE)
        set_note(samples, space, &python->reason);
    else if (samples->walks)
        python_walks_set_target(samples->walks, space->pid,
                                &(struct python_target){python->runtime, python->layout});
}

/* A program can load an interpreter at any time. A stack that passes through one shows this. */
static bool is_due(const struct seen_process *process, bool is_in_interpreter)
{
    const struct timed_reader *reader = process->reader;
    if (reader && (timed_reader_is_stuck(reader) || reader->python->status != PYTHON_STARTING))
        return false;
    return !process->examined_ns ||
           ((reader || is_in_interpreter) &&
            monotonic_ns() - process->examined_ns > RETRY_PERIOD << MIN(process->starts / 4, 8));
}

static struct timed_reader *find_reader(struct python_samples *samples, struct address_space *space,
                                        bool is_in_interpreter)
{
    size_t at = vector_lower_bound(&samples->processes, &space->pid, compare_ints);
    if (at == samples->processes.count || samples->processes.items[at].pid != space->pid)
        vector_insert(&samples->processes, at, (struct seen_process){space->pid});
    struct seen_process *process = &samples->processes.items[at];
    if (process->serial != space->serial) {
        forget_interpreter(samples, process);
        *process = (struct seen_process){space->pid, space->serial};
    }
    if (is_due(process, is_in_interpreter))
        examine(samples, space, process);
    return process->reader;
}

/* Returns the letter of the thread's state, or 0 if the thread has ended. */
static char read_thread_state(int proc, int pid, int tid, uint64_t *switches)
{
    char path[64], letter = 0;
    struct buffer status = {0};
    uint64_t voluntary, forced;
    const char *state;
    if (file_read_all(proc, FORMAT(path, "%d/task/%d/status", pid, tid), &status,
                      FILE_SIZE_LIMIT) == 0 &&
        (state = after_key(status.bytes, "State:\t")) &&
        keyed_u64(status.bytes, "voluntary_ctxt_switches:", &voluntary) &&
        keyed_u64(status.bytes, "nonvoluntary_ctxt_switches:", &forced)) {
        letter = *state;
        *switches = voluntary + forced;
    }
    buffer_free(&status);
    return letter;
}

static bool is_prompt(const struct stack_sample *sample)
{
    return llabs(monotonic_ns() - sample->time_ns) <= MAX_DELAY;
}

/*
 * The frames of a thread that is still in the same wait are those of the sample. The frames of a
 * thread that has run on are a fair sample of a slightly later moment, unless it now sleeps.
 */
static bool read_afterwards(struct python_samples *samples, struct address_space *space,
                            const struct stack_sample *sample, struct timed_reader *reader)
{
    uint64_t switches = 0;
    if (!sample->time_ns)
        set_note(
            samples, space,
            &(struct reason){REASON_OLD_KERNEL, "a profile with them needs Linux 4.1 or later"});
    if (!sample->switches && !is_prompt(sample))
        return false;
    int result = timed_reader_read_stack(reader, samples->calls, sample->tid);
    note_failure(samples, space, result);
    if (result < 0 || !reader->stack.frames.count)
        return false;
    bool was_prompt = is_prompt(sample);
    char state = read_thread_state(samples->spaces->proc, space->pid, sample->tid, &switches);
    return sample->switches ? state != 'R' && switches == sample->switches
                            : state == 'R' && was_prompt;
}

static enum python_outcome add_python_stack(struct python_samples *samples,
                                            struct address_space *space,
                                            const struct stack_sample *sample, struct buffer *out)
{
    struct address_spaces *spaces = samples->spaces;
    const struct native_stack *native = &samples->native;
    enum python_evidence evidence = python_evidence_in(spaces, space, native);
    enum python_outcome failure =
        evidence == RUNS_PYTHON_CODE ? PYTHON_FRAMES_DROPPED : NO_PYTHON_FRAMES;
    struct timed_reader *reader = find_reader(samples, space, evidence != NO_INTERPRETER);
    if (reader && timed_reader_is_stuck(reader))
        return failure;
    if (!reader || reader->python->status != PYTHON_READABLE)
        return NO_PYTHON_FRAMES;
    reader->python->memory.pid = sample->tid; /* the thread that was used before may have ended */

    /* Assembly code without unwind tables can look like the outermost frame. */
    bool is_complete = native->end == END_OUTERMOST && native->depth > 1;
    const struct python_walk *walk =
        samples->walks ? python_walks_find(samples->walks, sample->tid, sample->time_ns,
                                           sample->switches ? 0 : SAME_SAMPLE)
                       : NULL;
    if (walk && !walk->count)
        return NO_PYTHON_FRAMES;
    if (walk) {
        int result = timed_reader_name_frames(reader, samples->calls, walk);
        note_failure(samples, space, result);
        if (result < 0)
            return PYTHON_FRAMES_DROPPED;
    } else if (evidence == NO_INTERPRETER && is_complete) {
        return NO_PYTHON_FRAMES;
    } else if (!read_afterwards(samples, space, sample, reader)) {
        return !is_complete && !timed_reader_is_stuck(reader) &&
                       python_find_thread(reader->python, sample->tid)
                   ? PYTHON_FRAMES_DROPPED
                   : failure;
    }

    bool is_whole = true;
    if (walk || sample->switches)
        add_joined_frames(out, spaces, space, native, reader->python, &reader->stack);
    else
        is_whole = add_confirmed_frames(out, spaces, space, native, reader->python, &reader->stack,
                                        sample->stack);
    if (is_whole)
        stack_text_add_kernel(out, spaces, sample->stack);
    return is_whole ? PYTHON_FRAMES_WHOLE : PYTHON_FRAMES_PARTIAL;
}

enum python_outcome python_samples_describe(struct python_samples *samples,
                                            struct address_space *space,
                                            const struct stack_sample *sample, struct buffer *out)
{
    buffer_clear(out);
    unwind_stack(samples->spaces, space, sample->stack, &samples->native);
    enum python_outcome outcome =
        samples->native.depth ? add_python_stack(samples, space, sample, out) : NO_PYTHON_FRAMES;
    if (outcome == PYTHON_FRAMES_DROPPED)
        stack_text_add(out, DROPPED_FRAME, "");
    if (outcome == PYTHON_FRAMES_DROPPED || outcome == NO_PYTHON_FRAMES) {
        stack_text_add_user(out, samples->spaces, space, &samples->native);
        stack_text_add_kernel(out, samples->spaces, sample->stack);
    }
    if (!out->length)
        buffer_add_string(out, UNKNOWN_STACK);
    return outcome;
}

const struct reason *python_samples_note(const struct python_samples *samples)
{
    return &samples->note;
}

void python_outcome_count(struct python_counts *counts, enum python_outcome outcome, uint64_t times)
{
    counts->stacks += outcome != NO_PYTHON_FRAMES ? times : 0;
    counts->partial += outcome == PYTHON_FRAMES_PARTIAL ? times : 0;
    counts->dropped += outcome == PYTHON_FRAMES_DROPPED ? times : 0;
}
