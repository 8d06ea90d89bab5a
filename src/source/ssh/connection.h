/*
 * One host's source. It runs ssh, sends requests to the hwtop there, and decodes its samples. When
 * the connection fails it gives the host a reason, and later connects again.
 */
#pragma once

#include "source/host_set.h"
#include "source/ssh/command.h"

/* What the connections of one set share. */
struct connection_setup {
    const struct schema *schema;
    struct ssh_command command;
    int64_t timeout_ns;
    int epoll_fd; /* the set's `ready_fd`; an event's `data.ptr` is a connection, or NULL */
    int timer_fd; /* in `epoll_fd` */
};

struct connection;

/* NULL if there is no descriptor left. The first attempt is made at `start_ns`. */
struct connection *connection_new(const struct connection_setup *setup, struct host *host,
                                  int64_t start_ns);
/* Does what is due. Returns the monotonic time at which to call it again. */
int64_t connection_update(struct connection *connection, bool has_event);
/* Ends the wait before the next attempt. */
void connection_retry(struct connection *connection);
/* Asks ssh to end, and returns whether it has. */
bool connection_hang_up(struct connection *connection);
void connection_free(struct connection *connection);
