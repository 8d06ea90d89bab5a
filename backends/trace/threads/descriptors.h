/* Names what a descriptor of another process leads to. No file of that process is opened. */
#pragma once

#include "backends/common/socket_names.h"
#include "backends/trace/threads/stack_reader.h"

/* Listing sockets is slow, so processes in one network namespace share a recent list. */
struct socket_cache {
    struct socket_names names;
    char namespace[48];
    int64_t read_ns;
};

struct descriptors {
    int proc, pid;
    int directory; /* /proc/TID of a living thread: the leader may have exited */
    const int_vector *relatives;
    struct socket_cache *sockets;
};

enum direction {
    READING,
    WRITING
};

/* Adds a path, a peer's address or a few words to `out`. */
enum wait_kind describe_descriptor(const struct descriptors *descriptors, int fd,
                                   enum direction direction, struct buffer *out);
/* Adds `path`, made absolute with the folder that `fd` stands for, which may be AT_FDCWD. */
void describe_path(const struct descriptors *descriptors, int fd, const char *path,
                   struct buffer *out);
/* The process that holds the file lock which this one waits for, or 0. */
int file_lock_holder(const struct descriptors *descriptors);
