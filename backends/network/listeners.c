/*
 * The `listeners` table and the column `listening_ports`: who waits on which TCP or UDP port, in
 * every network namespace. Descriptors are scanned only when a listener or a process is new.
 */
#include "backends/common/fd_scan.h"
#include "backends/common/procfs.h"
#include "backends/common/socket_names.h"
#include "backends/network/sock_diag.h"
#include "backends/network/socket_owners.h"
#include "backends/process/columns.h"

#define PERIOD_FACTOR 50 /* the reads get one part in this many of the time */
#define MAX_PERIOD (30 * SECOND)
#define MOST_LISTED_PORTS 32
#define NO_HOLDER "no process that this user may inspect has the socket open"

enum {
    PORT,
    PROTOCOL,
    LOCAL,
    WAITING,
    PID,
    USER,
    CONTAINER,
    PROGRAM
};

// clang-format off
static const struct column columns[] = {
    [PORT] = {"port", "PORT", KIND_GAUGE, UNIT_ID,
        "The port, in the process's own network namespace", "sock_diag",
        .flags = COLUMN_SEARCHED, .priority = 9},
    [PROTOCOL] = {"protocol", "PROTO", KIND_TEXT, UNIT_ID,
        "tcp or udp", "sock_diag", .flags = COLUMN_SEARCHED, .priority = 5, .holds = HOLDS_NAME},
    [LOCAL] = {"local", "LOCAL", KIND_TEXT, UNIT_ID,
        "The address and port; 0.0.0.0 and [::] mean every address", "sock_diag",
        .flags = COLUMN_SEARCHED, .priority = 4, .holds = HOLDS_SECRET},
    [WAITING] = {"waiting_connections", "WAITING", KIND_GAUGE, UNIT_COUNT,
        "Connections that the process has not yet accepted", "sock_diag", "UDP has no connections",
        .flags = COLUMN_SPARSE, .priority = 1},
    [PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID,
        "A process that has the socket open. Workers that share their parent's socket are listed "
        "only with -p", "/proc/PID/fd", NO_HOLDER, .flags = COLUMN_SEARCHED, .priority = 7},
    [USER] = {"user", "USER", KIND_TEXT, UNIT_ID,
        "The user of that process", "/proc/PID", NO_HOLDER, .flags = COLUMN_SEARCHED,
        .priority = 2, .holds = HOLDS_NAME},
    [CONTAINER] = {"container", "CONTAINER", KIND_TEXT, UNIT_ID,
        "The container of that process", "/proc/PID/cgroup", "it is in no container",
        .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL, .priority = 6, .holds = HOLDS_NAME},
    [PROGRAM] = {"title", "PROGRAM", KIND_TEXT, UNIT_ID,
        "What that process runs", "/proc/PID/cmdline", NO_HOLDER,
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 8, .holds = HOLDS_SECRET},
};

static const struct column process_columns[] = {
    {"listening_ports", "PORTS", KIND_TEXT, UNIT_ID,
        "The ports on which the process listens, such as 80,443,53/udp; read only when it is asked "
        "for by name", "sock_diag and /proc/PID/fd", "the process listens on no port",
        .flags = COLUMN_OPT_IN | COLUMN_SEARCHED | COLUMN_SPARSE, .after = "transmit_bytes_per_second",
        .added = 17, .aliases = "PORT,LISTEN", .holds = HOLDS_SECRET},
};
// clang-format on

static const struct table_spec spec = {
    .name = "listeners",
    .help = "Each TCP socket that listens, and each UDP socket that is bound but not connected.",
    COLUMNS(columns),
    .on_request = true,
    .order = "port",
};

static const struct table_spec ports_spec = {
    .name = "process_ports",
    .extends = "processes",
    COLUMNS(process_columns),
    .on_request = true,
};

/* One descriptor of a listener in one process. */
struct hold {
    struct key process;
    uint64_t inode;
    int fd;
};

typedef VECTOR(struct hold) hold_vector;

struct state {
    struct socket_owners owners;
    listener_vector listeners, earlier; /* by inode */
    hold_vector holds;                  /* by process, then by inode */
    int64_t read_ns, min_period_ns;
    int error; /* of the last namespace that could not be dumped */
};

static void dump_namespace(void *context, struct nl_sock *diag, int error,
                           const struct socket_owner *member, uint64_t namespace)
{
    struct state *state = context;
    int result = diag ? dump_listeners(diag, &state->listeners) : error;
    if (result < 0)
        state->error = result;
}

