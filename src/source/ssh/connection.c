#include "source/ssh/connection.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "findings/engine.h"
#include "model/request_line.h"
#include "source/remote_clock.h"
#include "source/ssh/failure.h"

/* A host with 100,000 threads stays well below these. */
static const struct stream_limits host_limits = {
    .frame_bytes = UINT32_C(32) << 20,
    .segment_bytes = UINT64_C(128) << 20,
    .rows = (size_t)1 << 18,
    .text_bytes = UINT64_C(128) << 20,
};

#define ERRORS_KEPT 4096
#define ERRORS_LIMIT ((size_t)1 << 20) /* for one connection */

#define FIRST_RETRY_DELAY SECOND
#define LONGEST_RETRY_DELAY (30 * SECOND)
/* A host may block an address after a few refused logins within minutes. */
#define DENIED_RETRY_DELAY (600 * SECOND)
#define HEARTBEATS_IN_TIMEOUT 4
#define REAP_PERIOD (10 * MILLISECOND)
#define KILL_DELAY SECOND

enum phase {
    WAITING,   /* for the next attempt */
    GREETING,  /* ssh runs, and hwtop's header has not come */
    STREAMING, /* the source's user reads the samples */
    ENDING,    /* the stream is closed, and ssh's exit status will say why */
};

struct connection {
    struct sample_source source; /* its `ready_fd` is an epoll that outlives each ssh */
    const struct connection_setup *setup;
    struct host *host;

    enum phase phase;
    int64_t phase_ns; /* when the phase began */
    int64_t retry_delay_ns;
    struct ssh_process process;
    struct stream_reader reader;
    struct buffer errors;
    size_t error_bytes;
    int64_t heard_ns, silence_ns;

    const struct collect_config *collect; /* NULL until the source is started */
    const struct thresholds *thresholds;
    struct rule_engine *rules;
    struct sample_callback callback;
    struct remote_clock clock;
    struct request_line asked;
    struct buffer line, unsent; /* the latest request, and what the pipe has not taken yet */
    bool has_new_line;
    int64_t sent_ns;
};

static struct connection *connection_of(struct sample_source *source)
{
    return (struct connection *)source;
}

static void watch(struct connection *connection, int epoll_fd, int fd)
{
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = connection}});
}

