#include "sink/serve/connections.h"

#include <sys/socket.h>

/* libmicrohttpd then sees the end of the connection, and closes the socket. */
static void disconnect(struct connection *connection)
{
    /* Reset the connection, or the kernel would keep the unsent data of a stalled client. */
    struct linger reset = {.l_onoff = connection->is_responding};
    setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    shutdown(connection->fd, SHUT_RDWR);
    connection->deadline_ns = 0;
}

void connections_reduce(connection_vector *connections, size_t limit)
{
    for (;;) {
        struct connection *first_due = NULL;
        size_t open_count = 0;
        vector_each(connection, connections) {
            if (!connection->deadline_ns)
                continue;
            open_count++;
            if (!first_due || connection->deadline_ns < first_due->deadline_ns)
                first_due = connection;
        }
        if (open_count <= limit)
            return;
        disconnect(first_due);
    }
}

void connections_add(connection_vector *connections, int fd)
{
    vector_push(connections,
                (struct connection){fd, .deadline_ns = monotonic_ns() + REQUEST_TIMEOUT});
}

void connections_set_phase(connection_vector *connections, int fd, bool is_responding)
{
    vector_each(connection, connections)
        if (connection->fd == fd && connection->deadline_ns)
            *connection = (struct connection){
                fd, is_responding,
                monotonic_ns() + (is_responding ? RESPONSE_TIMEOUT : REQUEST_TIMEOUT)};
}

void connections_remove(connection_vector *connections, int fd)
{
    for (size_t i = connections->count; i--;)
        if (connections->items[i].fd == fd)
            vector_remove(connections, i);
}

int connections_expire(connection_vector *connections)
{
    int64_t now_ns = monotonic_ns(), next_ns = INT64_MAX;
    vector_each(connection, connections)
        if (connection->deadline_ns > now_ns)
            next_ns = MIN(next_ns, connection->deadline_ns);
        else if (connection->deadline_ns)
            disconnect(connection);
    return next_ns == INT64_MAX ? -1 : (int)((next_ns - now_ns) / MILLISECOND + 1);
}
