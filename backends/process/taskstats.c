#include "backends/process/taskstats.h"

#include <errno.h>
#include <linux/taskstats.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "backends/backend.h"
#include "backends/common/netlink.h"
#include "util/clock.h"

#define SOCKET_BYTES (4 << 20) /* about 5,000 records; only queued records use memory */
#define BATCH_DELAY_MS 20      /* collects records, so that many exits cause few wake-ups */
#define LAST_OF_GROUP 0x20
#define POSSIBLE_CPUS "sys/devices/system/cpu/possible"
#define OTHER_NETWORK_NAMESPACE \
    "the kernel sends exit records only into the host's network namespace"

/*
 * The offsets in struct taskstats, as of version 13. We cannot use the build machine's header: it
 * may be older than the running kernel, or be of version 15, which has a different layout.
 */
enum field_offset {
    VERSION = 0,
    EXIT_CODE = 4,
    FLAGS = 8,
    NICE = 9,
    TIMES_RUN = 16,
    WAIT_NS = 24,
    RUN_NS = 72,
    NAME = 80,
    UID = 120,
    TID = 128,
    PPID = 132,
    ELAPSED_US = 144,
    USER_US = 152,
    SYSTEM_US = 160,
    MINOR_FAULTS = 168,
    MAJOR_FAULTS = 176,
    PEAK_RSS_KIB = 200,
    READ_BYTES = 248,
    WRITTEN_BYTES = 256,
    TGID = 368, /* these two came with version 12 */
    GROUP_ELAPSED_US = 376,
};

struct stats {
    const char *bytes;
    size_t length;
    uint16_t version;
};

/* Linux 6.14 put two more fields after each kind of delay, and 6.15 moved them to the end. */
static size_t offset_of(const struct stats *stats, enum field_offset field)
{
    size_t delays_before = field >= TGID ? 6 : field >= RUN_NS ? 3 : 0;
    return field + (stats->version == 15 ? delays_before * 2 * sizeof(uint64_t) : 0);
}

#define FIELD(stats, field, type) \
    (*(type *)memcpy(&(type){0}, (stats)->bytes + offset_of(stats, field), sizeof(type)))

bool parse_taskstats(const void *bytes, size_t length, int64_t now_ns, struct exit_record *record)
{
    struct stats stats = {bytes, length};
    if (length < sizeof stats.version)
        return false;
    stats.version = FIELD(&stats, VERSION, uint16_t);
    bool names_process = stats.version >= 12;
    if (stats.version < 8 ||
        length < offset_of(&stats, names_process ? GROUP_ELAPSED_US : WRITTEN_BYTES) + 8)
        return false;

    uint64_t elapsed_us = FIELD(&stats, names_process ? GROUP_ELAPSED_US : ELAPSED_US, uint64_t);
    /* The exact CPU time needs CONFIG_TASK_DELAY_ACCT. Without it, use the time in ticks. */
    bool has_delays = FIELD(&stats, TIMES_RUN, uint64_t) > 0;
    uint64_t ticked_us = FIELD(&stats, USER_US, uint64_t) + FIELD(&stats, SYSTEM_US, uint64_t);
    *record = (struct exit_record){
        .tid = FIELD(&stats, TID, int32_t),
        .ppid = FIELD(&stats, PPID, int32_t),
        .pid = names_process ? FIELD(&stats, TGID, int32_t) : 0,
        .is_last = names_process && FIELD(&stats, FLAGS, uint8_t) & LAST_OF_GROUP,
        .status = FIELD(&stats, EXIT_CODE, int32_t),
        .nice = (FIELD(&stats, NICE, uint8_t) ^ 0x80) - 0x80,
        .uid = FIELD(&stats, UID, uint32_t),
        .start_ns = now_ns - (int64_t)MIN(elapsed_us, (uint64_t)now_ns / 1000) * MICROSECOND,
        .end_ns = now_ns,
        .usage = {.cpu_ns = has_delays ? FIELD(&stats, RUN_NS, uint64_t) : ticked_us * 1000,
                  .wait_ns = FIELD(&stats, WAIT_NS, uint64_t),
                  .read = FIELD(&stats, READ_BYTES, uint64_t),
                  .written = FIELD(&stats, WRITTEN_BYTES, uint64_t),
                  .minor_faults = FIELD(&stats, MINOR_FAULTS, uint64_t),
                  .major_faults = FIELD(&stats, MAJOR_FAULTS, uint64_t)},
        .peak_rss = FIELD(&stats, PEAK_RSS_KIB, uint64_t) * 1024,
        .has_wait = has_delays,
    };
    memcpy(record->name, stats.bytes + offset_of(&stats, NAME), sizeof record->name - 1);
    return true;
}

