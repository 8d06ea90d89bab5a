/* The exchange with a BPF program that walks Python frames (bpf/python.h). */
#pragma once

#include "backends/trace/bpf/python_layout.h"
#include "backends/trace/tracer.h"

struct python_walks;

/* It does not depend on `bpf` afterwards. Returns NULL, with errno set, after a failure. */
struct python_walks *python_walks_open(const struct trace_bpf *bpf);
void python_walks_close(struct python_walks *walks);
/* Readable when the program asks hwtop to read at once. */
int python_walks_fd(const struct python_walks *walks);

/* Makes the program walk this process's frames. With NULL, it stops. */
void python_walks_set_target(struct python_walks *walks, int pid,
                             const struct python_target *target);

/* The thread's walk that is nearest to this time, or NULL. Valid until the next call. */
const struct python_walk *python_walks_find(struct python_walks *walks, int tid, int64_t time_ns,
                                            int64_t tolerance_ns);
/* Call this after each batch of samples. It frees the walks that no sample has needed. */
void python_walks_prune(struct python_walks *walks);
