/* The functions of frameworks and libraries that show what a thread waits for. */
#pragma once

#include "query/stack_groups.h"

enum frame_meaning {
    MEANS_NOTHING,
    /* The thread waits for its job. It may spin while it does. */
    MEANS_PEERS,
    MEANS_FOLLOWING, /* waits for peers, in the way in which the ranks of an idle server do too */
    MEANS_CARD,
    MEANS_LAUNCHING, /* gives work to a card; it waits only while the card's queue is full */
    MEANS_DATA,
    /* These are waits only while the thread is blocked. */
    MEANS_BLOCKED_FOR_PEERS,
    MEANS_QUEUE,
    MEANS_IDLE,
    MEANS_LISTENING, /* waits for requests */
    MEANS_LAUNCHER,  /* waits for the ranks that it has started */
    /* These are no waits. */
    MEANS_PAUSE, /* work that holds a healthy job up, such as a checkpoint */
    MEANS_FORK,  /* the frames outside this one belong to the parent process */
};

/* The parts of "Class.function (path/file.py:12)". For a native frame, `file` is empty. */
struct frame_parts {
    const char *function, *file; /* without the class, and without the line; neither has a NUL */
    size_t function_length, file_length;
};

struct frame_parts frame_parts_of(const struct shown_frame *frame);
enum frame_meaning frame_meaning_of(const struct frame_parts *frame);
/* Whether it is a Python frame outside PyTorch and the standard library. */
bool frame_is_own(const struct frame_parts *frame);
/* Whether its names say that it trains a model or fetches batches. */
bool frame_suggests_training(const struct frame_parts *frame);