/* A dump can repeat a socket, if others open or close meanwhile. */
static void sort_and_drop_repeated(listener_vector *listeners)
{
    size_t kept = 0;
    vector_sort(listeners, compare_u64s);
    vector_each(listener, listeners)
        if (!kept || listeners->items[kept - 1].inode != listener->inode)
            listeners->items[kept++] = *listener;
    listeners->count = kept;
}

static int compare_holds(const void *left, const void *right)
{
    const struct hold *a = left, *b = right;
    int order = key_compare(a->process, b->process);
    return order ? order : COMPARE(a->inode, b->inode);
}

struct scan {
    const listener_vector *listeners;
    struct key process;
    hold_vector *holds;
};

static void note_descriptor(void *context, const struct open_fd *fd)
{
    const struct scan *scan = context;
    uint64_t inode;
    if (socket_link_inode(fd->target, &inode) &&
        vector_search(scan->listeners, &inode, compare_u64s))
        vector_push(scan->holds, (struct hold){scan->process, inode, fd->number});
}

static bool still_holds(const struct sysroot *root, const struct row *process,
                        const struct hold *hold)
{
    char path[48], target[64];
    uint64_t inode;
    FORMAT(path, "%d/fd/%d", process_living_thread(process), hold->fd);
    return link_read(root->proc, path, target, sizeof target) > 0 &&
           socket_link_inode(target, &inode) && inode == hold->inode;
}

static void find_holds(struct state *state, const struct sysroot *root, int64_t new_since_ns)
{
    hold_vector found = {0};
    bool has_new_listener = false;
    vector_each(listener, &state->listeners)
        has_new_listener |= !vector_search(&state->earlier, listener, compare_u64s);
    const struct hold *hold = state->holds.items;
    size_t at = 0;
    vector_each(owner, &state->owners.all) {
        size_t kept = found.count;
        bool must_scan =
            owner->needs_scan &&
            (has_new_listener || row_number(owner->process, PROCESS_START) >= new_since_ns);
        for (; at < state->holds.count && key_compare(hold[at].process, owner->key) <= 0; at++) {
            if (!key_equal(hold[at].process, owner->key))
                continue;
            if (!vector_search(&state->listeners, &hold[at].inode, compare_u64s)) {
                owner->needs_scan = true; /* if the dump only missed it, it comes back as new */
                continue;
            }
            vector_push(&found, hold[at]);
            must_scan |= owner->ran && !still_holds(root, owner->process, &hold[at]);
        }
        if (!must_scan || !owner->namespace)
            continue;
        char path[32];
        found.count = kept;
        owner->needs_scan = false;
        fd_scan(root->proc, FORMAT(path, "%d/fd", process_living_thread(owner->process)), ALL_FDS,
                note_descriptor, &(struct scan){&state->listeners, owner->key, &found});
    }
    vector_sort(&found, compare_holds);
    vector_free(&state->holds);
    state->holds = found;
}

static void add_listener(const struct sample_context *ctx, struct table *table,
                         const struct listener *listener, const struct row *process)
{
    char text[ENDPOINT_SIZE];
    struct row *row = row_new(&spec, (struct key){listener->inode, process ? process->key.id : 0});
    row_set(row, PORT, listener->port);
    row_set_string(row, PROTOCOL, listener->is_udp ? "udp" : "tcp");
    row_set_string(row, LOCAL,
                   format_endpoint(text, listener->family, listener->address, listener->port));
    if (!listener->is_udp)
        row_set(row, WAITING, listener->waiting);
    if (process) {
        const struct field *container =
            schema_field(ctx->snapshot->schema, "processes", "container");
        const struct text *name =
            field_value(ctx->snapshot, container, (struct row_pair){process}).text;
        row_copy_cell(row, PID, process, PROCESS_PID);
        row_copy_cell(row, USER, process, PROCESS_USER);
        row_set_string(row, CONTAINER, name ? name->bytes : NULL);
        row_copy_cell(row, PROGRAM, process, PROCESS_TITLE);
    }
    sample_take_row(ctx, table, row);
}

/* A service that init has given its socket has another name, and so is no worker. */
static bool is_worker(const struct state *state, const struct table *processes,
                      const struct row *process, uint64_t inode)
{
    const struct row *parent = table_find_id(processes, row_counter(process, PROCESS_PPID));
    return parent && row_cell_equal(parent, process, PROCESS_NAME) &&
           vector_search(&state->holds, &((struct hold){parent->key, inode}), compare_holds);
}

