#include "sink/serve/connections.h"

#include <sys/socket.h>

/* The library then sees the connection end, and closes it. */
static void send_away(struct visitor *visitor)
{
    /* Without this the kernel would go on offering what a stalled reader has not taken. */
    struct linger abruptly = {.l_onoff = visitor->reading};
    setsockopt(visitor->fd, SOL_SOCKET, SO_LINGER, &abruptly, sizeof abruptly);
    shutdown(visitor->fd, SHUT_RDWR);
    visitor->deadline_ns = 0;
}

void visitors_reduce(visitor_vector *visitors, size_t most)
{
    for (;;) {
        struct visitor *first_due = NULL;
        size_t present = 0;
        vector_each(visitor, visitors) {
            if (!visitor->deadline_ns)
                continue;
            present++;
            if (!first_due || visitor->deadline_ns < first_due->deadline_ns)
                first_due = visitor;
        }
        if (present <= most)
            return;
        send_away(first_due);
    }
}

void visitor_came(visitor_vector *visitors, int fd)
{
    vector_push(visitors, (struct visitor){fd, .deadline_ns = monotonic_ns() + TIME_TO_ASK});
}

void visitor_turns(visitor_vector *visitors, int fd, bool reading)
{
    vector_each(visitor, visitors)
        if (visitor->fd == fd && visitor->deadline_ns)
            *visitor = (struct visitor){fd, reading,
                                        monotonic_ns() + (reading ? TIME_TO_READ : TIME_TO_ASK)};
}

void visitor_left(visitor_vector *visitors, int fd)
{
    for (size_t i = visitors->count; i--;)
        if (visitors->items[i].fd == fd)
            vector_remove(visitors, i);
}

int visitors_expire(visitor_vector *visitors)
{
    int64_t now_ns = monotonic_ns(), next_ns = INT64_MAX;
    vector_each(visitor, visitors)
        if (visitor->deadline_ns > now_ns)
            next_ns = MIN(next_ns, visitor->deadline_ns);
        else if (visitor->deadline_ns)
            send_away(visitor);
    return next_ns == INT64_MAX ? -1 : (int)((next_ns - now_ns) / MILLISECOND + 1);
}
