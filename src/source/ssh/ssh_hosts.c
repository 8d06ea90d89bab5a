#include "source/ssh/ssh_hosts.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "source/ssh/connection.h"

/* A jump host's sshd drops logins once ten are under way, so they do not all begin at once. */
#define START_SPACING (30 * MILLISECOND)
#define EVENTS_PER_UPDATE 64
#define HANG_UP_TIMEOUT (500 * MILLISECOND)

struct ssh_hosts {
    struct host_set set;
    struct connection_setup setup;
    VECTOR(struct connection *) connections; /* one for each host, once the set has started */
};

static struct ssh_hosts *ssh_of(struct host_set *set)
{
    return (struct ssh_hosts *)set;
}

static void update(struct host_set *set)
{
    struct ssh_hosts *ssh = ssh_of(set);
    struct epoll_event events[EVENTS_PER_UPDATE];
    int count = epoll_wait(set->ready_fd, events, EVENTS_PER_UPDATE, 0);
    int64_t next_ns = TIME_LIMIT;
    if (count <= 0)
        return;
    vector_each(connection, &ssh->connections) {
        bool has_event = false;
        for (int i = 0; i < count; i++)
            has_event |= events[i].data.ptr == *connection;
        int64_t due_ns = connection_update(*connection, has_event);
        next_ns = MIN(next_ns, due_ns);
    }
    timerfd_settime(ssh->setup.timer_fd, TFD_TIMER_ABSTIME,
                    &(struct itimerspec){.it_value = to_timespec(next_ns)}, NULL);
}

static bool cannot_start(struct buffer *problem)
{
    buffer_printf(problem, "--hosts: cannot start: %s", strerror(errno));
    return false;
}

static bool start(struct host_set *set, struct buffer *problem)
{
    struct ssh_hosts *ssh = ssh_of(set);
    struct connection_setup *setup = &ssh->setup;
    int64_t start_ns = monotonic_ns();
    set->ready_fd = setup->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    setup->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (setup->epoll_fd < 0 || setup->timer_fd < 0 ||
        epoll_ctl(setup->epoll_fd, EPOLL_CTL_ADD, setup->timer_fd, &(struct epoll_event){EPOLLIN}) <
            0)
        return cannot_start(problem);
    vector_each(host, &set->hosts) {
        struct connection *connection = connection_new(setup, host, start_ns);
        if (!connection)
            return cannot_start(problem);
        vector_push(&ssh->connections, connection);
        start_ns += START_SPACING;
    }
    connection_retry(ssh->connections.items[0]);
    return true;
}

static void retry(struct host_set *set, size_t index)
{
    connection_retry(ssh_of(set)->connections.items[index]);
}

static bool hang_up(struct ssh_hosts *ssh)
{
    bool have_ended = true;
    vector_each(connection, &ssh->connections)
        have_ended &= connection_hang_up(*connection);
    return have_ended;
}

static void close_set(struct host_set *set)
{
    struct ssh_hosts *ssh = ssh_of(set);
    int64_t deadline_ns = monotonic_ns() + HANG_UP_TIMEOUT;
    while (!hang_up(ssh) && monotonic_ns() < deadline_ns)
        poll(NULL, 0, 2);
    vector_each(connection, &ssh->connections)
        connection_free(*connection);
    vector_each(host, &set->hosts)
        free(host->name);
    vector_free(&ssh->connections);
    vector_free(&set->hosts);
    ssh_command_free(&ssh->setup.command);
    file_close(&ssh->setup.epoll_fd);
    file_close(&ssh->setup.timer_fd);
    free(ssh);
}

static const struct host_set_ops ssh_ops = {
    .start = start, .update = update, .retry = retry, .close = close_set};

struct host_set *ssh_hosts_open(const struct schema *schema, const struct ssh_options *options,
                                struct buffer *problem)
{
    struct ssh_hosts *ssh = xcalloc(1, sizeof *ssh);
    *ssh = (struct ssh_hosts){
        .set = {&ssh_ops, .ready_fd = -1},
        .setup = {schema, {.saved_state = options->saved_state}, options->timeout_ns, -1, -1},
    };
    vector_each(name, options->names)
        reason_set(&vector_push(&ssh->set.hosts, (struct host){xstrdup(*name)})->reason,
                   REASON_PENDING, "connecting");
    if (ssh_command_init(&ssh->setup.command, options->ssh, options->command,
                         options->remote_options, problem))
        return &ssh->set;
    close_set(&ssh->set);
    return NULL;
}
