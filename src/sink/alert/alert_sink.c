/* The main thread only queues alerts. A thread of their own runs the command, one at a time. */
#include "sink/alert/alert_sink.h"

#include <sys/eventfd.h>

#include "output/printer.h"
#include "sink/alert/queue.h"

/* When hwtop ends, the last alerts get this long. */
#define FINISH_TIMEOUT (5 * SECOND)

struct alert_sink {
    struct sink sink;
    struct table *findings; /* of the previous sample */
    struct alert_sink
        *runner; /* this sink, or a shared one. Only a runner uses the other members */

    struct alert_command command;
    pthread_t thread;
    bool has_thread, has_warned_of_drops;
    int failure_fd, stop_fd; /* eventfds: to the main thread, and to the running command */

    pthread_mutex_t lock; /* guards the members below */
    pthread_cond_t changed;
    struct alert_queue queue;
    char *failure; /* the latest that has not been shown */
    bool is_finishing, must_stop, has_ended;
};

/* `members` are those of a JSON object. The lock is held, but not while the command runs. */
static void deliver(struct alert_sink *alerts, char *members)
{
    struct buffer problem = {0};
    char *input =
        xformat("{%s,\"dropped\":%llu}\n", members, (unsigned long long)alerts->queue.dropped);
    pthread_mutex_unlock(&alerts->lock);
    bool succeeded = alert_command_run(&alerts->command, input, alerts->stop_fd, &problem);
    free(members);
    free(input);
    pthread_mutex_lock(&alerts->lock);
    if (succeeded)
        return;
    free(alerts->failure);
    alerts->failure = problem.bytes;
    eventfd_write(alerts->failure_fd, 1);
}

static void *deliver_all(void *argument)
{
    struct alert_sink *alerts = argument;
    pthread_mutex_lock(&alerts->lock);
    while (!alerts->must_stop) {
        char *members = alert_queue_take(&alerts->queue, monotonic_ns());
        struct timespec due = to_timespec(alert_queue_due_ns(&alerts->queue));
        if (members)
            deliver(alerts, members);
        else if (alerts->is_finishing)
            break;
        else if (alert_queue_length(&alerts->queue))
            pthread_cond_timedwait(&alerts->changed, &alerts->lock, &due);
        else
            pthread_cond_wait(&alerts->changed, &alerts->lock);
    }
    alerts->has_ended = true;
    pthread_cond_broadcast(&alerts->changed);
    pthread_mutex_unlock(&alerts->lock);
    return NULL;
}

static bool start(struct sink *sink, struct buffer *problem)
{
    struct alert_sink *alerts = (struct alert_sink *)sink;
    alerts->failure_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    alerts->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int error = alerts->failure_fd < 0 || alerts->stop_fd < 0
                    ? errno
                    : pthread_create(&alerts->thread, NULL, deliver_all, alerts);
    if (error)
        buffer_printf(problem, "--alert: cannot start: %s", strerror(error));
    alerts->has_thread = !error;
    return !error;
}

static char *describe(const struct sink *sink, const struct snapshot *snapshot,
                      const struct relation *relation, struct row_pair pair, const char *change)
{
    char time[TIME_TEXT_SIZE];
    struct buffer members = {0};
    struct json_writer json = {&members};
    json_string(&json, "type", change ? "finding" : "event");
    json_string(&json, "change", change);
    json_string(&json, "host", host_name(sink->context->host, snapshot, NULL));
    json_string(&json, "time", format_utc(time, snapshot->wall_ns));
    vector_each(field, &relation->fields)
        if (!field_is_internal(field))
            json_value(&json, field->column, field_value(snapshot, field, pair));
    return members.bytes;
}

static const char *name_change(const struct table *earlier, const struct row *finding)
{
    return row_has(finding, FINDING_ENDED)     ? "ended"
           : table_find(earlier, finding->key) ? "worsened"
                                               : "began";
}

static void queue(struct alert_sink *alerts, enum alert_type type, char *members)
{
    pthread_mutex_lock(&alerts->lock);
    alert_queue_add(&alerts->queue, type, members);
    bool has_dropped = alerts->queue.dropped;
    pthread_cond_broadcast(&alerts->changed);
    pthread_mutex_unlock(&alerts->lock);
    if (has_dropped && !alerts->has_warned_of_drops)
        sink_warn(&alerts->sink, "--alert: too many alerts wait, so the oldest are dropped");
    alerts->has_warned_of_drops = has_dropped;
}

