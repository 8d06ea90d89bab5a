/*
 * TCP traffic by process and by connection, from the kernel's byte counters. No packet is captured.
 * These counters miss UDP, packet headers, and connections that opened and closed between two
 * reads. That traffic is shown as the unattributed remainder.
 */
#include "backends/network/columns.h"

#include "backends/common/pacing.h"
#include "backends/common/socket_names.h"
#include "backends/network/interfaces.h"
#include "backends/network/sock_diag.h"
#include "backends/network/socket_owners.h"
#include "backends/process/columns.h"

/* Interfaces are read in the background. Totals older than this give no remainder. */
#define OLDEST_LINK_TOTALS (200 * MILLISECOND)
/* A connection stays listed for this many readings after it last carried data. */
#define LISTED_FOR_READINGS 10
/*
 * A dump of many sockets has several parts. If others open or close between two parts, the kernel
 * can skip or repeat a socket, and does not say so. So a missing one is remembered for a while.
 */
#define REMEMBERED_FOR_READINGS 3
#define EMPTY_FOR_READINGS 30
#define AGE_SLACK (100 * MILLISECOND)

enum {
    RECEIVED = TCP_RECEIVED,
    SENT = TCP_SENT
};
enum {
    PID = SENT + 1,
    PROGRAM,
    LOCAL,
    REMOTE,
    STATE,
    ROUND_TRIP,
    RETRANSMITS
};

// clang-format off
static const struct column process_columns[] = {
    [RECEIVED] = {"receive_bytes_per_second", "RX/s", KIND_RATE, UNIT_BYTES,
        "TCP payload received on connections that were open at the sample", "sock_diag",
        .aggregate = AGG_SUM, .after = "write_bytes_per_second",
        .ranks_with = {"transmit_bytes_per_second"}, .highlight = HIGHLIGHT_INPUT},
    [SENT] = {"transmit_bytes_per_second", "TX/s", KIND_RATE, UNIT_BYTES,
        "TCP payload sent on connections that were open at the sample", "sock_diag",
        .aggregate = AGG_SUM, .after = "receive_bytes_per_second"},
};

static const struct column connection_columns[] = {
    [RECEIVED] = {"receive_bytes_per_second", "RX/s", KIND_RATE, UNIT_BYTES,
        "Payload received", "sock_diag", .priority = 9, .ranks_with = {"transmit_bytes_per_second"},
        .highlight = HIGHLIGHT_INPUT},
    [SENT] = {"transmit_bytes_per_second", "TX/s", KIND_RATE, UNIT_BYTES,
        "Payload sent, without retransmissions", "sock_diag", .priority = 9},
    [PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID,
        "The process that has the socket open; if there are several, the oldest one that has run",
        "/proc/PID/fd", "no process that this user may inspect has the socket open",
        .flags = COLUMN_SEARCHED, .priority = 7},
    [PROGRAM] = {"name", "PROGRAM", KIND_TEXT, UNIT_ID,
        "The name of the process that has the socket open", "/proc/PID/stat",
        "no process that this user may inspect has the socket open", .flags = COLUMN_SEARCHED,
        .priority = 6, .holds = HOLDS_NAME},
    [LOCAL] = {"local", "LOCAL", KIND_TEXT, UNIT_ID,
        "The local address and port", "sock_diag", .flags = COLUMN_SEARCHED, .priority = 5,
        .holds = HOLDS_SECRET},
    [REMOTE] = {"remote", "REMOTE", KIND_TEXT, UNIT_ID,
        "The remote address and port", "sock_diag", .flags = COLUMN_SEARCHED, .priority = 8,
        .holds = HOLDS_SECRET},
    [STATE] = {"state", "STATE", KIND_TEXT, UNIT_ID,
        "The connection's TCP state", "sock_diag", .priority = 1, .highlight = HIGHLIGHT_STATE,
        .holds = HOLDS_NAME},
    [ROUND_TRIP] = {"round_trip_seconds", "RTT", KIND_GAUGE, UNIT_SECONDS,
        "The smoothed round-trip time", "sock_diag", .scale = 1e-6, .priority = 3},
    [RETRANSMITS] = {"retransmits_per_second", "RETRANS/s", KIND_RATE, UNIT_COUNT,
        "Segments retransmitted", "sock_diag", .flags = COLUMN_WARN_NONZERO, .priority = 2},
};

