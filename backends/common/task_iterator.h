/*
 * Reads all tasks in one pass of a BPF program. The program runs only during a pass, and is
 * attached to nothing that other processes execute. backends/trace/task_iterator.c implements this,
 * beside the other users of libbpf.
 */
#pragma once

#include "backends/common/task_reports.h"
#include "backends/sysroot.h"
#include "model/reason.h"

struct task_iterator {
    int link, request;
};

/* If the result is false, `reason` says why. */
bool task_iterator_open(struct task_iterator *iterator, const struct sysroot *root,
                        struct reason *reason);
/* Begins a pass. Returns a descriptor from which its entries can be read, or -errno. */
int task_iterator_begin(const struct task_iterator *iterator, const struct task_request *request);

static inline void task_iterator_close(struct task_iterator *iterator)
{
    file_close(&iterator->link);
    file_close(&iterator->request);
}
