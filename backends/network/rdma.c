/*
 * The `rdma_ports` table. InfiniBand and RoCE traffic bypasses the interfaces' counters. Reading a
 * port's file can send a command to the adapter's firmware, so all reads run in the background.
 */
#include "backends/backend.h"
#include "util/parse.h"

#define DEVICES "sys/class/infiniband"
#define RESCAN_PERIOD (10 * SECOND)
#define BYTES_PER_DATA_WORD 4
#define HARMLESS_DELAY (20 * MILLISECOND)
#define MAX_SKIPPED_TIME (10 * SECOND)

enum {
    NAME,
    PORT,
    LAYER,
    STATE,
    RECEIVED,
    SENT,
    RECEIVED_PACKETS,
    SENT_PACKETS,
    ERRORS,
    DISCARDS,
    SPEED
};

// clang-format off
static const struct column columns[] = {
    [NAME] = {"name", "DEVICE", KIND_TEXT, UNIT_ID,
        "The adapter's name", "/" DEVICES, .flags = COLUMN_SEARCHED, .priority = 10,
        .metric.name = "device", .holds = HOLDS_NAME},
    [PORT] = {"port", "PORT", KIND_GAUGE, UNIT_ID, "The port's number", "/" DEVICES, .priority = 9},
    [LAYER] = {"link_layer", "LAYER", KIND_TEXT, UNIT_ID,
        "InfiniBand, or Ethernet for RoCE", "link_layer", .priority = 4, .holds = HOLDS_NAME},
    [STATE] = {"state", "STATE", KIND_TEXT, UNIT_ID, "The port's state", "state", .priority = 7,
        .highlight = HIGHLIGHT_STATE, .metric.use = METRIC_STATE, .holds = HOLDS_NAME},
    [RECEIVED] = {"receive_bytes_per_second", "RX/s", KIND_RATE, UNIT_BYTES,
        "Bytes received", "counters/port_rcv_data", .priority = 8, .highlight = HIGHLIGHT_INPUT},
    [SENT] = {"transmit_bytes_per_second", "TX/s", KIND_RATE, UNIT_BYTES,
        "Bytes sent", "counters/port_xmit_data", .priority = 8},
    [RECEIVED_PACKETS] = {"receive_packets_per_second", "RX-PKT", KIND_RATE, UNIT_COUNT,
        "Packets received", "counters/port_rcv_packets", .priority = 3},
    [SENT_PACKETS] = {"transmit_packets_per_second", "TX-PKT", KIND_RATE, UNIT_COUNT,
        "Packets sent", "counters/port_xmit_packets", .priority = 3},
    [ERRORS] = {"receive_errors_per_second", "RX-ERR", KIND_RATE, UNIT_COUNT,
        "Bad packets received", "counters/port_rcv_errors", .flags = COLUMN_WARN_NONZERO,
        .priority = 5},
    [DISCARDS] = {"transmit_drops_per_second", "TX-DROP", KIND_RATE, UNIT_COUNT,
        "Outgoing packets that were discarded", "counters/port_xmit_discards",
        .flags = COLUMN_WARN_NONZERO, .priority = 5},
    [SPEED] = {"speed_bits_per_second", "BIT/s", KIND_GAUGE, UNIT_BITS,
        "The port's speed", "rate", .scale = 1e6, .priority = 6},
};
// clang-format on

static const struct table_spec spec = {
    .name = "rdma_ports",
    .help = "Each InfiniBand or RoCE port. The sources are files in the port's sysfs directory.",
    COLUMNS(columns),
    .order = "name",
    .metrics = {.prefix = "rdma", .labels = {"name", "port"}},
};

/* The data of the background thread. */
struct port_reader {
    struct sysroot root;
    VECTOR(struct row *) ports; /* without counters */
    int64_t scan_due_ns;
    struct table *reading; /* timed at the middle of the read */
    int64_t took_ns;
};