static void fill_listeners(const struct state *state, const struct sample_context *ctx,
                           struct table *table)
{
    const struct table *processes = sample_latest(ctx, &process_spec);
    bool *is_held = xcalloc(state->listeners.count + 1, sizeof *is_held);
    vector_each(hold, &state->holds) {
        const struct listener *listener =
            vector_search(&state->listeners, &hold->inode, compare_u64s);
        const struct row *process = table_find(processes, hold->process);
        is_held[listener - state->listeners.items] = true;
        if (ints_contain(&ctx->request->focus, (int)hold->process.id) ||
            !is_worker(state, processes, process, hold->inode))
            add_listener(ctx, table, listener, process);
    }
    vector_each(listener, &state->listeners)
        if (!is_held[listener - state->listeners.items])
            add_listener(ctx, table, listener, NULL);
    free(is_held);
}

#define UDP_PORT 0x10000 /* added to a UDP port, so that it sorts after the TCP ports */

static void add_ports(const struct sample_context *ctx, struct table *table, struct key process,
                      int_vector *ports)
{
    struct buffer text = {0};
    int listed = 0;
    vector_sort(ports, compare_ints);
    vector_each(port, ports)
        if ((port == ports->items || *port != port[-1]) && listed++ < MOST_LISTED_PORTS)
            buffer_printf(&text, "%s%d%s", text.length ? "," : "", *port % UDP_PORT,
                          *port >= UDP_PORT ? "/udp" : "");
    if (listed > MOST_LISTED_PORTS)
        buffer_add_string(&text, ",...");
    struct row *row = row_new(&ports_spec, process);
    row_set_string(row, 0, text.bytes);
    sample_take_row(ctx, table, row);
    buffer_free(&text);
    ports->count = 0;
}

static void fill_ports(const struct state *state, const struct sample_context *ctx,
                       struct table *table)
{
    int_vector ports = {0};
    vector_each(hold, &state->holds) {
        const struct listener *listener =
            vector_search(&state->listeners, &hold->inode, compare_u64s);
        vector_push(&ports, listener->port + (listener->is_udp ? UDP_PORT : 0));
        if (hold + 1 == state->holds.items + state->holds.count ||
            !key_equal(hold[1].process, hold->process))
            add_ports(ctx, table, hold->process, &ports);
    }
    vector_free(&ports);
}

static void sample_listeners(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    if (!sample_due(ctx, &state->read_ns, state->min_period_ns))
        return;
    int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct table *table = sample_begin(ctx, &spec), *ports = sample_begin(ctx, &ports_spec);
    const struct table *earlier = sample_earlier(ctx, &spec);
    struct reason reason = {0};
    if (ctx->root->real_procfs) {
        socket_owners_update(&state->owners, ctx->root, sample_latest(ctx, &process_spec));
        vector_swap(&state->listeners, &state->earlier);
        state->listeners.count = 0;
        state->error = 0;
        socket_owners_visit_namespaces(&state->owners, ctx->root, NULL, dump_namespace, state);
        sort_and_drop_repeated(&state->listeners);
        /* A process can start just before a reading, and be found only in the next sample. */
        find_holds(state, ctx->root,
                   earlier ? earlier->uptime_ns - ctx->request->interval_ns - SECOND : 0);
        fill_listeners(state, ctx, table);
        fill_ports(state, ctx, ports);
    } else {
        reason_set(&reason, REASON_SYSROOT,
                   "sockets come from a running kernel, but proc/ under --sysroot is an ordinary "
                   "directory");
    }
    if (state->error)
        describe_dump_error(&reason, state->error);
    table_set_reason(table, WHOLE_TABLE, WHOLE_TABLE, &reason);
    table_set_reason(ports, 0, 0, &reason);
    if (state->owners.any_denied) {
        table_set_reason(table, PID, USER, process_denied_reason());
        table_set_reason(ports, 0, 0, process_denied_reason());
    }
    int64_t spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    state->min_period_ns = earlier ? MIN(spent_ns * PERIOD_FACTOR, MAX_PERIOD) : 0;
}

static void close_listeners(void *memory)
{
    struct state *state = memory;
    socket_owners_free(&state->owners);
    vector_free(&state->listeners);
    vector_free(&state->earlier);
    vector_free(&state->holds);
}

const struct backend listener_backend = {
    .tables = {&spec, &ports_spec},
    .min_period_ns = SECOND,
    .state_size = sizeof(struct state),
    .sample = sample_listeners,
    .close = close_listeners,
};
