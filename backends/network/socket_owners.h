/*
 * Finds the process that owns a socket. The kernel does not report this, so we scan the descriptors
 * of processes. A process must run to get a socket, so only those that have run are scanned again.
 */
#pragma once

#include "backends/backend.h"
#include "backends/common/netlink.h"

/* Every process has one of these, whether or not it owns a socket now. */
struct socket_owner {
    struct key key;
    struct row *process;
    uint64_t namespace; /* the inode of its network namespace; 0 if access is denied */
    bool ran;           /* since the previous update */
    bool needs_scan;    /* it has run since its descriptors were scanned */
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

typedef VECTOR(uint64_t) inode_vector;

/* Keeps those of the sorted namespaces that have processes, none of which has run. */
void socket_owners_keep_idle(const struct socket_owners *owners, inode_vector *namespaces);

/*
 * `diag` is a sock_diag socket in the namespace, or NULL with -errno in `error`. `member` is the
 * namespace's first process, or NULL for hwtop's own namespace.
 */
typedef void namespace_visitor(void *context, struct nl_sock *diag, int error,
                               const struct socket_owner *member, uint64_t namespace);
/*
 * Visits hwtop's own network namespace, and then each other one that has a process and is not in
 * `skipped`. That is sorted, and may be NULL.
 */
void socket_owners_visit_namespaces(const struct socket_owners *owners, const struct sysroot *root,
                                    const inode_vector *skipped, namespace_visitor *visit,
                                    void *context);
/* Explains a failure to open or to dump a sock_diag socket. */
void describe_dump_error(struct reason *reason, int error);

struct wanted_socket {
    uint64_t inode;
    struct key *owner; /* zero or the known owner; replaced if a more likely owner is found */
    bool owner_ran;
};

typedef VECTOR(struct wanted_socket) wanted_vector;

/* Looks for the wanted sockets in the processes that need a scan. */
void socket_owners_search(struct socket_owners *owners, const struct sysroot *root,
                          wanted_vector *wanted);