struct state {
    struct background *background; /* NULL until an adapter is seen */
    int64_t searched_ns;
    int search_result;
    struct sample_context *ctx;
    int64_t published_ns, published_took_ns; /* 0 if the latest table has no counters */
};

static void forget_ports(struct port_reader *reader)
{
    vector_each(port, &reader->ports)
        row_unref(*port);
    vector_free(&reader->ports);
}

static int open_port(const struct sysroot *root, const struct row *port)
{
    char path[160];
    return directory_open(root->fd, FORMAT(path, DEVICES "/%s/ports/%d", row_string(port, NAME),
                                           (int)row_number(port, PORT)));
}

static struct row *describe_port(const struct sysroot *root, const char *device, int number)
{
    struct row *row = row_new(&spec, (struct key){hash_string(device), (uint64_t)number});
    row_set_string(row, NAME, device);
    row_set(row, PORT, number);

    char line[64];
    const char *at = line;
    double gigabits;
    int directory = open_port(root, row);
    if (file_read_first_line(directory, "link_layer", line, sizeof line) == 0)
        row_set_string(row, LAYER, line);
    if (file_read_first_line(directory, "state", line, sizeof line) == 0 &&
        strchr(line, ' ')) /* "4: ACTIVE" */
        row_set_string(row, STATE, strchr(line, ' ') + 1);
    if (file_read_first_line(directory, "rate", line, sizeof line) == 0 &&
        scan_decimal(&at, &gigabits))
        row_set(row, SPEED, (int64_t)(gigabits * 1000));
    file_close(&directory);
    return row;
}

static int find_ports(struct port_reader *reader)
{
    const struct sysroot *root = &reader->root;
    string_vector devices = {0};
    int_vector numbers = {0};
    forget_ports(reader);
    int result = directory_names(root->fd, DEVICES, &devices);
    vector_each(device, &devices) {
        char path[160];
        int listed =
            directory_numbers(root->fd, FORMAT(path, DEVICES "/%s/ports", *device), "", &numbers);
        result = is_shortage(listed) ? listed : result;
        vector_each(number, &numbers)
            vector_push(&reader->ports, describe_port(root, *device, *number));
    }
    vector_free(&numbers);
    strings_free(&devices);
    return result;
}

static void read_counters(struct table *table, struct row *row, int directory)
{
    for (int column = RECEIVED; column <= DISCARDS; column++) {
        char line[32];
        const char *at = line;
        uint64_t count;
        if (file_read_first_line(directory, columns[column].source, line, sizeof line) < 0 ||
            !scan_u64(&at, &count))
            table_set_missing(table, column, REASON_UNSUPPORTED, "%s has no such counter",
                              row_string(row, NAME));
        else if (count == UINT32_MAX) /* an old adapter's counter stops here, and does not wrap */
            table_set_missing(table, column, REASON_LIMIT, "the 32-bit counter of %s is full",
                              row_string(row, NAME));
        else
            row_set_counter(row, column, count * (column <= SENT ? BYTES_PER_DATA_WORD : 1));
    }
}

static void read_ports(void *work)
{
    struct port_reader *reader = work;
    table_unref(reader->reading);
    struct table *table = reader->reading = table_new(&spec, 0, -1);
    int result = 0;
    if (monotonic_ns() >= reader->scan_due_ns) {
        result = find_ports(reader);
        reader->scan_due_ns = is_shortage(result) ? 0 : monotonic_ns() + RESCAN_PERIOD;
    }
    int64_t began_ns = monotonic_ns();
    vector_each(port, &reader->ports) {
        int directory = open_port(&reader->root, *port);
        result = is_shortage(directory) ? directory : result;
        if (directory < 0)
            continue;
        struct row *row = row_copy(*port);
        read_counters(table, row, directory);
        table_take(table, row);
        file_close(&directory);
    }
    if (is_shortage(result))
        table_set_unreadable(table, WHOLE_TABLE, WHOLE_TABLE, DEVICES, result);
    reader->took_ns = MAX(monotonic_ns() - began_ns, 1);
    table->time_ns = began_ns + reader->took_ns / 2;
}

