/* The alerts that wait for the command, and the limit on how often that runs. It has no lock. */
#pragma once

#include "util/clock.h"
#include "util/vector.h"

#define ALERT_BURST 10            /* this many alerts can be given at once, */
#define ALERT_PERIOD (6 * SECOND) /* and then one in each such period */
#define ALERT_BACKLOG 50          /* of each type; beyond this, the oldest is dropped */

/* The types take turns, so that a program that crashes in a loop cannot hold back the findings. */
enum alert_type {
    ALERT_FINDING,
    ALERT_EVENT,
    ALERT_TYPES
};

/* A zeroed queue is empty. */
struct alert_queue {
    string_vector waiting[ALERT_TYPES];
    enum alert_type last_type;
    int64_t rested_ns; /* when a whole burst will be allowed again */
    uint64_t dropped;
};

/* Takes over the string. */
void alert_queue_add(struct alert_queue *queue, enum alert_type type, char *alert);
size_t alert_queue_length(const struct alert_queue *queue);
/* The monotonic time from which the next alert may be taken. */
int64_t alert_queue_due_ns(const struct alert_queue *queue);
/* NULL if no alert waits, or none is due. The caller frees the string. */
char *alert_queue_take(struct alert_queue *queue, int64_t now_ns);
void alert_queue_free(struct alert_queue *queue);