static const struct column remainder_columns[] = {
    [RECEIVED] = {"unattributed_receive_bytes_per_second", "OTHER-RX/s", KIND_RATE, UNIT_BYTES,
        "Bytes received on physical and loopback interfaces that no process shows: headers, UDP, "
        "short connections, and connections of processes that this user may not inspect",
        "sock_diag", .highlight = HIGHLIGHT_INPUT},
    [SENT] = {"unattributed_transmit_bytes_per_second", "OTHER-TX/s", KIND_RATE, UNIT_BYTES,
        "Bytes sent on physical and loopback interfaces that no process shows", "sock_diag"},
};
// clang-format on

const struct table_spec process_tcp_spec = {
    .name = "process_tcp",
    .extends = "processes",
    COLUMNS(process_columns),
    .on_request = true,
    .starts_at_zero = true,
};

static const struct table_spec connections_spec = {
    .name = "connections",
    .help = "Each TCP connection that carried data in the last ten readings.",
    COLUMNS(connection_columns),
    .on_request = true,
    .starts_at_zero = true,
    .order = "receive_bytes_per_second",
};

static const struct table_spec remainder_spec = {
    .name = "system_tcp",
    .extends = "system",
    COLUMNS(remainder_columns),
    .on_request = true,
};

struct connection {
    struct tcp_socket socket;             /* first, so that connections sort by cookie */
    uint64_t received, sent, retransmits; /* since the previous reading */
    struct key owner;                     /* zero while unknown */
    uint64_t namespace;
    uint32_t quiet_readings, missed_readings;
    bool foreign; /* in a network namespace other than hwtop's */
};

struct state {
    struct socket_owners owners;
    VECTOR(struct connection) connections, earlier;
    tcp_socket_vector dumped;
    inode_vector namespaces, earlier_namespaces; /* those that were dumped, sorted */
    struct row *link_totals, *remainder;
    inode_vector empty_namespaces; /* sorted: those that had no connection when they were dumped */
    unsigned readings;
    struct pacing pacing;
    int64_t earlier_uptime_ns;
    int64_t earlier_dump_ns;   /* when the previous reading began */
    int error;                 /* of the last namespace that could not be dumped */
    struct reason unavailable; /* why no sample can have traffic */
};

static void open_tcp(void *memory, const struct sysroot *root)
{
    struct reason *reason = &((struct state *)memory)->unavailable;
    if (!root->real_procfs)
        reason_set(reason, REASON_SYSROOT,
                   "TCP counters come from a running kernel, but proc/ under --sysroot is an "
                   "ordinary directory");
    else if (kernel_is_before(&root->kernel, LINUX(4, 1)) && tcp_lacks_byte_counters())
        reason_set(reason, REASON_OLD_KERNEL,
                   "counting the bytes of each TCP connection needs Linux 4.1 or later");
}

static void close_tcp(void *memory)
{
    struct state *state = memory;
    socket_owners_free(&state->owners);
    vector_free(&state->connections);
    vector_free(&state->earlier);
    vector_free(&state->dumped);
    vector_free(&state->namespaces);
    vector_free(&state->earlier_namespaces);
    vector_free(&state->empty_namespaces);
    row_unref(state->link_totals);
    row_unref(state->remainder);
}

/*
 * With `count_from_zero`, an unknown socket was opened since the last read, and all its bytes
 * count. The exception is a socket that is provably older: every dump so far has skipped it.
 */
