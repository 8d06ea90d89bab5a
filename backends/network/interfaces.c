/*
 * The `interfaces` table, and the network's totals in `system`. Netlink and the `speed` file wait
 * for the kernel's rtnl lock, which a driver can hold for seconds, and some drivers ask firmware
 * for their counters. So the links are read in the background.
 */
#include "backends/network/interfaces.h"

#include <linux/rtnetlink.h>

#include "backends/backend.h"
#include "backends/common/links.h"
#include "util/parse.h"

enum {
    NAME,
    INDEX,
    TYPE,
    STATE,
    COUNTERS,
    SPEED = COUNTERS + LINK_COUNTERS,
    MTU,
    IN_TOTAL,
    ADDRESSES
};

#define NETLINK "netlink, or /proc/net/dev under --sysroot"

// clang-format off
static const struct column columns[] = {
    [NAME] = {"name", "LINK", KIND_TEXT, UNIT_ID,
        "The interface's name", NETLINK, .flags = COLUMN_SEARCHED, .priority = 10,
        .metric.name = "device", .holds = HOLDS_NAME},
    [INDEX] = {"index", "INDEX", KIND_GAUGE, UNIT_ID,
        "The interface's index, which stays the same when it is renamed", "netlink, or sysfs"},
    [TYPE] = {"type", "TYPE", KIND_TEXT, UNIT_ID,
        "device for hardware; otherwise loopback, bridge, bond, veth and so on",
        "netlink, or sysfs", .flags = COLUMN_SEARCHED, .priority = 3, .holds = HOLDS_NAME},
    [STATE] = {"state", "STATE", KIND_TEXT, UNIT_ID,
        "up, down, or no carrier", "netlink, or sysfs", .priority = 8,
        .highlight = HIGHLIGHT_STATE, .metric.use = METRIC_STATE, .holds = HOLDS_NAME},
    [COUNTERS + LINK_RECEIVED_BYTES] = {"receive_bytes_per_second", "RX/s", KIND_RATE, UNIT_BYTES,
        "Bytes received", NETLINK, .priority = 9, .ranks_with = {"transmit_bytes_per_second"},
        .highlight = HIGHLIGHT_INPUT},
    [COUNTERS + LINK_SENT_BYTES] = {"transmit_bytes_per_second", "TX/s", KIND_RATE, UNIT_BYTES,
        "Bytes sent", NETLINK, .priority = 9},
    [COUNTERS + LINK_RECEIVED_PACKETS] = {"receive_packets_per_second", "RX-PKT", KIND_RATE,
        UNIT_COUNT, "Packets received", NETLINK, .priority = 4},
    [COUNTERS + LINK_SENT_PACKETS] = {"transmit_packets_per_second", "TX-PKT", KIND_RATE,
        UNIT_COUNT, "Packets sent", NETLINK, .priority = 4},
    [COUNTERS + LINK_RECEIVE_ERRORS] = {"receive_errors_per_second", "RX-ERR", KIND_RATE,
        UNIT_COUNT, "Bad packets received", NETLINK, .flags = COLUMN_WARN_NONZERO, .priority = 5},
    [COUNTERS + LINK_SEND_ERRORS] = {"transmit_errors_per_second", "TX-ERR", KIND_RATE, UNIT_COUNT,
        "Packets that could not be sent because of an error", NETLINK, .flags = COLUMN_WARN_NONZERO,
        .priority = 5},
    [COUNTERS + LINK_RECEIVE_DROPS] = {"receive_drops_per_second", "RX-DROP", KIND_RATE,
        UNIT_COUNT, "Incoming packets that were dropped or missed", NETLINK,
        .flags = COLUMN_WARN_NONZERO, .priority = 6},
    [COUNTERS + LINK_SEND_DROPS] = {"transmit_drops_per_second", "TX-DROP", KIND_RATE,
        UNIT_COUNT, "Outgoing packets that were dropped", NETLINK,
        .flags = COLUMN_WARN_NONZERO, .priority = 6},
    [SPEED] = {"speed_bits_per_second", "BIT/s", KIND_GAUGE, UNIT_BITS,
        "The link's speed", "/sys/class/net", "the link does not report its speed",
        .scale = 1e6, .flags = COLUMN_OPTIONAL, .priority = 2},
    [MTU] = {"mtu_bytes", "MTU", KIND_GAUGE, UNIT_ID,
        "The largest packet that the interface can carry", "netlink, or sysfs", .priority = 1,
        .metric.use = METRIC_GAUGE},
    [IN_TOTAL] = {"physical", "PHYS", KIND_GAUGE, UNIT_FLAG,
        "Whether the interface counts towards the machine's totals", "netlink, or sysfs"},
    [ADDRESSES] = {"addresses", "ADDRESSES", KIND_TEXT, UNIT_ID,
        "The IPv4 and IPv6 addresses, separated by spaces", "netlink",
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 7, .holds = HOLDS_NAME},
};

