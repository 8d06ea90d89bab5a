/* What the user can ask a source to do to a process. */
#pragma once

#include "util/cpu_list.h"

/* Every change but a signal applies to each thread of the process. */
enum change_kind {
    CHANGE_NOTHING, /* only reads the process's `struct scheduling` */
    CHANGE_SIGNAL,
    CHANGE_NICE,
    CHANGE_NICE_BY, /* adds to each thread's own nice value */
    CHANGE_AFFINITY,
    CHANGE_IO_PRIORITY,
};

struct process_change {
    enum change_kind kind;
    int number;           /* the signal, the nice value or its change, or the I/O priority */
    struct cpu_list cpus; /* for CHANGE_AFFINITY */
};

/* Of a process's main thread. */
struct scheduling {
    int nice, io_priority;
    struct cpu_list cpus;
};

/* An I/O priority is a class and a level, as in ioprio_set(2). Level 0 is served first. */
enum io_class {
    IO_CLASS_NONE, /* the priority follows the nice value */
    IO_CLASS_REAL_TIME,
    IO_CLASS_BEST_EFFORT,
    IO_CLASS_IDLE
};

#define IO_LEVELS 8
#define IO_CLASS_SHIFT 13
#define IO_PRIORITY(class, level) ((class) << IO_CLASS_SHIFT | (level))
