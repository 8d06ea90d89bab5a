/*
 * Reads the Python frames of the thread that the program has interrupted, so they cannot change
 * meanwhile. hwtop reads their names later. python/frames.c has the same walk.
 *
 * Each long loop is two nested functions, because the verifier checks a function only once, but
 * checks every turn of a loop.
 */
#pragma once

#include "python_layout.h"
#include "scope.h"

#define TURNS 64

/* A pthread_t is the thread pointer on x86-64, and lies just below it on aarch64. */
#define PTHREAD_SIZE_LIMIT 4096

enum walk_step {
    WALK_FAILED,
    WALK_GOES_ON,
    WALK_DONE
};

struct python_walker {
    struct python_layout layout;
    __u64 thread_pointer, interpreter, state; /* the search for the thread's state */
    __u64 cframe, frame;                      /* the next frame to read */
    __u64 hash;                               /* of the frames that were read */
    struct python_walk walk;
};

MAP(python_targets, LRU_HASH, __u32, struct python_target, PYTHON_TARGET_LIMIT);
MAP(python_states, LRU_HASH, __u32, __u64, THREAD_LIMIT); /* each thread's last PyThreadState */
MAP(python_walkers, PERCPU_ARRAY, __u32, struct python_walker, 1);
RING(python_walks, 4 << 20);

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* Changes with each fork and exec. */
static __always_inline __u64 exec_id_of(struct task_struct *task)
{
    return mix(task->group_leader->start_time, task->self_exec_id);
}

static __always_inline struct python_walker *python_walker(void)
{
    return bpf_map_lookup_elem(&python_walkers, &(__u32){0});
}

#define READ_USER(out, address) (!bpf_probe_read_user(out, sizeof *(out), (const void *)(address)))

/* WALK_DONE if the state is this thread's and has a frame. */
__noinline int try_python_state(__u64 state)
{
    struct python_walker *walker = python_walker();
    __u64 pthread;
    if (!walker || !READ_USER(&pthread, state + walker->layout.thread_pthread))
        return WALK_FAILED;
    if (walker->thread_pointer - pthread >= PTHREAD_SIZE_LIMIT)
        return WALK_GOES_ON;
    if (!READ_USER(&walker->frame, state + walker->layout.thread_frame))
        return WALK_FAILED;
    walker->cframe = walker->layout.cframe_previous ? walker->frame : 0;
    if (walker->cframe && !READ_USER(&walker->frame, walker->cframe + walker->layout.cframe_frame))
        return WALK_FAILED;
    return walker->frame ? WALK_DONE : WALK_GOES_ON;
}

/* Tries the next state of the interpreter, or goes on to the next interpreter. */
__noinline int try_next_python_state(void)
{
    struct python_walker *walker = python_walker();
    if (!walker)
        return WALK_FAILED;
    __u64 state = walker->state, interpreter = walker->interpreter;
    if (state) {
        int step = try_python_state(state);
        return step != WALK_GOES_ON                                    ? step
               : READ_USER(&walker->state, state + PYTHON_THREAD_NEXT) ? WALK_GOES_ON
                                                                       : WALK_FAILED;
    }
    if (!interpreter)
        return WALK_DONE;
    return READ_USER(&walker->state, interpreter + walker->layout.interpreter_threads) &&
                   READ_USER(&walker->interpreter, interpreter + walker->layout.interpreter_next)
               ? WALK_GOES_ON
               : WALK_FAILED;
}

static __always_inline bool read_code_stamp(const struct python_layout *layout,
                                            struct python_raw_frame *frame)
{
    __u64 name, file, line_table;
    __u32 first_line;
    if (!READ_USER(&name, frame->code + layout->code_name) ||
        !READ_USER(&file, frame->code + layout->code_file) ||
        !READ_USER(&line_table, frame->code + layout->code_line_table) ||
        !READ_USER(&first_line, frame->code + layout->code_first_line))
        return false;
    frame->stamp = python_code_stamp(name, file, line_table, first_line);
    return true;
}