/* Closing is not enough while a forked child, before its exec, has the descriptor too. */
static void unwatch(int epoll_fd, int fd)
{
    if (fd >= 0)
        epoll_ctl(epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

static void wake_set(const struct connection *connection)
{
    timerfd_settime(connection->setup->timer_fd, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL);
}

static void enter(struct connection *connection, enum phase phase)
{
    connection->phase = phase;
    connection->phase_ns = connection->heard_ns = monotonic_ns();
}

static void close_stream(struct connection *connection)
{
    unwatch(connection->phase == STREAMING ? connection->source.ready_fd
                                           : connection->setup->epoll_fd,
            connection->process.output);
    file_close(&connection->process.output);
    file_close(&connection->process.input);
}

static void close_errors(struct connection *connection)
{
    unwatch(connection->setup->epoll_fd, connection->process.errors);
    file_close(&connection->process.errors);
}

/* After the stream's own end, ssh is left to exit, so that it can say why. */
static void end_stream(struct connection *connection)
{
    if (connection->phase == STREAMING &&
        monotonic_ns() - connection->phase_ns > LONGEST_RETRY_DELAY)
        connection->retry_delay_ns = 0;
    close_stream(connection);
    if (connection->reader.status != STREAM_ENDED)
        ssh_process_signal(&connection->process, SIGTERM);
    enter(connection, ENDING);
    wake_set(connection);
}

/* A request that is replaced before the pipe has room for it is never sent. */
static void send_request(struct connection *connection)
{
    struct buffer *unsent = &connection->unsent;
    if (connection->phase != STREAMING)
        return;
    if (!unsent->length && connection->has_new_line) {
        buffer_add(unsent, connection->line.bytes, connection->line.length);
        connection->has_new_line = false;
    }
    ssize_t count =
        unsent->length ? write(connection->process.input, unsent->bytes, unsent->length) : 0;
    if (count <= 0)
        return;
    memmove(unsent->bytes, unsent->bytes + count, unsent->length - (size_t)count);
    buffer_set_length(unsent, unsent->length - (size_t)count);
}

static void update_line(struct connection *connection)
{
    struct request_line line = connection->asked;
    struct buffer text = {0};
    slots_add_all(&line.request.slots, connection->callback.slots);
    slots_add_all(&line.request.slots, connection->collect->slots);
    line.request.nothing_else &= !connection->callback.take;
    put_request_line(&line, connection->source.schema, &text);
    connection->has_new_line |=
        !connection->line.length || !equals(text.bytes, connection->line.bytes);
    buffer_free(&connection->line);
    connection->line = text;
    /* The set sends it, so that only the last of several changes in a row is sent. */
    if (connection->has_new_line)
        wake_set(connection);
}

static void take_request(struct sample_source *source, const struct request *request)
{
    struct connection *connection = connection_of(source);
    struct request *asked = &connection->asked.request;
    if (request->interval_ns < asked->interval_ns)
        connection->heard_ns = monotonic_ns();
    request_copy(asked, request);
    vector_each(trace, &connection->collect->traces)
        if (!traces_find(&asked->traces, trace->name))
            vector_push(&asked->traces, *trace);
    /* The traces of --trace may be going to a recording, so the screen cannot narrow them. */
    if (connection->collect->traces.count) {
        asked->traced_pid = 0;
        asked->cgroup = 0;
    }
    update_line(connection);
}

static void sample_now(struct sample_source *source)
{
    connection_of(source)->asked.wants_sample_now = true;
    update_line(connection_of(source));
}

static void set_callback(struct sample_source *source, struct sample_callback callback)
{
    connection_of(source)->callback = callback;
    if (connection_of(source)->collect)
        update_line(connection_of(source));
}

static bool start_source(struct sample_source *source, const struct source_config *config,
                         struct buffer *problem)
{
    struct connection *connection = connection_of(source);
    connection->collect = config->collect;
    connection->thresholds = config->thresholds;
    connection->asked.is_for_screen = config->mode == SOURCE_INTERACTIVE;
    take_request(source, config->request);
    return true;
}

static bool has_failed(const struct stream_reader *reader)
{
    return reader->status != STREAM_OPEN || reader->lost_bytes;
}

static void note_arrival(struct connection *connection, const struct snapshot *snapshot)
{
    struct host *host = connection->host;
    int64_t now_ns = connection->heard_ns = monotonic_ns();
    int64_t offset_ns = remote_clock_update(&connection->clock, snapshot, now_ns);
    int64_t age_ns = now_ns - (snapshot->time_ns + offset_ns);
    connection->source.monotonic_offset_ns = offset_ns;
    host->clock_offset_ns = snapshot->wall_ns - (clock_ns(CLOCK_REALTIME) - age_ns);
    host->reason.code = REASON_NONE;
    host->down_since_ns = host->retry_ns = 0;
    if (connection->asked.wants_sample_now) {
        connection->asked.wants_sample_now = false;
        update_line(connection);
    }
}

/* Each host finds its own problems, with its own settings. Only a stream without any gets ours. */
static void add_missing_findings(struct connection *connection, struct snapshot *snapshot)
{
    if (snapshot_table(snapshot, finding_spec.name))
        return;
    if (!connection->rules)
        connection->rules = rule_engine_new(connection->thresholds);
    rules_evaluate(connection->rules, snapshot);
}

static struct snapshot *take_sample(struct sample_source *source)
{
    struct connection *connection = connection_of(source);
    if (connection->phase != STREAMING)
        return NULL;
    struct snapshot *snapshot = stream_reader_read(&connection->reader, connection->process.output);
    if (has_failed(&connection->reader))
        end_stream(connection);
    if (!snapshot)
        return NULL;
    bool is_new = snapshot->interval_ns && snapshot->time_ns != connection->clock.taken_ns;
    note_arrival(connection, snapshot);
    add_missing_findings(connection, snapshot);
    snapshot_ask_for_all(snapshot);
    if (is_new && connection->callback.take)
        connection->callback.take(connection->callback.context, snapshot);
    if (is_new || connection->asked.is_for_screen)
        return snapshot;
    snapshot_unref(snapshot);
    return NULL;
}

static bool leave_to_set(struct sample_source *source)
{
    return true;
}

static const struct source_ops connection_ops = {
    .start = start_source,
    .take = take_sample,
    .close = leave_to_set,
    .request = take_request,
    .sample_now = sample_now,
    .set_callback = set_callback,
};

static void wait_to_retry(struct connection *connection)
{
    struct host *host = connection->host;
    connection->retry_delay_ns =
        CLAMP(2 * connection->retry_delay_ns, FIRST_RETRY_DELAY, LONGEST_RETRY_DELAY);
    enter(connection, WAITING);
    host->retry_ns =
        connection->phase_ns +
        (host->reason.code == REASON_DENIED ? DENIED_RETRY_DELAY : connection->retry_delay_ns);
    if (!host->down_since_ns)
        host->down_since_ns = connection->phase_ns - connection->silence_ns;
}

static void start_ssh(struct connection *connection)
{
    const struct connection_setup *setup = connection->setup;
    struct host *host = connection->host;
    connection->reader = (struct stream_reader){setup->schema, .limits = host_limits};
    connection->error_bytes = 0;
    connection->silence_ns = host->retry_ns = 0;
    buffer_clear(&connection->errors);
    buffer_clear(&connection->unsent);
    remote_clock_reset(&connection->clock);
    int result = ssh_process_start(&connection->process, &setup->command, host->name);
    if (result < 0) {
        reason_set(&host->reason, REASON_LIMIT, "cannot start ssh: %s", strerror(-result));
        wait_to_retry(connection);
        return;
    }
    watch(connection, setup->epoll_fd, connection->process.output);
    watch(connection, setup->epoll_fd, connection->process.errors);
    enter(connection, GREETING);
}

/* Returns whether there may be more. */
static bool read_errors(struct connection *connection)
{
    struct buffer *errors = &connection->errors;
    if (connection->process.errors < 0)
        return false;
    char *bytes = buffer_reserve(errors, ERRORS_KEPT);
    ssize_t count = read(connection->process.errors, bytes, ERRORS_KEPT);
    for (ssize_t i = 0; i < count; i++)
        if (!bytes[i])
            bytes[i] = ' ';
    connection->error_bytes += (size_t)MAX(count, 0);
    size_t length = errors->length + (size_t)MAX(count, 0), dropped = rise(ERRORS_KEPT, length);
    memmove(errors->bytes, errors->bytes + dropped, length - dropped);
    buffer_set_length(errors, length - dropped);
    if (count == 0 || connection->error_bytes > ERRORS_LIMIT)
        close_errors(connection);
    return count > 0;
}

/* A host that was down keeps its reason until a sample comes. */
static void read_greeting(struct connection *connection)
{
    struct host *host = connection->host;
    stream_reader_read_header(&connection->reader, connection->process.output);
    if (has_failed(&connection->reader)) {
        end_stream(connection);
    } else if (connection->reader.has_header) {
        unwatch(connection->setup->epoll_fd, connection->process.output);
        watch(connection, connection->source.ready_fd, connection->process.output);
        enter(connection, STREAMING);
        connection->has_new_line = connection->line.length > 0;
        host->source = &connection->source;
        if (host->reason.code == REASON_PENDING)
            host->reason.code = REASON_NONE;
    }
}

static void finish_ending(struct connection *connection)
{
    while (read_errors(connection))
        continue;
    close_errors(connection);
    struct ssh_failure failure = {connection->setup->command.typed,
                                  connection->host->name,
                                  &connection->reader,
                                  connection->errors.bytes,
                                  connection->process.status,
                                  connection->silence_ns,
                                  connection->error_bytes > ERRORS_LIMIT};
    explain_ssh_failure(&failure, &connection->host->reason);
    stream_reader_free(&connection->reader);
    wait_to_retry(connection);
}

/* Samples that the source's user has not taken yet show that the host is not silent. */
static int64_t check_silence(struct connection *connection, int64_t now_ns)
{
    bool is_streaming = connection->phase == STREAMING;
    int64_t patience_ns =
        connection->setup->timeout_ns + (is_streaming ? connection->asked.request.interval_ns : 0);
    if (now_ns < connection->heard_ns + patience_ns)
        return connection->heard_ns + patience_ns;
    if (poll(&(struct pollfd){connection->process.output, POLLIN, 0}, 1, 0) > 0)
        return now_ns + SECOND;
    connection->silence_ns = now_ns - connection->heard_ns;
    end_stream(connection);
    return now_ns;
}

/* All connections use the same moments, so that one wake-up serves them. */
static int64_t send_heartbeat(struct connection *connection, int64_t now_ns)
{
    int64_t period_ns = connection->setup->timeout_ns / HEARTBEATS_IN_TIMEOUT;
    if (now_ns / period_ns != connection->sent_ns / period_ns) {
        connection->sent_ns = now_ns;
        if (!connection->unsent.length && !connection->has_new_line)
            buffer_add_char(&connection->unsent, '\n');
    }
    send_request(connection);
    return (now_ns / period_ns + 1) * period_ns;
}

int64_t connection_update(struct connection *connection, bool has_event)
{
    int64_t now_ns = monotonic_ns();
    if (connection->phase == WAITING && now_ns >= connection->host->retry_ns)
        start_ssh(connection);
    if (has_event)
        read_errors(connection);
    if (has_event && connection->phase == GREETING)
        read_greeting(connection);
    if (connection->process.output >= 0 && connection->error_bytes > ERRORS_LIMIT)
        end_stream(connection);
    if (connection->phase == ENDING && ssh_process_reap(&connection->process))
        finish_ending(connection);

    if (connection->phase == WAITING)
        return connection->host->retry_ns;
    if (connection->phase == ENDING) {
        bool is_overdue = now_ns - connection->phase_ns > KILL_DELAY;
        if (is_overdue)
            ssh_process_signal(&connection->process, SIGKILL);
        return now_ns + (is_overdue ? 10 * REAP_PERIOD : REAP_PERIOD);
    }
    int64_t due_ns = check_silence(connection, now_ns);
    int64_t heartbeat_ns =
        connection->phase == STREAMING ? send_heartbeat(connection, now_ns) : due_ns;
    return MIN(due_ns, heartbeat_ns);
}

void connection_retry(struct connection *connection)
{
    if (connection->phase == WAITING)
        connection->host->retry_ns = monotonic_ns();
    wake_set(connection);
}

struct connection *connection_new(const struct connection_setup *setup, struct host *host,
                                  int64_t start_ns)
{
    int ready_fd = epoll_create1(EPOLL_CLOEXEC);
    if (ready_fd < 0)
        return NULL;
    struct connection *connection = xcalloc(1, sizeof *connection);
    *connection = (struct connection){
        .source = {&connection_ops, setup->schema, .ready_fd = ready_fd},
        .setup = setup,
        .host = host,
        .process = NO_SSH_PROCESS,
        .asked.timeout_ns = setup->timeout_ns,
    };
    host->retry_ns = start_ns;
    return connection;
}

bool connection_hang_up(struct connection *connection)
{
    if (connection->process.output >= 0)
        end_stream(connection);
    return ssh_process_reap(&connection->process);
}

void connection_free(struct connection *connection)
{
    ssh_process_signal(&connection->process, SIGKILL);
    close_stream(connection);
    close_errors(connection);
    file_close(&connection->source.ready_fd);
    stream_reader_free(&connection->reader);
    rule_engine_free(connection->rules);
    remote_clock_reset(&connection->clock);
    request_free(&connection->asked.request);
    buffer_free(&connection->errors);
    buffer_free(&connection->line);
    buffer_free(&connection->unsent);
    free(connection);
}