static void add_connections(struct state *state, uint64_t namespace, bool foreign,
                            bool count_from_zero)
{
    int64_t oldest_new_ns = monotonic_ns() - state->earlier_dump_ns + AGE_SLACK;
    vector_each(socket, &state->dumped) {
        static const struct connection unseen = {.quiet_readings = LISTED_FOR_READINGS};
        const struct connection *earlier = vector_search(&state->earlier, socket, compare_u64s);
        const struct connection *known = earlier ? earlier : &unseen;
        bool is_new = count_from_zero && socket->least_age_ms * MILLISECOND <= oldest_new_ns;
        const struct tcp_socket *base = earlier || is_new ? &known->socket : socket;
        struct connection connection = {
            .socket = *socket,
            .received = rise(base->received, socket->received),
            .sent = rise(base->sent, socket->sent),
            .retransmits = rise(base->retransmits, socket->retransmits),
            .owner = known->owner,
            .namespace = namespace,
            .foreign = foreign,
        };
        bool moved = connection.received || connection.sent || connection.retransmits;
        connection.quiet_readings = moved ? 0 : MIN(known->quiet_readings + 1, LISTED_FOR_READINGS);
        vector_push(&state->connections, connection);
    }
}

static void dump_namespace(void *context, struct nl_sock *diag, int error,
                           const struct socket_owner *member, uint64_t inode)
{
    struct state *state = context;
    state->dumped.count = 0;
    int result = diag ? dump_tcp_sockets(diag, &state->dumped) : error;
    if (result < 0 && result != -EAGAIN) {
        state->error = result;
        return;
    }
    bool is_new = member && state->earlier_uptime_ns &&
                  row_number(member->process, PROCESS_START) >= state->earlier_uptime_ns;
    add_connections(state, inode, member != NULL,
                    is_new || vector_search(&state->earlier_namespaces, &inode, compare_u64s));
    vector_push(&state->namespaces, inode);
    if (member && !state->dumped.count)
        vector_push(&state->empty_namespaces, inode);
}

static void sort_and_drop_repeated(struct state *state)
{
    struct connection *all = state->connections.items;
    size_t kept = 0;
    vector_sort(&state->connections, compare_u64s);
    vector_each(connection, &state->connections)
        if (!kept || all[kept - 1].socket.cookie != connection->socket.cookie)
            all[kept++] = *connection;
    state->connections.count = kept;
}

/* Adds them after all other work, so they serve only as baselines for the next reading. */
static void remember_missing(struct state *state)
{
    size_t dumped = state->connections.count, at = 0;
    vector_each(earlier, &state->earlier) {
        while (at < dumped && state->connections.items[at].socket.cookie < earlier->socket.cookie)
            at++;
        if ((at == dumped ||
             state->connections.items[at].socket.cookie != earlier->socket.cookie) &&
            earlier->missed_readings++ < REMEMBERED_FOR_READINGS &&
            vector_search(&state->namespaces, &earlier->namespace, compare_u64s))
            vector_push(&state->connections, *earlier);
    }
    if (state->connections.count > dumped)
        vector_sort(&state->connections, compare_u64s);
}

/*
 * A proxy can enter an idle namespace from outside, and open a connection there. Its age is
 * unknown, so the namespace is read as if for the first time.
 */
static void forget_empty_namespaces(struct state *state)
{
    size_t kept = 0;
    vector_each(inode, &state->earlier_namespaces)
        if (!vector_search(&state->empty_namespaces, inode, compare_u64s))
            state->earlier_namespaces.items[kept++] = *inode;
    state->earlier_namespaces.count = kept;
    state->empty_namespaces.count = 0;
}

