/*
 * The process collector's own state, shared by its parts: collector.c decides what to read,
 * reader.c reads it, exits.c hears how processes ended, and reaping.c accounts for them under their
 * parents.
 */
#pragma once

#include "backends/backend.h"
#include "backends/common/round_robin.h"
#include "backends/common/users.h"
#include "backends/process/columns.h"
#include "backends/process/discovery.h"
#include "backends/process/hidepid.h"
#include "backends/process/taskstats.h"
#include "backends/process/thread_totals.h"

/* What the kernel passes on to a parent when it reaps a child. */
enum {
    USAGE_CPU_NS,
    USAGE_READ,
    USAGE_WRITTEN,
    USAGE_KINDS
};

struct usage {
    uint64_t of[USAGE_KINDS];
};

/* All that is remembered of a process besides its row. Touched only when it is reread. */
struct process_state {
    int files[KEPT_FILE_COUNT];
    uint32_t read_sample, reported_sample; /* pass numbers */
    uint64_t stat_hash;
    struct thread_totals thread_totals;

    uint64_t reaped_faults, reaped_cpu_ns;
    bool reaped_at_last_read; /* a child's I/O may have arrived just after we last read it */
    struct usage last_usage;  /* its own and its reaped children's, as of the last read */
    struct usage
        reaped_usage; /* from children reaped since the read before; settled in this pass */
    struct usage already_reported; /* what children that are gone had shown in rows of their own */
};

enum process_flag {
    /* What this pass has found out, or is to do: */
    GONE = 1 << 0,
    RAN = 1 << 1,     /* reread what running changes */
    CHECK = 1 << 2,   /* reread stat, and everything if that has changed */
    REFRESH = 1 << 3, /* its turn to be checked; if it ran, reread everything */
    WATCHED = 1 << 4,
    HAS_REAPED_USAGE = 1 << 5,
    THIS_SAMPLE = GONE | RAN | CHECK | REFRESH | WATCHED | HAS_REAPED_USAGE,

    /* What lasts: */
    ACTIVE = 1 << 6,       /* ran in the previous interval */
    FORCE_REREAD = 1 << 7, /* a still clock proves nothing: it is runnable, stuck or stale */
    INCOMPLETE = 1 << 8,   /* seen in a hurry, with only stat read */
    KEEPS_FILES = 1 << 9,
    ZOMBIE = 1 << 10,
    REPORTED_TO_PARENT = 1 << 11, /* its parent has been told what it had shown */
    IO_DENIED = 1 << 12,
};

/* Kept small: every pass walks all of these. */
struct process {
    int pid, ppid;
    unsigned flags;
    int64_t clock_ns;
    struct row *row; /* NULL until it has been read */
    struct process_state *state;
};

struct exited_process {
    int pid, ppid;
    struct usage last_usage;
};

/* The threads of one process that have exited. */
struct exiting_process {
    int pid;
    uint32_t last_record_sample; /* the pass number */
    bool has_name;               /* from the main thread */
    struct exit_record sum;
};

struct exits {
    struct taskstats_listener *listener;    /* may be NULL */
    struct reason reason;                   /* why some or all are not heard of */
    VECTOR(struct exiting_process) exiting; /* by pid */
    exit_records unmatched;                 /* whole processes, not yet matched with a row */
    VECTOR(struct row *) last_rows;         /* for this pass's table, in key order */
};

/* How much of a process is read. Every depth begins with /proc/PID/stat. */
enum depth {
    READ_STAT_ONLY, /* at start-up, when there is no time for the other files */
    READ_ALWAYS,    /* a sleeping process in any sample, if some column is REREAD_ALWAYS */
    READ_PERIODIC,  /* a sleeping process whose periodic check is due */
    READ_RUNNING,   /* a process that has run */
    READ_FULLY,     /* the same, without the shortcuts that readers take for a known process */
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
    struct exits exits;
    int_vector candidates;
    struct users users;
    struct buffer text;

    struct sample_context *ctx;
    uint32_t sample_number;
    int64_t deadline_ns; /* for completing rows that were read briefly */
    bool use_clocks;     /* else every process is read on every pass */
    bool swap_in_use;
    int64_t memory_bytes;
    struct reread_plan plan;
    struct round_robin round_robin;
    size_t keeping_files, may_keep_files;
    struct reason hidepid;
    int64_t hidepid_checked_ns;
    int shortage; /* -errno if this pass lacked the descriptors or memory to read some process */
    bool has_io, has_schedstat; /* whether the kernel keeps them at all */
};

static inline struct process *find_process(const struct collector *collector, int pid)
{
    return vector_search(&collector->processes, &pid, compare_ints);
}

/* reader.c */
struct reread_plan plan_rereads(const struct table_spec *spec);
/* A bit for each column that reader.c fills. */
uint64_t columns_with_reader(void);
/* Brings the row up to date, or marks the process GONE. */
void read_process(struct collector *collector, struct process *process, enum depth depth);
void keep_files(struct collector *collector, struct process *process, bool keep);
/* Notes its departure and frees what it holds. */
void release_process(struct collector *collector, struct process *process);

/* exits.c */
void exits_open(struct exits *exits, const struct sysroot *root);
void exits_close(struct exits *exits);
/* Call it after all reading, so that any child that a parent has reaped has been heard of. */
void apply_exit_records(struct collector *collector, struct table *table);

/* reaping.c */
void account_reaped_children(struct collector *collector);
