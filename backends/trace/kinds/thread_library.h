/* Finds the pthread functions of a process. Reading its files can hang, so it is a timed call. */
#pragma once

#include <limits.h>

#include "util/timed_call.h"

#define PTHREAD_FUNCTIONS 16

struct pthread_function {
    const char *name;
    bool is_cancellation_point;
};

extern const struct pthread_function pthread_functions[PTHREAD_FUNCTIONS];

/* The file offsets of the functions that are safe to probe. */
struct probe_sites {
    uint64_t offsets[PTHREAD_FUNCTIONS];
    uint64_t cookies[PTHREAD_FUNCTIONS]; /* indexes into pthread_functions */
    uint32_t count;
};

struct thread_library {
    uint64_t files_hash; /* a hash of all the files whose code the process maps */
    bool cancels;        /* the process can cancel threads, so `sites` has no cancellation point */
    struct probe_sites sites;
    uint64_t start, end, inode; /* of the library's mapping */
    char path[PATH_MAX];
};

/*
 * Returns 0, or -EALREADY if the process has ended or the hash of its files is still `known_hash`.
 * After CALL_TIMED_OUT, a later call gets the answer.
 */
int thread_library_find(struct timed_calls *timed_calls, int proc, int pid, uint64_t known_hash,
                        struct thread_library *library);
/* Returns a descriptor of the file that was found, or -errno. */
int thread_library_open(const struct thread_library *library, int proc, int pid);
