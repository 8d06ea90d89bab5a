/* The kernel's record of each thread that exits, received over generic netlink. */
#pragma once

#include "backends/sysroot.h"
#include "model/reason.h"

/* Received but not yet taken; beyond this they are lost. */
#define EXIT_RECORD_LIMIT 65536

struct exit_record {
    int tid, ppid;
    int pid;      /* 0 before Linux 5.19, whose records do not name the process */
    bool is_last; /* of its process's threads */
    int status;   /* as wait gives it */
    int nice;
    uint32_t uid; /* the real one */
    char name[16];
    int64_t start_ns, end_ns; /* of the process, after boot; late by the wait to be received */
    struct exit_usage {
        uint64_t cpu_ns, wait_ns, read, written, minor_faults, major_faults;
    } usage;
    bool has_wait;
};

typedef VECTOR(struct exit_record) exit_records;

struct taskstats_listener;

/* NULL, with the reason, where the kernel will not send them. */
struct taskstats_listener *taskstats_listen(const struct sysroot *root, struct reason *reason);
void taskstats_close(struct taskstats_listener *listener);

/* Replaces `records` with the records received so far, in order. -ENOBUFS if some were lost. */
int taskstats_take(struct taskstats_listener *listener, exit_records *records);

/* One `struct taskstats` of any version, as received at `now_ns`. */
bool parse_taskstats(const void *bytes, size_t length, int64_t now_ns, struct exit_record *record);
