/*
 * Which process holds a socket. The kernel does not say, so we read processes' descriptors, but
 * only of those that ran since they were last read: a process must run to gain a socket.
 */
#pragma once

#include "backends/backend.h"

struct socket_owner {
    struct key key;
    struct row *process;
    uint64_t namespace; /* the inode of its network namespace; 0 if we may not look */
    bool ran;           /* since the previous update */
    bool needs_scan;    /* has run since its descriptors were read */
    struct row *traffic;
};

struct socket_owners {
    VECTOR(struct socket_owner) all; /* by key */
    bool any_denied;
};

void socket_owners_update(struct socket_owners *owners, const struct sysroot *root,
                          const struct table *processes);
struct socket_owner *socket_owners_find(const struct socket_owners *owners, struct key key);
void socket_owners_free(struct socket_owners *owners);

/* Reads the inode from a link such as "42/ns/net". Returns 0, or -errno with `*inode` 0. */
int read_namespace_inode(int directory, const char *path, uint64_t *inode);

struct wanted_socket {
    uint64_t inode;
    struct key
        *owner; /* zero, or a process known to hold it still; set if a likelier one is found */
    bool owner_ran;
};

typedef VECTOR(struct wanted_socket) wanted_vector;

/* Looks for the sockets among the unread holders. */
void socket_owners_search(struct socket_owners *owners, const struct sysroot *root,
                          wanted_vector *wanted);
