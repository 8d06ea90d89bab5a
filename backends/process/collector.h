/*
 * The state that the parts of the process collector share. collector.c decides which processes to
 * read, and accounting.c makes their rows (see record.h). exit_rows.c records how processes ended,
 * and child_accounting.c gives the remaining usage of ended processes to their parents.
 */
#pragma once

#include "backends/backend.h"
#include "backends/common/round_robin.h"
#include "backends/common/users.h"
#include "backends/process/columns.h"
#include "backends/process/discovery.h"
#include "backends/process/hidepid.h"
#include "backends/process/iterator_reader.h"
#include "backends/process/taskstats.h"
#include "backends/process/thread_totals.h"

#define STARTUP_SAMPLES 2 /* one for the first screen, one for the first rates */

/* The usage that the kernel adds to a parent's totals when the parent reaps a child. */
enum {
    USAGE_CPU_NS,
    USAGE_READ,
    USAGE_WRITTEN,
    USAGE_KINDS
};

struct usage {
    uint64_t of[USAGE_KINDS];
};

/* Only a process whose children have ended has this. */
struct reaped_children {
    struct usage reaped_usage;     /* of the children reaped since the read before */
    struct usage already_reported; /* the part that the children's own rows have shown */
    uint32_t reported_sample;      /* the sample in which `already_reported` last grew */
};

/* What is kept for a process besides its row. It is accessed only when the process is reread. */
struct process_state {
    struct collector *collector; /* for the answers of timed calls */
    int *kept_files;      /* KEPT_FILE_COUNT descriptors, while the process has KEEPS_FILES */
    uint32_t read_sample; /* the sample in which the process was last read */
    uint32_t stat_hash, pages_hash;
    int blocked_thread; /* a thread that stays in uninterruptible sleep, or 0 */
    struct thread_totals thread_totals;
    uint64_t exited_threads_mark; /* for iterator_reader.c: it changes when a thread exits */

    uint64_t reaped_faults, reaped_cpu_ns; /* the totals of reaped children, from stat */
    struct usage last_usage;          /* of the process and its reaped children, at the last read */
    struct reaped_children *children; /* use children_of() */
};

static inline struct reaped_children *children_of(struct process_state *state)
{
    if (!state->children)
        state->children = xcalloc(1, sizeof *state->children);
    return state->children;
}

enum process_flag {
    /* These are cleared after each sample: */
    GONE = 1 << 0,
    RAN = 1 << 1,     /* its CPU clock has moved */
    CHECK = 1 << 2,   /* reread the periodic columns, and all columns if stat has changed */
    REFRESH = 1 << 3, /* its periodic check is due; if it has also run, read it fully */
    WATCHED = 1 << 4, /* it is on the screen, or named with -p */
    HAS_REAPED_USAGE = 1 << 5,
    CATCH_UP = 1 << 14, /* it is its turn to read what brief reads have left out */
    THIS_SAMPLE = GONE | RAN | CHECK | REFRESH | WATCHED | HAS_REAPED_USAGE | CATCH_UP,

    /* These last from one sample to the next: */
    ACTIVE = 1 << 6,       /* it ran in the previous interval */
    FORCE_REREAD = 1 << 7, /* reread it even if its clock stands: it is runnable, stuck or stale */
    INCOMPLETE = 1 << 8,   /* only its stat has been read so far */
    KEEPS_FILES = 1 << 9,
    ZOMBIE = 1 << 10,
    REPORTED_TO_PARENT = 1 << 11, /* its usage is in its parent's `already_reported` */
    IO_DENIED = 1 << 12,
    THREADS_TO_SEARCH = 1 << 13, /* it has a thread that blocked_threads.c has not yet cleared */
    THREADED = 1 << 15,          /* its thread totals do not have exactly one thread */
    READ_IN_PART = 1 << 16,      /* its last read was brief */
    UNSETTLED = 1 << 17,         /* its command has just changed, or a name is still being read */
    LACKS_ONLY_COMMAND =
        1 << 18, /* it is INCOMPLETE, but the iterator has given all other columns */
    JUST_REAPED =
        1 << 19, /* its last read found a reaped child, whose I/O may have been added later */
    WAITS_OR_DOES_IO = 1 << 20, /* its last read found new I/O, or a long wait for a CPU */
};

/* Keep this small: every sample walks the array of all processes. */
struct process {
    int pid, ppid;
    unsigned flags;
    int64_t clock_ns;
    struct row *row; /* NULL until the process has been read */
    struct process_state *state;
};

/* A process that has left /proc in this sample. */
struct exited_process {
    int pid, ppid;
    struct usage last_usage; /* what its rows have shown */
    struct reaped_children children;
};

