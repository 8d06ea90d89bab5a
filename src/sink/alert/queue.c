#include "sink/alert/queue.h"

void alert_queue_add(struct alert_queue *queue, enum alert_type type, char *alert)
{
    string_vector *waiting = &queue->waiting[type];
    if (waiting->count == ALERT_BACKLOG) {
        free(waiting->items[0]);
        vector_remove(waiting, 0);
        queue->dropped++;
    }
    vector_push(waiting, alert);
}

size_t alert_queue_length(const struct alert_queue *queue)
{
    return queue->waiting[ALERT_FINDING].count + queue->waiting[ALERT_EVENT].count;
}

int64_t alert_queue_due_ns(const struct alert_queue *queue)
{
    return queue->rested_ns - (ALERT_BURST - 1) * ALERT_PERIOD;
}

char *alert_queue_take(struct alert_queue *queue, int64_t now_ns)
{
    if (!alert_queue_length(queue) || now_ns < alert_queue_due_ns(queue))
        return NULL;
    enum alert_type other = queue->last_type == ALERT_FINDING ? ALERT_EVENT : ALERT_FINDING;
    if (queue->waiting[other].count)
        queue->last_type = other;
    char *alert = queue->waiting[queue->last_type].items[0];
    vector_remove(&queue->waiting[queue->last_type], 0);
    queue->rested_ns = MAX(queue->rested_ns, now_ns) + ALERT_PERIOD;
    return alert;
}

void alert_queue_free(struct alert_queue *queue)
{
    array_each(waiting, queue->waiting)
        strings_free(waiting);
}