static void dump_namespaces(struct state *state, const struct sysroot *root)
{
    vector_swap(&state->connections, &state->earlier);
    vector_swap(&state->namespaces, &state->earlier_namespaces);
    state->connections.count = state->namespaces.count = 0;
    state->error = 0;

    /* A dump walks the connections of all namespaces, so empty and idle ones are skipped. */
    inode_vector skipped = {0};
    socket_owners_keep_idle(&state->owners, &state->empty_namespaces);
    if (++state->readings % EMPTY_FOR_READINGS == 0)
        forget_empty_namespaces(state);
    vector_copy(&skipped, &state->empty_namespaces);
    vector_copy(&state->namespaces, &skipped);
    socket_owners_visit_namespaces(&state->owners, root, &skipped, dump_namespace, state);
    vector_free(&skipped);
    vector_sort(&state->empty_namespaces, compare_u64s);
    vector_sort(&state->namespaces, compare_u64s);
    sort_and_drop_repeated(state);
}

/* One search looks for all sockets at once, so that no process is scanned twice. */
static void find_owners(struct state *state, const struct sysroot *root)
{
    wanted_vector wanted = {0};
    bool needed = false, owner_left = false;
    vector_each(connection, &state->connections) {
        const struct socket_owner *owner = socket_owners_find(&state->owners, connection->owner);
        bool moved = connection->quiet_readings == 0;
        if (!owner && connection->owner.id && connection->socket.inode && moved) {
            owner_left = true;
            connection->owner = (struct key){0};
        }
        /* Traffic while the owner sleeps means that another process now uses the socket. */
        needed |= moved && connection->socket.inode && (!owner || !owner->ran);
        if (connection->socket.inode)
            vector_push(&wanted,
                        (struct wanted_socket){connection->socket.inode, &connection->owner});
    }
    if (owner_left)
        vector_each(candidate, &state->owners.all)
            candidate->needs_scan |= candidate->ran;
    if (needed)
        socket_owners_search(&state->owners, root, &wanted);
    vector_free(&wanted);
}

static void list_connection(struct table *table, const struct table *earlier_table,
                            const struct connection *connection, const struct socket_owner *owner)
{
    const struct tcp_socket *socket = &connection->socket;
    struct key key = {.id = socket->cookie};
    const struct row *earlier = table_find(earlier_table, key);
    struct row *row = earlier ? row_copy(earlier) : row_new(&connections_spec, key);
    if (!earlier) {
        char text[ENDPOINT_SIZE];
        row_set_string(row, LOCAL,
                       format_endpoint(text, socket->family, socket->local, socket->local_port));
        row_set_string(row, REMOTE,
                       format_endpoint(text, socket->family, socket->remote, socket->remote_port));
    }
    if (owner) {
        row_copy_cell(row, PID, owner->process, PROCESS_PID);
        row_copy_cell(row, PROGRAM, owner->process, PROCESS_NAME);
    }
    row_set_string(row, STATE, tcp_state_name(socket->state));
    row_set(row, ROUND_TRIP, socket->round_trip_us);
    row_add(row, RECEIVED, connection->received);
    row_add(row, SENT, connection->sent);
    row_add(row, RETRANSMITS, connection->retransmits);
    table_take(table, row);
}

static void add_traffic(struct row **row, const struct table_spec *spec, struct key key,
                        uint64_t received, uint64_t sent)
{
    if (!*row)
        *row = row_new(spec, key);
    row_add(row_edit(row), RECEIVED, received);
    row_add(*row, SENT, sent);
}

static void fill_processes(struct state *state, struct table *table)
{
    vector_each(candidate, &state->owners.all) {
        if (!vector_search(&state->namespaces, &candidate->namespace, compare_u64s)) {
            row_unref(candidate->traffic); /* a row that comes back must start at zero */
            candidate->traffic = NULL;
            continue;
        }
        if (!candidate->traffic)
            add_traffic(&candidate->traffic, &process_tcp_spec, candidate->key, 0, 0);
        table_share_next(table, candidate->traffic);
    }
    if (state->owners.any_denied)
        table_set_reason(table, WHOLE_TABLE, WHOLE_TABLE, process_denied_reason());
}

