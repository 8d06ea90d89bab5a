/* The tables of NFS, Lustre and FUSE mounts. A mount's key id is its device number. */
#pragma once

#include "backends/backend.h"

enum remote_column {
    REMOTE_POINT,
    REMOTE_TYPE,
    REMOTE_SERVER,
    REMOTE_CONTAINER,
    REMOTE_SILENT,
    REMOTE_WAITERS,
    REMOTE_READ,
    REMOTE_WRITE,
    REMOTE_OPERATIONS,
    REMOTE_LATENCY,
    REMOTE_ROUND_TRIP,
    REMOTE_READS,
    REMOTE_WRITES,
    REMOTE_READ_LATENCY,
    REMOTE_WRITE_LATENCY,
    REMOTE_RETRANSMITS,
    REMOTE_TIMEOUTS,
    REMOTE_QUEUE,
    REMOTE_QUEUE_LIMIT,
    REMOTE_TARGETS,
    REMOTE_DEVICE_NUMBER,
    REMOTE_SOURCE,
    REMOTE_SERVER_ID,
};

/* A waiter has the key of its process. */
enum waiter_column {
    WAITER_PID,
    WAITER_TID,
    WAITER_USER,
    WAITER_CONTAINER,
    WAITER_TYPE,
    WAITER_SERVER,
    WAITER_POINT,
    WAITER_SILENT,
    WAITER_FUNCTION,
    WAITER_TITLE,
    WAITER_SERVER_ID,
};

extern const struct table_spec remote_mount_spec, mount_waiter_spec;

#define SERVER_NOTE_SIZE 320

/*
 * "nfs: store-1", or "nfs: store-1 is not answering", for a thread that is known to wait for that
 * server. NULL for any other thread. `waits_on` may be NULL.
 */
const char *describe_file_server(char out[SERVER_NOTE_SIZE], const struct sample_context *ctx,
                                 struct key process, int tid, const char *waits_on);