/* A process of which some threads have exited, with the sum of their exit records. */
struct exiting_process {
    int pid;
    uint32_t last_record_sample;
    bool has_name; /* the sum has the name of the main thread */
    struct exit_record sum;
};

struct exits {
    struct taskstats_listener *listener;    /* may be NULL */
    struct reason reason;                   /* why some or all exit records are missing */
    VECTOR(struct exiting_process) exiting; /* by pid */
    exit_records unmatched;                 /* of whole processes, not yet matched with a row */
    VECTOR(struct row *) last_rows;         /* the rows in state X for this sample, in key order */
};

/* How much of a process is read. Every depth begins with /proc/PID/stat. */
enum depth {
    READ_STAT_ONLY, /* at start-up, when there is no time for the other files */
    READ_ALWAYS,    /* a sleeping process in any sample, if some column is REREAD_ALWAYS */
    READ_PERIODIC,  /* a sleeping process whose periodic check is due */
    READ_BRIEFLY,   /* one of many that have run: costly columns that seldom change are left out */
    READ_NEARLY_IDLE, /* one of those that has hardly run: only the columns of stat */
    READ_RUNNING,     /* a process that has run */
    READ_FULLY,       /* the same, without the shortcuts that readers take for a known process */
    DEPTH_COUNT
};

/* The `reread` of every column, as sets of columns with a bit for each. */
struct reread_plan {
    uint64_t due[DEPTH_COUNT];
    uint64_t once; /* due at any depth but the first, while the cell is unknown */
};

struct collector {
    VECTOR(struct process) processes; /* by pid */
    VECTOR(struct exited_process) exited_processes;
    struct discovery discovery;
    struct iterator_reader iterator;
    struct exits exits;
    int_vector candidates;
    int_vector in_parents_cgroups;   /* see struct sample_context */
    VECTOR(struct row *) blank_rows; /* see reserve_first_rows() */
    /* The latest texts, which the next rows share if theirs are equal. */
    struct text *name, *command, *states[7];
    struct users users;
    struct buffer text;

    struct sample_context *ctx;
    uint32_t sample_number;
    int64_t deadline_ns; /* until then, this sample completes INCOMPLETE rows */
    bool use_clocks;     /* if false, every process is read in every sample */
    bool swap_in_use, has_huge_pages;
    int64_t searched_threads_ns;
    int64_t memory_bytes, cpu_count;
    struct table *scheduling; /* of this sample */
    struct reread_plan plan;
    struct round_robin round_robin, catch_up_round;
    struct thread_turns thread_turns;
    size_t spare_descriptors; /* see struct task_files */
    struct reason hidepid;
    int64_t hidepid_checked_ns;
    int shortage; /* -errno if this sample had too few descriptors or too little memory */
    bool has_io, has_schedstat; /* whether this kernel has these files */
};

static inline struct process *find_process(const struct collector *collector, int pid)
{
    return vector_search(&collector->processes, &pid, compare_ints);
}

/* accounting.c */
struct reread_plan plan_rereads(const struct table_spec *spec);
/* A bit for each column that accounting.c fills. */
uint64_t columns_with_reader(void);
/* Brings the row up to date, or marks the process GONE. */
void read_process(struct collector *collector, struct process *process, enum depth depth);
/* Completes a row that has LACKS_ONLY_COMMAND. */
void read_process_command(struct collector *collector, struct process *process);
/* Creates the state if the process has none. */
struct process_state *process_state_of(struct collector *collector, struct process *process);
void keep_files(struct collector *collector, struct process *process, bool keep);
/* Adds the process to `exited_processes`, and frees its row and its state. */
void release_process(struct collector *collector, struct process *process);

/* blocked_threads.c */
/* Call this before the reads. It sets `blocked_thread`, and makes such a process due. */
void find_blocked_threads(struct collector *collector);
/* Clears `blocked_thread` if that thread has run. Call this after updating the thread totals. */
void confirm_blocked_thread(struct process_state *state, const struct task_files *files);

/* scheduling.c */
extern const struct table_spec process_scheduling_spec;
/* Call this after the process's thread totals have been updated. */
void note_scheduling(const struct collector *collector, const struct process *process,
                     uint64_t waited_ns);

/* exit_rows.c */
void exits_open(struct exits *exits, const struct sysroot *root);
void exits_close(struct exits *exits);
/* Call this after all reads, so that the record of every reaped child has arrived. */
void apply_exit_records(struct collector *collector, struct table *table);

/* child_accounting.c */
void account_reaped_children(struct collector *collector);