void alert_sink_note_host(struct sink *shared, const char *host, const struct reason *reason)
{
    char time[TIME_TEXT_SIZE];
    struct buffer members = {0};
    struct json_writer json = {&members};
    bool is_down = reason->code != REASON_NONE;
    json_string(&json, "type", "host");
    json_string(&json, "change", is_down ? "began" : "ended");
    json_string(&json, "host", host);
    json_string(&json, "time", format_utc(time, clock_ns(CLOCK_REALTIME)));
    json_string(&json, "severity", severity_name(SEVERITY_CRITICAL));
    json_string(&json, "kind", "host_down");
    json_string(&json, "subject", host);
    json_string(&json, "text", is_down ? reason->sentence : "the host answers again");
    json_string(&json, "fix", is_down && reason->fix[0] ? reason->fix : NULL);
    queue((struct alert_sink *)shared, ALERT_FINDING, members.bytes);
}

static void queue_rows(struct alert_sink *alerts, const struct snapshot *snapshot,
                       enum alert_type type)
{
    const struct relation *relation =
        schema_relation(snapshot->schema, type == ALERT_EVENT ? "events" : "finding_changes");
    if (!table_size(snapshot->now[relation->slot]))
        return;
    struct view view = {0};
    view_build(&view, snapshot, &(struct query){relation, alerts->sink.context->filter});
    vector_each(pair, &view.rows) {
        if (type == ALERT_EVENT && event_severity(snapshot, *pair) < SEVERITY_CRITICAL)
            continue;
        const char *change = type == ALERT_EVENT ? NULL : name_change(alerts->findings, pair->now);
        queue(alerts->runner, type, describe(&alerts->sink, snapshot, relation, *pair, change));
    }
    view_free(&view);
}

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    struct alert_sink *alerts = (struct alert_sink *)sink;
    queue_rows(alerts, snapshot, ALERT_EVENT);
    queue_rows(alerts, snapshot, ALERT_FINDING);
    table_unref(alerts->findings);
    alerts->findings = table_ref(snapshot->now[schema_slot(snapshot->schema, "findings")]);
    return true;
}

static void fill_fds(struct sink *sink, struct pollfd fds[SINK_FDS])
{
    fds[0] = (struct pollfd){((struct alert_sink *)sink)->failure_fd, POLLIN, 0};
}

static void show_failure(struct alert_sink *alerts)
{
    eventfd_read(alerts->failure_fd, &(eventfd_t){0});
    pthread_mutex_lock(&alerts->lock);
    char *failure = alerts->failure;
    alerts->failure = NULL;
    pthread_mutex_unlock(&alerts->lock);
    if (failure)
        sink_warn(&alerts->sink, "--alert: %s", failure);
    free(failure);
}

/* A command that fails is no failure of the run: recording and serving matter more. */
static bool update(struct sink *sink, const struct pollfd fds[SINK_FDS], struct buffer *problem)
{
    if (fds[0].revents)
        show_failure((struct alert_sink *)sink);
    return true;
}

static void end_thread(struct alert_sink *alerts)
{
    struct timespec deadline = to_timespec(monotonic_ns() + FINISH_TIMEOUT);
    pthread_mutex_lock(&alerts->lock);
    alerts->is_finishing = true;
    pthread_cond_broadcast(&alerts->changed);
    while (!alerts->has_ended &&
           pthread_cond_timedwait(&alerts->changed, &alerts->lock, &deadline) == 0)
        continue;
    alerts->must_stop = true;
    pthread_mutex_unlock(&alerts->lock);
    eventfd_write(alerts->stop_fd, 1);
    pthread_join(alerts->thread, NULL);
    show_failure(alerts);
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct alert_sink *alerts = (struct alert_sink *)sink;
    if (alerts->has_thread)
        end_thread(alerts);
    unsigned long long lost = alerts->queue.dropped + alert_queue_length(&alerts->queue);
    if (lost)
        sink_warn(sink, "--alert: the command was not run for %llu of the alerts", lost);
    alert_queue_free(&alerts->queue);
    table_unref(alerts->findings);
    file_close(&alerts->failure_fd);
    file_close(&alerts->stop_fd);
    free(alerts);
    return true;
}

static const struct sink_ops alert_ops = {
    .start = start,
    .take = take,
    .fill_fds = fill_fds,
    .update = update,
    .finish = finish,
};

struct sink *alert_sink_new(struct sink_context *context, struct alert_command command)
{
    struct alert_sink *alerts = xcalloc(1, sizeof *alerts);
    *alerts = (struct alert_sink){
        {&alert_ops, context}, .runner = alerts, command,
        .failure_fd = -1,      .stop_fd = -1,    .lock = PTHREAD_MUTEX_INITIALIZER};
    monotonic_condition_init(&alerts->changed);
    return &alerts->sink;
}

static bool finish_host(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    table_unref(((struct alert_sink *)sink)->findings);
    free(sink);
    return true;
}

struct sink *alert_sink_of_host(struct sink_context *context, struct sink *shared)
{
    static const struct sink_ops host_ops = {.take = take, .finish = finish_host};
    struct alert_sink *alerts = xcalloc(1, sizeof *alerts);
    *alerts = (struct alert_sink){{&host_ops, context}, .runner = (struct alert_sink *)shared};
    return &alerts->sink;
}