static const struct column total_columns[] = {
    [TOTAL_RECEIVED] = {"network_receive_bytes_per_second", "RX/s", KIND_RATE, UNIT_BYTES,
        "Bytes received by physical interfaces", NETLINK, .priority = 4,
        .highlight = HIGHLIGHT_INPUT},
    [TOTAL_SENT] = {"network_transmit_bytes_per_second", "TX/s", KIND_RATE, UNIT_BYTES,
        "Bytes sent by physical interfaces", NETLINK, .priority = 4},
    [TOTAL_LOOPBACK] = {"loopback_bytes_per_second", "LO/s", KIND_RATE, UNIT_BYTES,
        "Bytes that the machine sent to itself", NETLINK},
    [TCP_SEGMENTS] = {"tcp_segments_per_second", "SEGS/s", KIND_RATE, UNIT_COUNT,
        "TCP segments sent, including retransmissions", "/proc/net/snmp"},
    [TCP_RETRANSMITS] = {"tcp_retransmits_per_second", "RETRANS/s", KIND_RATE, UNIT_COUNT,
        "TCP segments retransmitted", "/proc/net/snmp", .flags = COLUMN_WARN_NONZERO},
    [TCP_RETRANSMIT_SHARE] = {"tcp_retransmit_percent", "RETRANS%", KIND_RATIO, UNIT_PERCENT,
        "The share of TCP segments that were retransmissions", "/proc/net/snmp",
        "no segment was sent in this interval", .scale = 100, .per = TCP_SEGMENTS,
        .metric.use = METRIC_OMITTED},
    [TCP_CONNECTIONS] = {"tcp_connections", "CONNS", KIND_GAUGE, UNIT_COUNT,
        "Established TCP connections", "/proc/net/snmp"},
};
// clang-format on

static const struct table_spec spec = {
    .name = "interfaces",
    .help = "Each network interface.",
    COLUMNS(columns),
    .metrics = {.prefix = "interface", .labels = {"name"}},
};

const struct table_spec network_totals_spec = {
    .name = "system_network",
    .extends = "system",
    COLUMNS(total_columns),
};

/* The data of the background thread. */
struct link_reader {
    struct sysroot root;
    struct nl_sock *route;
    struct nl_sock *notifications; /* until one arrives, only the counters are reread */
    const char *process;           /* the directory in proc/ whose net/ describes the machine */
    struct kept_file snmp;
    char snmp_path[32];

    link_vector links;
    bool links_changed; /* more than the counters may have changed since the last take_links */
    int result, snmp_result;
    struct buffer snmp_text;
    int64_t counted_ns;
};

struct state {
    struct background *background;
    struct sample_context *ctx;
    struct table *counted; /* the latest table that has counters */
    struct row *totals;
};

static bool has_notifications(const struct link_reader *reader)
{
    bool received = !reader->notifications;
    char byte;
    while (reader->notifications &&
           (recv(nl_socket_get_fd(reader->notifications), &byte, 1, MSG_DONTWAIT) >= 0 ||
            errno == ENOBUFS))
        received = true;
    return received;
}

/* Refreshes only the counters. False if more than the counters may have changed. */
static bool recount_links(struct link_reader *reader)
{
    return !has_notifications(reader) && reader->route && reader->links.count &&
           links_recount(reader->route, &reader->links) == 0;
}

/*
 * Each full read has a new socket, because a failed dump can leave replies in the old one. If it
 * fails, `route` stays closed: files serve for this read, and the next one tries netlink again.
 */
static int reread_links(struct link_reader *reader)
{
    netlink_close(&reader->route);
    if (reader->root.live)
        netlink_open(NETLINK_ROUTE, OWN_NAMESPACE, &reader->route);
    int result = reader->route ? links_dump(reader->route, &reader->links) : -ENOTCONN;
    if (result < 0) {
        netlink_close(&reader->route);
        result = links_read(&reader->root, reader->process, true, &reader->links);
    }
    links_choose_total(&reader->links, false);
    return result;
}

static void read_speed(struct link *link, const struct sysroot *root)
{
    char path[96];
    /* Reading the speed of a device that is down would wake the device. */
    if (equals(link->kind, "device") && equals(link->state, "up"))
        file_read_integer(root->fd, FORMAT(path, "sys/class/net/%s/speed", link->name),
                          &link->megabits);
}

