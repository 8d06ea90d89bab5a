/*
 * The plain record of one process. A reader fills it, and accounting.c makes the row from it.
 * iterator_reader.c fills the parts that a pass of the task iterator has given. file_reader.c fills
 * each other part from /proc, when a column that needs the part is due.
 */
#pragma once

#include "backends/process/collector.h"

enum record_part {
    PART_STAT = 1 << 0,
    PART_USER = 1 << 1,
    PART_MEMORY = 1 << 2,
    PART_IO = 1 << 3,
    PART_THREADS = 1 << 4,
    ALL_PARTS = (1 << 5) - 1
};

/* A figure that a reader could not get, or did not need to read again. Its cell stays as it is. */
#define NOT_READ (-1)

struct process_record {
    unsigned parts; /* those that have been filled */

    /* PART_STAT */
    struct task_stat stat;
    uint64_t cpu_ns;
    uint64_t hash;     /* changes when any figure of this part does */
    int living_thread; /* the pid, or another thread's id if the main thread has exited */

    /* PART_USER */
    int64_t uid;

    /* PART_MEMORY */
    int64_t rss_bytes, shared_bytes, swap_bytes, huge_bytes;

    /* PART_IO */
    int io_result; /* 0 or -errno */
    struct task_io io;

    /* PART_THREADS: sums over the living threads, of what each has added since its last read */
    int64_t waited_ns;
    struct task_io io_by_threads;
};

#define EMPTY_RECORD                                   \
    ((struct process_record){.uid = NOT_READ,          \
                             .rss_bytes = NOT_READ,    \
                             .shared_bytes = NOT_READ, \
                             .swap_bytes = NOT_READ,   \
                             .huge_bytes = NOT_READ,   \
                             .waited_ns = NOT_READ})

/* One read of one process. */
struct process_read {
    struct collector *collector;
    struct process *process;
    enum depth depth;
    struct process_record record;
    /* These are set when the record has PART_STAT: */
    struct process_state *state;
    struct row *row;
    bool has_reaped;     /* the process has reaped a child since its last read */
    bool has_same_pages; /* its faults, virtual size and rough RSS are those of the last read */
};

/* file_reader.c. The first returns 0 or -errno. */
int read_stat_file(struct process_read *read);
void read_user_file(struct process_read *read);
void read_memory_files(struct process_read *read);
void read_io_file(struct process_read *read);
void read_thread_files(struct process_read *read);
/* Closes those from `first` on. */
void close_kept_files(struct collector *collector, const struct process *process,
                      enum task_file first);

/* iterator_reader.c. It fills no part if this sample's pass has nothing new about the process. */
void read_from_pass(struct process_read *read);