__noinline int read_next_python_frame(void)
{
    struct python_walker *walker = python_walker();
    if (!walker)
        return WALK_FAILED;
    const struct python_layout *layout = &walker->layout;
    __u64 address = walker->frame, count = walker->walk.count, last = count - 1;
    __u8 mark = 0;
    if (!address || count >= PYTHON_FRAME_LIMIT)
        return WALK_DONE;
    if (!READ_USER(&walker->frame, address + layout->frame_previous) ||
        (layout->frame_entry && !READ_USER(&mark, address + layout->frame_entry)))
        return WALK_FAILED;
    if (layout->minor >= 12 && mark >= PYTHON_OWNED_BY_C) {
        barrier_var(last); /* or clang tests `count`, and the verifier cannot bound the index */
        if (last < PYTHON_FRAME_LIMIT && !walker->walk.frames[last].entry)
            walker->walk.frames[last].entry = address;
        return WALK_GOES_ON;
    }

    struct python_raw_frame frame = {address};
    if (!READ_USER(&frame.code, address + layout->frame_code) ||
        !READ_USER(&frame.position, address + layout->frame_position))
        return WALK_FAILED;
    frame.code &= ~PYTHON_CODE_TAG;
    if (layout->minor >= 11) /* the low half of the pointer is enough */
        frame.position = (__s32)((__u32)frame.position - (__u32)frame.code);
    if (layout->minor == 11 && mark) {
        frame.entry = walker->cframe;
        if (!READ_USER(&walker->cframe, frame.entry + layout->cframe_previous))
            return WALK_FAILED;
    }
    if (!read_code_stamp(layout, &frame))
        return WALK_FAILED;
    walker->hash =
        mix(mix(walker->hash, frame.code), (__u64)frame.stamp << 32 | (__u32)frame.position);
    walker->walk.frames[count] = frame;
    walker->walk.count++;
    return WALK_GOES_ON;
}

#define REPEAT(call)                                                 \
    int step = WALK_GOES_ON;                                         \
    for (int turn = 0; turn < TURNS && step == WALK_GOES_ON; turn++) \
        step = (call);                                               \
    return step

__noinline int try_some_python_states(void)
{
    REPEAT(try_next_python_state());
}

__noinline int try_all_python_states(void)
{
    REPEAT(try_some_python_states());
}

__noinline int read_some_python_frames(void)
{
    REPEAT(read_next_python_frame());
}

__noinline int read_all_python_frames(void)
{
    REPEAT(read_some_python_frames());
}

/* Leaves the walker at the thread's innermost frame, which is 0 if it runs no Python code. */
static __always_inline bool find_python_frame(struct python_walker *walker, __u64 runtime)
{
    const __u64 *last_state = bpf_map_lookup_elem(&python_states, &walker->walk.tid);
    if (last_state && try_python_state(*last_state) == WALK_DONE)
        return true;
    walker->state = walker->frame = 0;
    if (!READ_USER(&walker->interpreter, runtime + walker->layout.runtime_interpreters) ||
        try_all_python_states() != WALK_DONE)
        return false;
    if (walker->frame)
        bpf_map_update_elem(&python_states, &walker->walk.tid, &walker->state, BPF_ANY);
    return true;
}

/* Returns NULL if hwtop has not described the process, or if its frames cannot be read. */
static __always_inline struct python_walker *walk_python(struct task_struct *task,
                                                         const struct task_id *owner)
{
    const struct python_target *target = bpf_map_lookup_elem(&python_targets, &owner->pid);
    struct python_walker *walker = target ? python_walker() : NULL;
    if (!walker)
        return NULL;
    walker->layout = target->layout;
    walker->thread_pointer = THREAD_POINTER(task);
    walker->hash = 1;
    walker->walk.tid = owner->tid;
    walker->walk.count = 0;
    return find_python_frame(walker, target->runtime) && read_all_python_frames() == WALK_DONE
               ? walker
               : NULL;
}

static __always_inline void send_python_walk(struct python_walk *walk, __u64 time_ns, __u64 wakeup)
{
    __u64 size =
        __builtin_offsetof(struct python_walk, frames) + walk->count * sizeof *walk->frames;
    walk->time_ns = time_ns;
    barrier_var(size);
    if (size <= sizeof *walk)
        bpf_ringbuf_output(&python_walks, walk, size, wakeup);
}
