/* The rows of `thread_stacks`, with equal stacks together and the unusual ones first. */
#pragma once

#include "query/view.h"

#define NO_RANK (-1)

/* One row. The strings belong to the snapshot, and an unknown one is empty. */
struct grouped_thread {
    uint64_t group_id;
    int pid, tid, rank;
    size_t line; /* in the view */
    const char *title, *name, *state, *syscall, *wait_channel, *wait_kind, *waits_on, *stack, *note;
    const char *file_server;
    bool holds_gil;
    double waited_seconds; /* 0 if it is unknown */
    double older_seconds;  /* how long before the newest of all the stacks this one was read */

    /* Across hosts; otherwise NULL and 0. */
    const char *host;
    size_t host_index;
    uint64_t job; /* these two are as in `struct launched_rank` */
    int world_size;
};

static inline bool in_same_process(const struct grouped_thread *a, const struct grouped_thread *b)
{
    return a->pid == b->pid && a->host_index == b->host_index;
}

/* Groups are sorted in this order. */
enum group_class {
    GROUP_ODD,   /* main threads that are elsewhere than most main threads of their program */
    GROUP_STUCK, /* in uninterruptible sleep */
    GROUP_RANKS, /* the other main threads that have a rank */
    GROUP_MAIN,
    GROUP_WORKING,
    GROUP_IDLE, /* threads of a pool that wait for work */
};

struct stack_group {
    uint64_t id; /* the same in every snapshot */
    enum group_class class;
    const struct grouped_thread *threads; /* by host, pid and tid */
    size_t count, processes;
    /*
     * How many bytes of the stack all threads share. Running threads are grouped by their Python
     * frames, and kernel frames are not compared, so the innermost frames can differ.
     */
    size_t shared_length;
    bool differs_within;
};

/* A zeroed struct is empty. It is valid as long as the view's snapshot. */
struct stack_groups {
    VECTOR(struct grouped_thread) threads;
    VECTOR(struct stack_group) all;
    size_t processes, idle_threads;
    double age_seconds; /* of the newest stack, at the time of the snapshot */
};

/* With `only_waited`, only threads that have not run between two readings are taken. */
void stack_groups_build(struct stack_groups *groups, const struct view *view, bool only_waited);

struct host_view {
    const char *host;
    struct view view;
    int64_t taken_ns; /* the time of its snapshot, on a clock that all hosts share */
};

/* The ranks of different jobs are never in one group. The age is that at the latest `taken_ns`. */
void stack_groups_build_across(struct stack_groups *groups, const struct host_view *views,
                               size_t count);
void stack_groups_free(struct stack_groups *groups);

enum stack_frame_kind {
    FRAME_NATIVE,
    FRAME_PYTHON,
    FRAME_KERNEL
};

struct shown_frame {
    const char *name; /* has `length` bytes and no NUL; excludes KERNEL_MARK */
    int length;
    enum stack_frame_kind kind;
};

typedef VECTOR(struct shown_frame) frame_vector;

/* Replaces `frames` with those of the first `length` bytes of a stack, the innermost first. */
void stack_split(const char *stack, size_t length, frame_vector *frames);
/* Whether the frame is one with which the C or C++ library starts a thread or lets it wait. */
bool frame_is_runtime(const struct shown_frame *frame);
