/*
 * The open connections, and when each has had its time. libmicrohttpd's own timeout starts anew
 * with every byte, and at its own limit it stops accepting: with either, a few slow clients would
 * shut out all others.
 */
#pragma once

#include "util/clock.h"
#include "util/vector.h"

#define REQUEST_TIMEOUT (10 * SECOND)
#define RESPONSE_TIMEOUT (30 * SECOND)

struct connection {
    int fd;
    bool is_responding;  /* an answer; otherwise it has yet to finish asking */
    int64_t deadline_ns; /* 0 once it has been sent away */
};

typedef VECTOR(struct connection) connection_vector;

/* Sends away those nearest their time limit, until no more than `most` stay. */
void connections_reduce(connection_vector *connections, size_t limit);
void connections_add(connection_vector *connections, int fd);
/* Starts its time to read an answer, or to ask again. */
void connections_set_phase(connection_vector *connections, int fd, bool is_responding);
void connections_remove(connection_vector *connections, int fd);

/* Sends away those that are late. Returns the milliseconds until the next is, or -1. */
int connections_expire(connection_vector *connections);
