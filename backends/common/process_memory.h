/*
 * Reads the memory of another process, without stopping it. All such reads go through this file.
 * A read can hang on a page that a dead file system backs, so only worker threads may call these.
 */
#pragma once

#include <sys/types.h>

#include "backends/sysroot.h"
#include "model/reason.h"

#define MEMORY_READ_LIMIT ((size_t)8 << 20) /* for one read */

struct process_memory {
    int pid;             /* or the id of any living thread of the process */
    int64_t deadline_ns; /* on the monotonic clock; later reads give -ETIME. 0 for no deadline */
};

/* The setting read_process_memory. While it is off, every read gives -ECANCELED. */
void process_memory_allow(bool is_allowed);
/* If the result is false, `reason` names the setting. `reason` may be NULL. */
bool process_memory_is_allowed(struct reason *reason);

/*
 * The tests run on machines that others use too. They set HWTOP_TEST_PID, and hwtop then looks
 * unasked only into that process and its descendants.
 */
bool process_is_outside_test(const struct sysroot *root, int pid);

/* Returns 0, or -errno unless every byte was read. */
int process_memory_read(const struct process_memory *memory, uint64_t address, void *out,
                        size_t size);
/* Stops at the first page that is not mapped. Returns the number of bytes, or -errno. */
ssize_t process_memory_read_some(const struct process_memory *memory, uint64_t address, void *out,
                                 size_t size);

#define MEMORY_PIECE_LIMIT 256

/*
 * Reads `size` bytes from each address into `out`, one piece after the other, and stops at the
 * first address that is not mapped. Returns the number of whole pieces.
 */
size_t process_memory_read_pieces(const struct process_memory *memory, const uint64_t *addresses,
                                  size_t count, size_t size, void *out);

/* Gives the cause of a read's -errno, and its fix. `proc` is the /proc folder. */
void process_memory_explain(int proc, int error, struct reason *reason);
/* Whether hwtop may not read every process; `reason` then says why. This reads no process. */
bool process_memory_is_restricted(int proc, struct reason *reason);
