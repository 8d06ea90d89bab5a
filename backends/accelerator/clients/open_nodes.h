/*
 * Finds the processes that have a card's device node open. A process must run to open a node, so
 * only processes that have run are scanned again. The wait between scans of a process doubles each
 * time, up to a limit.
 */
#pragma once

#include "backends/backend.h"

#define NODE_SIZE 32

struct open_node {
    struct key process;
    int living_thread, fd;
    char node[NODE_SIZE]; /* below /dev */
};

struct fd_scan_state {
    struct key key;
    int living_thread;
    int64_t due_ns, wait_ns;
    bool ran; /* since its last scan */
    bool scanned, denied;
};

struct open_nodes {
    VECTOR(struct open_node) all;
    VECTOR(struct fd_scan_state) scans; /* by key */
    struct table *processes;            /* the process table that `scans` matches */
    bool any_denied, any_unscanned;
};

void open_nodes_update(struct open_nodes *nodes, const struct sample_context *ctx);
void open_nodes_free(struct open_nodes *nodes);