static void fill_remainder(struct state *state, const struct sample_context *ctx,
                           struct table *table, uint64_t received, uint64_t sent)
{
    const struct table *totals = sample_latest(ctx, &network_totals_spec);
    struct row *links = table_find_id(totals, 0);
    if (!links || !row_has(links, TOTAL_RECEIVED) ||
        ctx->snapshot->time_ns - totals->time_ns > OLDEST_LINK_TOTALS) {
        table_set_missing(table, WHOLE_TABLE, REASON_PENDING,
                          "the counters of the interfaces were not read at the same time as those "
                          "of the sockets");
        row_unref(state->link_totals);
        state->link_totals = NULL;
        return;
    }
    const struct row *earlier = state->link_totals ? state->link_totals : links;
    uint64_t risen[TOTAL_LOOPBACK + 1];
    for (int column = 0; column <= TOTAL_LOOPBACK; column++)
        risen[column] = rise(row_counter(earlier, column), row_counter(links, column));
    add_traffic(&state->remainder, &remainder_spec, (struct key){0},
                rise(received, risen[TOTAL_RECEIVED] + risen[TOTAL_LOOPBACK]),
                rise(sent, risen[TOTAL_SENT] + risen[TOTAL_LOOPBACK]));
    table_share(table, state->remainder);
    row_unref(state->link_totals);
    state->link_totals = row_ref(links);
}

static void set_reason_on_all(struct table *const tables[3], const struct reason *reason)
{
    for (int i = 0; i < 3; i++)
        table_set_reason(tables[i], WHOLE_TABLE, WHOLE_TABLE, reason);
}

static void read_traffic(struct state *state, struct sample_context *ctx,
                         struct table *const tables[3])
{
    struct table *processes = tables[0], *connections = tables[1], *remainder = tables[2];
    socket_owners_update(&state->owners, ctx->root, sample_latest(ctx, &process_spec));
    processes->time_ns = connections->time_ns = remainder->time_ns = monotonic_ns();
    dump_namespaces(state, ctx->root);
    if (state->error) {
        struct reason reason;
        describe_dump_error(&reason, state->error);
        set_reason_on_all(tables, &reason);
    }
    find_owners(state, ctx->root);

    uint64_t received = 0, sent = 0;
    vector_each(connection, &state->connections) {
        if (connection->quiet_readings >= LISTED_FOR_READINGS)
            continue;
        struct socket_owner *owner = socket_owners_find(&state->owners, connection->owner);
        list_connection(connections, sample_earlier(ctx, &connections_spec), connection, owner);
        if (!owner)
            continue;
        add_traffic(&owner->traffic, &process_tcp_spec, owner->key, connection->received,
                    connection->sent);
        if (!connection->foreign || !tcp_socket_is_local(&connection->socket)) {
            received += connection->received;
            sent += connection->sent;
        }
    }
    fill_processes(state, processes);
    if (state->namespaces.count)
        fill_remainder(state, ctx, remainder, received, sent);
    remember_missing(state);
    state->earlier_uptime_ns = ctx->uptime_ns;
    state->earlier_dump_ns = processes->time_ns;
}

static void sample_tcp(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    if (!pacing_begin(&state->pacing, ctx))
        return;
    bool first = !state->earlier_uptime_ns;
    struct table *const tables[] = {sample_begin(ctx, &process_tcp_spec),
                                    sample_begin(ctx, &connections_spec),
                                    sample_begin(ctx, &remainder_spec)};
    if (state->unavailable.code != REASON_NONE) {
        set_reason_on_all(tables, &state->unavailable);
        return;
    }
    read_traffic(state, ctx, tables);
    pacing_end(&state->pacing, first);
}

const struct backend tcp_backend = {
    .tables = {&process_tcp_spec, &connections_spec, &remainder_spec},
    .min_period_ns = SECOND,
    .state_size = sizeof(struct state),
    .open = open_tcp,
    .sample = sample_tcp,
    .close = close_tcp,
};