static void read_links(void *work)
{
    struct link_reader *reader = work;
    bool only_counters = recount_links(reader);
    reader->result = only_counters ? 0 : reread_links(reader);
    reader->counted_ns = monotonic_ns();
    reader->snmp_result = sysroot_reread(&reader->root, &reader->snmp, &reader->snmp_text);
    if (only_counters)
        return;
    reader->links_changed = true;
    if (reader->route && links_add_addresses(reader->route, &reader->links) < 0)
        netlink_close(&reader->route);
    vector_each(link, &reader->links)
        read_speed(link, &reader->root);
}

static void release_reader(void *work)
{
    struct link_reader *reader = work;
    netlink_close(&reader->route);
    netlink_close(&reader->notifications);
    links_free(&reader->links);
    file_close(&reader->snmp.fd);
    buffer_free(&reader->snmp_text);
    sysroot_close(&reader->root);
    free(reader);
}

static void describe(struct row *row, const struct link *link, bool has_addresses)
{
    row_set_string(row, NAME, link->name);
    row_set_string(row, TYPE, link->kind);
    row_set_string(row, STATE, link->state[0] ? link->state : NULL);
    row_set(row, IN_TOTAL, link->in_total);
    if (link->index > 0)
        row_set(row, INDEX, link->index);
    if (link->mtu)
        row_set(row, MTU, link->mtu);
    if (has_addresses)
        row_set_string(row, ADDRESSES, link->addresses.length ? link->addresses.bytes : "");
    if (link->megabits > 0)
        row_set(row, SPEED, link->megabits);
}

static bool counters_equal(const struct row *row, const struct link *link)
{
    for (int i = 0; i < LINK_COUNTERS; i++)
        if (row_counter(row, COUNTERS + i) != link->counters[i])
            return false;
    return true;
}

static void add_to_totals(struct row *totals, const struct link *link, const struct row *earlier)
{
    uint64_t received = rise(row_counter(earlier, COUNTERS + LINK_RECEIVED_BYTES),
                             link->counters[LINK_RECEIVED_BYTES]);
    uint64_t sent =
        rise(row_counter(earlier, COUNTERS + LINK_SENT_BYTES), link->counters[LINK_SENT_BYTES]);
    if (link->in_total) {
        row_add(totals, TOTAL_RECEIVED, received);
        row_add(totals, TOTAL_SENT, sent);
    } else if (equals(link->kind, "loopback")) {
        row_add(totals, TOTAL_LOOPBACK, sent);
    }
}

/* snmp has a line of names and then a line of numbers for each protocol. */
static bool tcp_statistic(const char *text, const char *wanted, uint64_t *value)
{
    const char *names = after_key(text, "Tcp:");
    const char *numbers = names ? after_key(names, "Tcp:") : NULL;
    char name[32];
    int64_t number;
    while (numbers && scan_word(&names, name, sizeof name) && scan_i64(&numbers, &number)) {
        *value = (uint64_t)number;
        if (equals(name, wanted))
            return true;
    }
    return false;
}

static void set_tcp(struct state *state, const struct link_reader *reader, struct table *totals)
{
    const char *text = reader->snmp_text.bytes;
    uint64_t sent, repeated, established;
    if (!tcp_statistic(text, "OutSegs", &sent) || !tcp_statistic(text, "RetransSegs", &repeated) ||
        !tcp_statistic(text, "CurrEstab", &established)) {
        for (int column = TCP_SEGMENTS; column <= TCP_CONNECTIONS; column++)
            row_unset(state->totals, column);
        table_set_unreadable(totals, TCP_SEGMENTS, TCP_CONNECTIONS, "proc/net/snmp",
                             reader->snmp_result);
        return;
    }
    row_set_counter(state->totals, TCP_SEGMENTS, sent + repeated);
    row_set_counter(state->totals, TCP_RETRANSMITS, repeated);
    row_set_counter(state->totals, TCP_RETRANSMIT_SHARE, repeated);
    row_set_counter(state->totals, TCP_CONNECTIONS, established);
}

