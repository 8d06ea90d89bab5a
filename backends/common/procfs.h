/* The files that describe one process or thread. */
#pragma once

#include <errno.h>

#include "util/file.h"

struct task_stat {
    char name[80]; /* 15 bytes for programs, but up to 64 for kernel workers */
    char state;
    int ppid;
    uint32_t terminal; /* the controlling terminal's device number, or 0 */
    bool kernel_thread;
    bool exiting; /* also true of a zombie */
    int64_t priority, nice, threads;
    int64_t last_cpu; /* -1 if the line is too short to have this field */
    uint64_t minor_faults, major_faults, reaped_faults;
    uint64_t cpu_ticks, reaped_cpu_ticks, start_ticks;
    uint64_t virtual_bytes, rss_pages;
};

struct task_io {
    uint64_t read, written;
};

struct task_times {
    uint64_t run_ns, wait_ns;
};

bool parse_stat(const char *text, struct task_stat *stat);
bool parse_io(const char *text, struct task_io *io);
bool parse_schedstat(const char *text, struct task_times *times);

/* A timed call that reads a cmdline file, or the start of a very long one. */
int fetch_arguments(const char *path, struct buffer *arguments);
bool arguments_are_cut(const struct buffer *arguments);
/* Tidies what fetch_arguments() has read, and cuts it at COMMAND_LIMIT. */
void arguments_to_command(struct buffer *arguments);

/* A timed call that reads smaps_rollup, or before Linux 4.14 smaps, from a process's directory. */
int fetch_smaps(const char *directory, struct buffer *text);
/* The sum in bytes of the lines that start with `key`, such as "Pss:". */
uint64_t smaps_total(const char *text, const char *key);

/* A process's CPU time. Any user may read it. -errno for an unused pid or a thread id. */
int64_t process_clock_ns(int pid);

enum task_file {
    FILE_STAT,
    FILE_STATM,
    FILE_IO,
    FILE_SCHEDSTAT,
    KEPT_FILE_COUNT
};

#define TASK_TEXT_SIZE 1536

/* One process's files. Opening costs as much as reading, so busy processes keep theirs open. */
struct task_files {
    int proc, pid;
    int *kept;     /* KEPT_FILE_COUNT descriptors, -1 until opened; or NULL to keep none */
    size_t *spare; /* with `kept`: how many more descriptors all processes together may keep */
};

void close_kept_file(const struct task_files *files, enum task_file file);

/* Each returns the length or -errno. */
ssize_t read_process_file(const struct task_files *files, enum task_file file,
                          char text[TASK_TEXT_SIZE]);
ssize_t read_thread_file(const struct task_files *files, int tid, enum task_file file,
                         char text[TASK_TEXT_SIZE]);
bool read_thread_stat(const struct task_files *files, int tid, struct task_stat *stat);
int list_threads(const struct task_files *files, int_vector *tids);

/*
 * After pthread_exit in the main thread, /proc/PID has no memory, files or namespaces. The unlisted
 * folder /proc/TID of any other thread has them. Returns the first thread that is not exiting, and
 * its stat; or 0 if there is none.
 */
int find_living_thread(const struct task_files *files, struct task_stat *stat);

#define WAIT_CHANNEL_SIZE 128

/* The kernel function in which a thread in this state sleeps. False if that is not known. */
bool read_wait_channel(int proc, int pid, int tid, char state, char function[WAIT_CHANNEL_SIZE]);

/* Whether the pid still belongs to the process with this start time. */
bool process_is(int proc, int pid, uint64_t start_ticks);

static inline bool is_denial(ssize_t result)
{
    return result == -EACCES || result == -EPERM;
}
