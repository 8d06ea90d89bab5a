/*
 * A hardware watchpoint that notes one write to an address of another process, and then switches
 * itself off. The kernel handles that write in about a microsecond; the process gets no signal.
 */
#pragma once

#include "util/base.h"

/* A zeroed watchpoint is closed. */
struct watchpoint {
    uint64_t address;
    int fd;
};

/* False if perf events are denied, or if the CPU has no free debug register. */
bool watchpoint_open(struct watchpoint *watchpoint, int tid, uint64_t address);
bool watchpoint_has_fired(const struct watchpoint *watchpoint);
void watchpoint_close(struct watchpoint *watchpoint);