/* A thread empties the socket between samples, which may be minutes apart. */
struct taskstats_listener {
    struct nl_sock *socket;
    int family, stop_fd;
    char cpus[256];
    pthread_t thread;

    pthread_mutex_t lock; /* protects reads of the socket, and the members below */
    exit_records records;
    bool lost;
};

static void take_message(struct taskstats_listener *listener, struct nlmsghdr *message)
{
    struct nlattr *thread = nlmsg_find_attr(message, GENL_HDRLEN, TASKSTATS_TYPE_AGGR_PID);
    struct nlattr *stats =
        thread ? nla_find(nla_data(thread), nla_len(thread), TASKSTATS_TYPE_STATS) : NULL;
    struct exit_record record;
    if (stats && listener->records.count < EXIT_RECORD_LIMIT &&
        parse_taskstats(nla_data(stats), (size_t)nla_len(stats), clock_ns(CLOCK_BOOTTIME), &record))
        vector_push(&listener->records, record);
    else
        listener->lost = true;
}

static void drain(struct taskstats_listener *listener)
{
    _Alignas(uint64_t) char reply[4096];
    for (int count = 0; count < EXIT_RECORD_LIMIT; count++) {
        struct sockaddr_nl sender = {0};
        int length =
            (int)recvfrom(nl_socket_get_fd(listener->socket), reply, sizeof reply, MSG_DONTWAIT,
                          (struct sockaddr *)&sender, &(socklen_t){sizeof sender});
        struct nlmsghdr *message = (void *)reply;
        if (length < 0 && errno != ENOBUFS)
            return;
        if (length < 0)
            listener->lost = true;
        else if (!sender.nl_pid && nlmsg_ok(message, length) &&
                 message->nlmsg_type == listener->family)
            take_message(listener, message);
    }
}

static void *listener_main(void *argument)
{
    struct taskstats_listener *listener = argument;
    struct pollfd fds[] = {{listener->stop_fd, POLLIN, 0},
                           {nl_socket_get_fd(listener->socket), POLLIN, 0}};
    while (!fds[0].revents) {
        poll(fds, 2, -1);
        pthread_mutex_lock(&listener->lock);
        drain(listener);
        pthread_mutex_unlock(&listener->lock);
        poll(fds, 1, BATCH_DELAY_MS);
    }
    return NULL;
}

int taskstats_take(struct taskstats_listener *listener, exit_records *records)
{
    pthread_mutex_lock(&listener->lock);
    drain(listener);
    bool lost = listener->lost;
    listener->lost = false;
    vector_free(records);
    vector_swap(records, &listener->records);
    pthread_mutex_unlock(&listener->lock);
    return lost ? -ENOBUFS : 0;
}

static int send_cpus(struct taskstats_listener *listener, int attribute)
{
    struct nl_msg *message = nlmsg_alloc();
    int result = -NLE_NOMEM;
    if (message &&
        genlmsg_put(message, NL_AUTO_PORT, NL_AUTO_SEQ, listener->family, 0, 0, TASKSTATS_CMD_GET,
                    TASKSTATS_GENL_VERSION) &&
        nla_put_string(message, attribute, listener->cpus) == 0)
        result = nl_send_auto(listener->socket, message);
    nlmsg_free(message);
    return result;
}

static void *just_exit(void *argument)
{
    return NULL;
}

/* The kernel accepts a listener in another network namespace, but sends it nothing. Test that. */
static bool receives_own_exit(struct taskstats_listener *listener)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, just_exit, NULL) == 0)
        pthread_join(thread, NULL);
    drain(listener);
    return listener->records.count || listener->lost;
}

/* Always returns false, so that a caller can fail with one statement. */
static bool set_namespace_reason(struct reason *reason, const char *sentence)
{
    reason_set(reason, REASON_NAMESPACE, "%s", sentence);
    reason_set_fix(reason, FIX_SHARE_THE_HOST);
    return false;
}

