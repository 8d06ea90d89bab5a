/*
 * The open connections and their deadlines. libmicrohttpd's own timeout restarts with every byte,
 * and at its own connection limit it stops accepting. With either, a few slow clients could shut
 * out all others.
 */
#pragma once

#include "util/clock.h"
#include "util/vector.h"

#define REQUEST_TIMEOUT (10 * SECOND)
#define RESPONSE_TIMEOUT (30 * SECOND)

struct connection {
    int fd;
    bool is_responding;  /* false while the request is still arriving */
    int64_t deadline_ns; /* 0 once it has been disconnected */
};

typedef VECTOR(struct connection) connection_vector;

/* Disconnects the clients that are nearest to their deadline, until at most `limit` are left. */
void connections_reduce(connection_vector *connections, size_t limit);
void connections_add(connection_vector *connections, int fd);
/* Sets a new deadline: for reading the response, or for sending the next request. */
void connections_set_phase(connection_vector *connections, int fd, bool is_responding);
void connections_remove(connection_vector *connections, int fd);

/* Disconnects the late clients. Returns the milliseconds until the next deadline, or -1. */
int connections_expire(connection_vector *connections);