static void take_links(void *context, void *work)
{
    struct state *state = context;
    struct link_reader *reader = work;
    struct sample_context *ctx = state->ctx;
    int result = reader->result;
    bool only_counters = !reader->links_changed;
    reader->links_changed = false;
    struct table *table = sample_begin(ctx, &spec),
                 *totals = sample_begin(ctx, &network_totals_spec);
    table->time_ns = totals->time_ns = reader->counted_ns;
    row_edit(&state->totals);
    for (int column = TOTAL_RECEIVED; column <= TOTAL_LOOPBACK; column++)
        result < 0 ? row_unset(state->totals, column) : row_add(state->totals, column, 0);
    if (result < 0) {
        table_set_unreadable(table, WHOLE_TABLE, WHOLE_TABLE, "proc/net/dev", result);
        table_set_unreadable(totals, TOTAL_RECEIVED, TOTAL_LOOPBACK, "proc/net/dev", result);
    } else if (!reader->route && !ctx->root->live) {
        table_set_missing(table, ADDRESSES, REASON_SYSROOT,
                          "addresses come from netlink, which is not available with --sysroot");
    } else if (!reader->route) {
        table_set_missing(table, ADDRESSES, REASON_UNREADABLE,
                          "addresses come from netlink, and a netlink request failed");
    }

    vector_each(link, &reader->links) {
        struct key key = {.id = (uint32_t)link->index};
        struct row *earlier = table_find(state->counted, key);
        if (earlier && only_counters && counters_equal(earlier, link)) {
            table_share(table, earlier);
            continue;
        }
        struct row *row = earlier && only_counters ? row_copy(earlier) : row_new(&spec, key);
        if (!row_has(row, NAME))
            describe(row, link, reader->route != NULL);
        for (int i = 0; i < LINK_COUNTERS; i++)
            row_set_counter(row, COUNTERS + i, link->counters[i]);
        if (earlier && result >= 0)
            add_to_totals(state->totals, link, earlier);
        table_take(table, row);
    }
    set_tcp(state, reader, totals);
    table_share(totals, state->totals);
    table_unref(state->counted);
    state->counted = table_ref(table);
}

/* Lists the known links again, without counters. */
static void publish_without_counters(const struct state *state, enum reason_code code,
                                     const char *sentence)
{
    struct table *table = sample_begin(state->ctx, &spec);
    for (size_t i = 0; i < table_size(state->counted); i++) {
        struct row *row = row_copy(state->counted->rows.items[i]);
        for (int column = COUNTERS; column < COUNTERS + LINK_COUNTERS; column++)
            row_unset(row, column);
        sample_take_row(state->ctx, table, row);
    }
    table_set_missing(table, WHOLE_TABLE, code, "%s", sentence);
    table_set_missing(sample_begin(state->ctx, &network_totals_spec), WHOLE_TABLE, code, "%s",
                      sentence);
}

static void sample_interfaces(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    state->ctx = ctx;
    if (background_read(state->background, sample_wait_ns(ctx), state))
        return;
    if (background_running_ns(state->background) > BACKGROUND_OVERDUE)
        publish_without_counters(state, REASON_TIMED_OUT,
                                 "the kernel does not answer: a network driver may be stuck");
    else if (!sample_latest(ctx, &spec))
        publish_without_counters(state, REASON_PENDING,
                                 "still being read: a network driver is slow to answer");
}

static void open_interfaces(void *memory, const struct sysroot *root)
{
    static const struct background_ops ops = {read_links, take_links, release_reader};
    struct state *state = memory;
    struct link_reader *reader = xcalloc(1, sizeof *reader);
    state->totals = row_new(&network_totals_spec, (struct key){0});
    state->background = background_new(&ops, reader);
    reader->root = sysroot_copy(root);
    /* In a host's procfs under --sysroot, net/ is our own namespace, and 1/net/ is the host's. */
    reader->process = !root->live && file_exists(root->proc, "1/net/dev") ? "1" : ".";
    reader->snmp = KEPT_FILE(FORMAT(reader->snmp_path, "proc/%s/net/snmp", reader->process));
    if (!root->live)
        return;
    netlink_open(NETLINK_ROUTE, OWN_NAMESPACE, &reader->notifications);
    if (reader->notifications &&
        nl_socket_add_memberships(reader->notifications, RTNLGRP_LINK, RTNLGRP_IPV4_IFADDR,
                                  RTNLGRP_IPV6_IFADDR, 0) < 0)
        netlink_close(&reader->notifications);
}

static void close_interfaces(void *memory)
{
    struct state *state = memory;
    background_free(state->background);
    table_unref(state->counted);
    row_unref(state->totals);
}

const struct backend interface_backend = {
    .tables = {&spec, &network_totals_spec},
    .min_period_ns = 200 * MILLISECOND,
    .state_size = sizeof(struct state),
    .open = open_interfaces,
    .sample = sample_interfaces,
    .close = close_interfaces,
};
