/* The `processes` table, for the back ends that build on it. Rows are keyed by pid and start. */
#pragma once

#include "backends/backend.h"
#include "util/units.h"

enum process_column {
    PROCESS_PID,
    PROCESS_PPID,
    PROCESS_USER,
    PROCESS_UID,
    PROCESS_NICE,
    PROCESS_PRIORITY,
    PROCESS_THREADS,
    PROCESS_STATE,
    PROCESS_CPU,
    PROCESS_EXITED_CPU,
    PROCESS_WAIT,
    PROCESS_LAST_CPU,
    PROCESS_MEMORY_SHARE,
    PROCESS_RSS,
    PROCESS_SHARED,
    PROCESS_VIRTUAL,
    PROCESS_SWAP,
    PROCESS_MINOR_FAULTS,
    PROCESS_MAJOR_FAULTS,
    PROCESS_READ,
    PROCESS_WRITE,
    PROCESS_EXITED_READ,
    PROCESS_EXITED_WRITE,
    PROCESS_CPU_TIME,
    PROCESS_START,
    PROCESS_KERNEL_THREAD,
    PROCESS_STALE,
    PROCESS_EXIT_STATUS,
    PROCESS_EXIT_SIGNAL,
    PROCESS_END,
    PROCESS_BLOCKED_IN,
    PROCESS_NAME,
    PROCESS_COMMAND,
    PROCESS_TITLE,
    PROCESS_PEAK_AT_EXIT,
    PROCESS_HUGE_PAGES,
    PROCESS_BLOCKED_THREAD,
    PROCESS_LIVING_THREAD,
};

extern const struct table_spec process_spec;

/* Whether this is the last row of a process that has left /proc. */
static inline bool process_is_gone(const struct row *process)
{
    return row_string(process, PROCESS_STATE)[0] == 'X';
}

static inline bool process_has_ended(const struct row *process)
{
    return process_is_gone(process) || row_string(process, PROCESS_STATE)[0] == 'Z';
}

/*
 * The number under which /proc has the process's memory, open files and namespaces. That is its
 * pid, unless its main thread has exited and others go on.
 */
static inline int process_living_thread(const struct row *process)
{
    return row_has(process, PROCESS_LIVING_THREAD) ? (int)row_number(process, PROCESS_LIVING_THREAD)
                                                   : (int)process->key.id;
}

/* For table_diff: whether `now` is the first row that has the exit status. */
static inline bool process_just_ended(const struct row *before, const struct row *now)
{
    return now && row_has(now, PROCESS_EXIT_STATUS) &&
           !(before && row_has(before, PROCESS_EXIT_STATUS));
}

/* Extends `processes`. Only a process that has one of these values has a row. */
enum launch_column {
    LAUNCH_RANK,
    LAUNCH_LOCAL_RANK,
    LAUNCH_WORLD_SIZE,
    LAUNCH_ID,
    LAUNCH_LAUNCHER,
    LAUNCH_VISIBLE_DEVICES,
    LAUNCH_OMP_THREADS,
};

extern const struct table_spec process_launch_spec;

enum {
    COUNT_PROCESSES,
    COUNT_ZOMBIES,
    COUNT_READER
};

extern const struct table_spec process_count_spec;

struct task_stat;
/*
 * Reads the stat of the process's main thread, for which the kernel need not visit the other
 * threads. False if the pid no longer belongs to this process.
 */
bool read_stat_of(const struct sysroot *root, const struct row *process, struct task_stat *stat);

/* Opens /proc/PID of a process in the latest table, and sets its key. -errno on failure. */
int open_process_directory(const struct sample_context *ctx, int pid, struct key *key);

/* Whether the first word of a command line is a Python interpreter. */
bool command_runs_python(const char *command);

/* Such as "SIGKILL". */
const char *signal_name(char out[NUMBER_SIZE], int signal);

#define NO_WAIT_CHANNEL "it is not sleeping, or it belongs to another user"
#define NEEDS_FOCUS "collected only for processes named with -p"