/* Lists the ports of the latest table again, without counters. */
static void publish_without_counters(struct state *state, enum reason_code code,
                                     const char *sentence)
{
    struct table *table = sample_begin(state->ctx, &spec);
    const struct table *earlier = sample_earlier(state->ctx, &spec);
    for (size_t i = 0; i < table_size(earlier); i++) {
        struct row *row = row_copy(earlier->rows.items[i]);
        for (int column = RECEIVED; column <= DISCARDS; column++)
            row_unset(row, column);
        sample_take_row(state->ctx, table, row);
    }
    table_set_missing(table, WHOLE_TABLE, code, "%s", sentence);
    state->published_took_ns = 0;
}

/*
 * A table has one timestamp, but a slow read gets each counter at a different time. Rates are right
 * only if two reads took about equally long. So a read with a very different duration is skipped,
 * and the next rates cover its time too.
 */
static void take_ports(void *context, void *work)
{
    struct state *state = context;
    const struct port_reader *reader = work;
    int64_t elapsed_ns = reader->reading->time_ns - state->published_ns;
    if (state->published_took_ns &&
        llabs(reader->took_ns - state->published_took_ns) > MAX(elapsed_ns / 10, HARMLESS_DELAY)) {
        if (elapsed_ns > MAX_SKIPPED_TIME)
            publish_without_counters(
                state, REASON_UNREADABLE,
                "the time that an adapter takes to answer varies too much to give rates");
        return;
    }
    struct table *table = sample_begin(state->ctx, &spec);
    table->time_ns = state->published_ns = reader->reading->time_ns;
    state->published_took_ns = reader->took_ns;
    table_copy_missing_reasons(table, reader->reading);
    vector_each(row, &reader->reading->rows)
        table_share(table, *row);
}

static void release_reader(void *work)
{
    struct port_reader *reader = work;
    forget_ports(reader);
    table_unref(reader->reading);
    sysroot_close(&reader->root);
    free(reader);
}

/* A machine without an adapter needs no thread. */
static void look_for_adapters(struct state *state, const struct sysroot *root)
{
    static const struct background_ops ops = {read_ports, take_ports, release_reader};
    string_vector devices = {0};
    state->search_result = directory_names(root->fd, DEVICES, &devices);
    if (devices.count) {
        struct port_reader *reader = xcalloc(1, sizeof *reader);
        reader->root = sysroot_copy(root);
        state->background = background_new(&ops, reader);
    }
    strings_free(&devices);
}

static void sample_rdma(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    state->ctx = ctx;
    if (!state->background &&
        sample_due(ctx, &state->searched_ns, is_shortage(state->search_result) ? 0 : RESCAN_PERIOD))
        look_for_adapters(state, ctx->root);
    if (!state->background) {
        struct table *table = sample_begin(ctx, &spec);
        if (is_shortage(state->search_result))
            table_set_unreadable(table, WHOLE_TABLE, WHOLE_TABLE, DEVICES, state->search_result);
    } else if (!background_read(state->background, sample_wait_ns(ctx), state)) {
        if (background_running_ns(state->background) > BACKGROUND_OVERDUE)
            publish_without_counters(state, REASON_TIMED_OUT, "an adapter does not answer");
        else if (!sample_latest(ctx, &spec))
            publish_without_counters(state, REASON_PENDING,
                                     "still being read: an adapter is slow to answer");
    }
}

static void close_rdma(void *memory)
{
    background_free(((struct state *)memory)->background);
}

const struct backend rdma_backend = {
    .tables = {&spec},
    .min_period_ns = SECOND,
    .state_size = sizeof(struct state),
    .sample = sample_rdma,
    .close = close_rdma,
};
