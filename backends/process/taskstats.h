/* The kernel's record of each thread that exits, received over generic netlink. */
#pragma once

#include "backends/sysroot.h"
#include "model/reason.h"

/* At most this many records wait for taskstats_take. Further records are lost. */
#define EXIT_RECORD_LIMIT 65536

struct exit_record {
    int tid, ppid;
    int pid;      /* 0 before Linux 5.19, whose records do not name the process */
    bool is_last; /* the last thread of its process */
    int status;   /* in the format of wait(2) */
    int nice;
    uint32_t uid; /* the real uid, not the effective uid */
    char name[16];
    int64_t start_ns, end_ns; /* of the process, since boot; both include the delay in receiving */
    struct exit_usage {
        uint64_t cpu_ns, wait_ns, read, written, minor_faults, major_faults;
    } usage;
    uint64_t peak_rss; /* of the process; 0 if the kernel does not count it */
    bool has_wait;
};

typedef VECTOR(struct exit_record) exit_records;

struct taskstats_listener;

/* Returns NULL and sets `reason` if the kernel will not send exit records. */
struct taskstats_listener *taskstats_listen(const struct sysroot *root, struct reason *reason);
void taskstats_close(struct taskstats_listener *listener);

/* Replaces `records` with the records received so far, in order. -ENOBUFS if some were lost. */
int taskstats_take(struct taskstats_listener *listener, exit_records *records);

/* Parses one `struct taskstats` of any version, which was received at `now_ns`. */
bool parse_taskstats(const void *bytes, size_t length, int64_t now_ns, struct exit_record *record);