static bool connect_to_taskstats(struct taskstats_listener *listener, const struct sysroot *root,
                                 struct reason *reason)
{
    int result = netlink_open(NETLINK_GENERIC, OWN_NAMESPACE, &listener->socket);
    if (result < 0) {
        reason_set(reason, REASON_UNREADABLE, "cannot open a netlink socket for exit records: %s",
                   strerror(-result));
        return false;
    }
    listener->family = genl_ctrl_resolve(listener->socket, TASKSTATS_GENL_NAME);
    if (listener->family >= 0)
        return true;
    /* /proc/PID/io depends on CONFIG_TASKSTATS. Older kernels hide taskstats in a namespace. */
    if (file_exists(root->proc, "self/io"))
        return set_namespace_reason(reason, OTHER_NETWORK_NAMESPACE);
    reason_set(
        reason, REASON_UNSUPPORTED,
        "exit records need a kernel with CONFIG_TASKSTATS, and the host's network namespace");
    return false;
}

static bool register_for_all_cpus(struct taskstats_listener *listener, const struct sysroot *root,
                                  struct reason *reason)
{
    if (file_read_first_line(root->fd, POSSIBLE_CPUS, listener->cpus, sizeof listener->cpus) < 0) {
        reason_set(reason, REASON_UNREADABLE, "exit records need /" POSSIBLE_CPUS);
        return false;
    }
    setsockopt(nl_socket_get_fd(listener->socket), SOL_SOCKET, SO_RCVBUFFORCE, &(int){SOCKET_BYTES},
               sizeof(int));
    nl_socket_disable_seq_check(listener->socket); /* a record can arrive before the reply */
    int result = send_cpus(listener, TASKSTATS_CMD_ATTR_REGISTER_CPUMASK);
    result = result < 0 ? result : nl_wait_for_ack(listener->socket);
    if (result >= 0)
        return true;

    /* The kernel checks the capability first, but inside a pid namespace sudo would not help. */
    bool denied = result == -NLE_PERM || result == -NLE_NOACCESS;
    if (!denied || !sysroot_has_host_pids(root))
        return set_namespace_reason(
            reason, "the kernel sends no exit records into a pid or user namespace");
    if (geteuid() != 0) {
        reason_set_denied(reason, "exit records need root, or CAP_NET_ADMIN");
        return false;
    }
    reason_set(reason, REASON_DENIED,
               "exit records need CAP_NET_ADMIN on the host, and this root user does not have it");
    reason_set_fix(reason, FIX_SHARE_THE_HOST);
    return false;
}

static bool subscribe(struct taskstats_listener *listener, const struct sysroot *root,
                      struct reason *reason)
{
    if (!root->live) {
        reason_set(reason, REASON_SYSROOT, "exit records are not available with --sysroot");
        return false;
    }
    if (!root->own_pids)
        return set_namespace_reason(
            reason, "exit records need a /proc that belongs to hwtop's own pid namespace");
    if (!connect_to_taskstats(listener, root, reason) ||
        !register_for_all_cpus(listener, root, reason))
        return false;
    if (!receives_own_exit(listener)) {
        send_cpus(listener, TASKSTATS_CMD_ATTR_DEREGISTER_CPUMASK);
        return set_namespace_reason(reason, OTHER_NETWORK_NAMESPACE);
    }
    listener->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (listener->stop_fd < 0 || pthread_create(&listener->thread, NULL, listener_main, listener)) {
        reason_set(reason, REASON_LIMIT, "cannot start the thread that receives exit records");
        return false;
    }
    return true;
}

static void listener_free(struct taskstats_listener *listener)
{
    netlink_close(&listener->socket);
    file_close(&listener->stop_fd);
    pthread_mutex_destroy(&listener->lock);
    vector_free(&listener->records);
    free(listener);
}

struct taskstats_listener *taskstats_listen(const struct sysroot *root, struct reason *reason)
{
    struct taskstats_listener *listener = xcalloc(1, sizeof *listener);
    listener->stop_fd = -1;
    pthread_mutex_init(&listener->lock, NULL);
    if (subscribe(listener, root, reason))
        return listener;
    listener_free(listener);
    return NULL;
}

void taskstats_close(struct taskstats_listener *listener)
{
    if (!listener)
        return;
    eventfd_write(listener->stop_fd, 1);
    pthread_join(listener->thread, NULL);
    send_cpus(listener, TASKSTATS_CMD_ATTR_DEREGISTER_CPUMASK);
    listener_free(listener);
}
