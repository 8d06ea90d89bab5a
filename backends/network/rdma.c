/* The `rdma_ports` table. InfiniBand and RoCE traffic bypasses the interfaces' counters. */
#include "backends/backend.h"
#include "util/scan.h"

#define DEVICES "sys/class/infiniband"
#define RESCAN_PERIOD (10 * SECOND)
#define BYTES_PER_DATA_WORD 4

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
        "The adapter", "/" DEVICES, .flags = COLUMN_SEARCHED, .priority = 10},
    [PORT] = {"port", "PORT", KIND_GAUGE, UNIT_ID, "The port's number", "/" DEVICES, .priority = 9},
    [LAYER] = {"link_layer", "LAYER", KIND_TEXT, UNIT_ID,
        "InfiniBand, or Ethernet for RoCE", "link_layer", .priority = 4},
    [STATE] = {"state", "STATE", KIND_TEXT, UNIT_ID, "The port's state", "state", .priority = 7},
    [RECEIVED] = {"receive_bytes_per_second", "RX/s", KIND_RATE, UNIT_BYTES,
        "Bytes received", "counters/port_rcv_data", .priority = 8},
    [SENT] = {"transmit_bytes_per_second", "TX/s", KIND_RATE, UNIT_BYTES,
        "Bytes sent", "counters/port_xmit_data", .priority = 8},
    [RECEIVED_PACKETS] = {"receive_packets_per_second", "RX-PKT", KIND_RATE, UNIT_COUNT,
        "Packets received", "counters/port_rcv_packets", .priority = 3},
    [SENT_PACKETS] = {"transmit_packets_per_second", "TX-PKT", KIND_RATE, UNIT_COUNT,
        "Packets sent", "counters/port_xmit_packets", .priority = 3},
    [ERRORS] = {"receive_errors_per_second", "RX-ERR", KIND_RATE, UNIT_COUNT,
        "Bad packets received", "counters/port_rcv_errors", .flags = COLUMN_TROUBLE, .priority = 5},
    [DISCARDS] = {"transmit_drops_per_second", "TX-DROP", KIND_RATE, UNIT_COUNT,
        "Leaving packets that were discarded", "counters/port_xmit_discards",
        .flags = COLUMN_TROUBLE, .priority = 5},
    [SPEED] = {"speed_bits_per_second", "BIT/s", KIND_GAUGE, UNIT_BITS,
        "The port's rate", "rate", .scale = 1e6, .priority = 6},
};
// clang-format on

static const struct table_spec spec = {
    .name = "rdma_ports",
    .help = "Each InfiniBand or RoCE port. Sources are files in its sysfs directory.",
    COLUMNS(columns),
    .order = "name",
};

struct state {
    VECTOR(struct row *) ports; /* without counters */
    int64_t scanned_ns;
};

static void close_rdma(void *memory)
{
    struct state *state = memory;
    vector_each(port, &state->ports)
        row_unref(*port);
    vector_free(&state->ports);
}

static int open_port(const struct root *root, const struct row *port)
{
    char path[160];
    return directory_open(root->fd, FORMAT(path, DEVICES "/%s/ports/%d", row_string(port, NAME),
                                           (int)row_number(port, PORT)));
}

static struct row *describe_port(const struct root *root, const char *device, int number)
{
    struct row *row = row_new(&spec, (struct key){hash_string(device), (uint64_t)number});
    row_set_string(row, NAME, device);
    row_set(row, PORT, number);

    char line[64];
    const char *at = line;
    double gigabits;
    int directory = open_port(root, row);
    if (file_read_line(directory, "link_layer", line, sizeof line))
        row_set_string(row, LAYER, line);
    if (file_read_line(directory, "state", line, sizeof line) &&
        strchr(line, ' ')) /* "4: ACTIVE" */
        row_set_string(row, STATE, strchr(line, ' ') + 1);
    if (file_read_line(directory, "rate", line, sizeof line) && scan_decimal(&at, &gigabits))
        row_set(row, SPEED, (int64_t)(gigabits * 1000));
    file_close(&directory);
    return row;
}

static void find_ports(struct state *state, const struct root *root)
{
    string_vector devices = {0};
    int_vector numbers = {0};
    close_rdma(state);
    directory_names(root->fd, DEVICES, &devices);
    vector_each(device, &devices) {
        char path[160];
        directory_numbers(root->fd, FORMAT(path, DEVICES "/%s/ports", *device), "", &numbers);
        vector_each(number, &numbers)
            vector_push(&state->ports, describe_port(root, *device, *number));
    }
    vector_free(&numbers);
    strings_free(&devices);
}

static void read_counters(struct table *table, struct row *row, int directory)
{
    for (int column = RECEIVED; column <= DISCARDS; column++) {
        char line[32];
        const char *at = line;
        uint64_t count;
        if (!file_read_line(directory, columns[column].source, line, sizeof line) ||
            !scan_u64(&at, &count))
            table_excuse(table, column, "%s has no such counter", row_string(row, NAME));
        else if (count == UINT32_MAX) /* an old adapter's counter stops there instead of wrapping */
            table_excuse(table, column, "the 32-bit counter of %s is full", row_string(row, NAME));
        else
            row_set_counter(row, column, count * (column <= SENT ? BYTES_PER_DATA_WORD : 1));
    }
}

static void sample_rdma(void *memory, struct pass *pass)
{
    struct state *state = memory;
    if (pass_due(pass, &state->scanned_ns, RESCAN_PERIOD))
        find_ports(state, pass->root);
    struct table *table = pass_begin(pass, &spec);
    vector_each(port, &state->ports) {
        int directory = open_port(pass->root, *port);
        if (directory < 0)
            continue;
        struct row *row = row_copy(*port);
        read_counters(table, row, directory);
        table_take(table, row);
        file_close(&directory);
    }
}

const struct backend rdma_backend = {
    .tables = {&spec},
    .state_size = sizeof(struct state),
    .sample = sample_rdma,
    .close = close_rdma,
};
