#include "backends/network/rdma_port.h"

#include "util/parse.h"
#include "util/path.h"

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
    SPEED,
    RECEIVE_DROPS,
    RETRANSMITS,
    TIMEOUTS,
    WAIT,
    SLOWDOWNS,
    LINK_DOWNS,
    RECOVERIES,
    SYMBOL_ERRORS,
    INTEGRITY_ERRORS,
    OVERRUNS,
    FAILED_CONNECTIONS,
    PHYSICAL_STATE,
    FULL
};

#define NEW_FAULT (COLUMN_OPTIONAL | COLUMN_WARN_NONZERO)
#define TOTAL .flags = COLUMN_OPTIONAL, .over_time = TIME_CUMULATIVE

// clang-format off
static const struct column columns[] = {
    [NAME] = {"name", "DEVICE", KIND_TEXT, UNIT_ID,
        "The adapter's name", "/" RDMA_DEVICES, .flags = COLUMN_SEARCHED, .priority = 10,
        .metric.name = "device", .holds = HOLDS_NAME},
    [PORT] = {"port", "PORT", KIND_GAUGE, UNIT_ID, "The port's number", "/" RDMA_DEVICES, .priority = 9},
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
    [RECEIVE_DROPS] = {"receive_drops_per_second", "RX-DROP", KIND_RATE, UNIT_COUNT,
        "Incoming packets that were dropped, as when no buffer was ready",
        "hw_counters/out_of_buffer", .flags = NEW_FAULT, .priority = 2, .added = 1},
    [RETRANSMITS] = {"retransmits_per_second", "RESENT", KIND_RATE, UNIT_COUNT,
        "Times that the peer missed a packet, which was then sent again",
        "hw_counters/packet_seq_err", .flags = NEW_FAULT, .priority = 5, .added = 2},
    [TIMEOUTS] = {"timeouts_per_second", "TIMEOUT", KIND_RATE, UNIT_COUNT,
        "Times that no acknowledgement came in time", "hw_counters/local_ack_timeout_err",
        .flags = NEW_FAULT, .priority = 5, .added = 3},
    [WAIT] = {"transmit_wait_ticks_per_second", "TX-WAIT", KIND_RATE, UNIT_COUNT,
        "Ticks in which the port had data to send but no credit: congestion on InfiniBand. The "
        "length of a tick depends on the adapter", "counters/port_xmit_wait",
        .flags = COLUMN_OPTIONAL, .priority = 5, .added = 4},
    [SLOWDOWNS] = {"congestion_notices_per_second", "CNP", KIND_RATE, UNIT_COUNT,
        "Times that the port was told to send more slowly: congestion on RoCE",
        "hw_counters/rp_cnp_handled", .flags = COLUMN_OPTIONAL, .priority = 5, .added = 5},
    [LINK_DOWNS] = {"link_downs", "DOWNS", KIND_GAUGE, UNIT_COUNT,
        "Times that the link has gone down; for RoCE, its interface's carrier_down_count",
        "counters/link_downed", TOTAL, .priority = 6, .added = 6},
    [RECOVERIES] = {"link_recoveries", "RETRAINS", KIND_GAUGE, UNIT_COUNT,
        "Times that errors have made the link train again", "counters/link_error_recovery",
        TOTAL, .priority = 2, .added = 7},
    [SYMBOL_ERRORS] = {"symbol_errors", "SYMBOL", KIND_GAUGE, UNIT_COUNT,
        "Bit errors on the link so far", "counters/symbol_error", TOTAL, .priority = 5, .added = 8},
    [INTEGRITY_ERRORS] = {"link_integrity_errors", "INTEGRITY", KIND_GAUGE, UNIT_COUNT,
        "Times that the link's physical errors have passed their limit",
        "counters/local_link_integrity_errors", TOTAL, .added = 9},
    [OVERRUNS] = {"buffer_overruns", "OVERRUNS", KIND_GAUGE, UNIT_COUNT,
        "Times that flow control has failed to protect the port's buffer",
        "counters/excessive_buffer_overrun_errors", TOTAL, .added = 10},
    [FAILED_CONNECTIONS] = {"failed_connections", "FAILED", KIND_GAUGE, UNIT_COUNT,
        "Times that a connection has run out of retries",
        "hw_counters/req_transport_retries_exceeded", TOTAL, .priority = 3, .added = 11},
    [PHYSICAL_STATE] = {"physical_state", "LINK", KIND_TEXT, UNIT_ID,
        "The link's state, such as LinkUp, or Polling without a peer", "phys_state",
        .metric.use = METRIC_STATE, .holds = HOLDS_NAME, .added = 12},
    [FULL] = {"full_error_counters", "FULL COUNTERS", KIND_TEXT, UNIT_ID,
        "The error counters that have stopped at their maximum, and so hide new errors", "counters",
        "no error counter is full", .flags = COLUMN_OPTIONAL | COLUMN_SPARSE,
        .priority = 6, .holds = HOLDS_NAME, .added = 13},
};
// clang-format on

const struct table_spec rdma_spec = {
    .name = "rdma_ports",
    .help = "Each InfiniBand or RoCE port. The sources are files in the port's sysfs "
            "directory; drivers other than mlx5 have "
            "them under other names in hw_counters.",
    COLUMNS(columns),
    .order = "name",
    .metrics = {.prefix = "rdma", .labels = {"name", "port"}},
};

/* For each column, the first file that can be read counts. */
static const struct counter_file {
    int column;
    const char *path;
    /* InfiniBand's own counters stop at the maximum of these bits, and do not wrap. */
    int bits;
    bool counts_words;
} files[] = {
    {RECEIVED, "counters/port_rcv_data", 32, true}, /* only old adapters lack the 64-bit form */
    {SENT, "counters/port_xmit_data", 32, true},
    {RECEIVED_PACKETS, "counters/port_rcv_packets", 32},
    {SENT_PACKETS, "counters/port_xmit_packets", 32},
    {WAIT, "counters/port_xmit_wait", 32},
    {ERRORS, "counters/port_rcv_errors", 16},
    {DISCARDS, "counters/port_xmit_discards", 16},
    {SYMBOL_ERRORS, "counters/symbol_error", 16},
    {LINK_DOWNS, "counters/link_downed", 8},
    {RECOVERIES, "counters/link_error_recovery", 8},
    {INTEGRITY_ERRORS, "counters/local_link_integrity_errors", 4},
    {OVERRUNS, "counters/excessive_buffer_overrun_errors", 4},
    /* mlx5 */
    {RECEIVE_DROPS, "hw_counters/out_of_buffer"},
    {RETRANSMITS, "hw_counters/packet_seq_err"},
    {TIMEOUTS, "hw_counters/local_ack_timeout_err"},
    {SLOWDOWNS, "hw_counters/rp_cnp_handled"},
    {FAILED_CONNECTIONS, "hw_counters/req_transport_retries_exceeded"},
    /* EFA; bnxt_re has the first four too */
    {RECEIVED, "hw_counters/rx_bytes"},
    {SENT, "hw_counters/tx_bytes"},
    {RECEIVED_PACKETS, "hw_counters/rx_pkts"},
    {SENT_PACKETS, "hw_counters/tx_pkts"},
    {RECEIVE_DROPS, "hw_counters/rx_drops"},
    {RETRANSMITS, "hw_counters/retrans_pkts"},
    {TIMEOUTS, "hw_counters/retrans_timeout_events"},
    {FAILED_CONNECTIONS, "hw_counters/unresponsive_remote_events"},
    /* bnxt_re */
    {ERRORS, "hw_counters/rx_roce_errors"},
    {RECEIVE_DROPS, "hw_counters/rx_roce_discards"},
    {RETRANSMITS, "hw_counters/seq_err_naks_rcvd"},
    {TIMEOUTS, "hw_counters/to_retransmits"},
    {FAILED_CONNECTIONS, "hw_counters/max_retry_exceeded"},
    /* irdma */
    {SLOWDOWNS, "hw_counters/cnpHandled"},
    /* rxe, which is RoCE in software */
    {RECEIVED_PACKETS, "hw_counters/rcvd_pkts"},
    {SENT_PACKETS, "hw_counters/sent_pkts"},
    {DISCARDS, "hw_counters/send_err"},
    {RETRANSMITS, "hw_counters/rcvd_seq_err"},
    {TIMEOUTS, "hw_counters/completer_retry_err"},
    {LINK_DOWNS, "hw_counters/link_downed"},
    {FAILED_CONNECTIONS, "hw_counters/retry_exceeded_err"},
};

_Static_assert(COUNT_OF(files) <= 64, "a set of files is a 64-bit mask");

static int open_port(const struct sysroot *root, const struct row *port)
{
    char path[160];
    return directory_open(root->fd, FORMAT(path, RDMA_DEVICES "/%s/ports/%d",
                                           row_string(port, NAME), (int)row_number(port, PORT)));
}

/* Fills the columns of one kind. Returns the set of files whose counter is full. */
static uint64_t read_counters(struct row *row, int directory, enum column_kind kind)
{
    uint64_t done = row->known, full = 0;
    array_each(file, files) {
        char line[32];
        const char *at = line;
        uint64_t count;
        if (columns[file->column].kind != kind || done & BIT(file->column) ||
            file_read_first_line(directory, file->path, line, sizeof line) < 0 ||
            !scan_u64(&at, &count))
            continue;
        done |= BIT(file->column);
        if (file->bits && count == BIT(file->bits) - 1)
            full |= BIT(file - files);
        else
            row_set_counter(row, file->column,
                            count * (file->counts_words ? BYTES_PER_DATA_WORD : 1));
    }
    return full;
}

/* The file has a number and a name: "4: ACTIVE". */
static void read_state(struct row *row, int column, int directory)
{
    char line[64];
    if (file_read_first_line(directory, columns[column].source, line, sizeof line) == 0 &&
        strchr(line, ' '))
        row_set_string(row, column, strchr(line, ' ') + 1);
}

/* A RoCE port is an Ethernet link, whose flaps the adapter's InfiniBand counter can miss. */
static void read_carrier_losses(struct row *row, const struct sysroot *root, int directory)
{
    char interface[32], path[96];
    int64_t count;
    if (equals(row_string(row, LAYER), "Ethernet") &&
        file_read_first_line(directory, "gid_attrs/ndevs/0", interface, sizeof interface) == 0 &&
        file_read_integer(root->fd, FORMAT(path, "sys/class/net/%s/carrier_down_count", interface),
                          &count) == 0)
        row_set(row, LINK_DOWNS, count);
}

struct rdma_port rdma_port_describe(const struct sysroot *root, const char *device, int number)
{
    struct row *row = row_new(&rdma_spec, (struct key){hash_string(device), (uint64_t)number});
    row_set_string(row, NAME, device);
    row_set(row, PORT, number);

    char line[64];
    const char *at = line;
    double gigabits;
    int directory = open_port(root, row);
    if (file_read_first_line(directory, "link_layer", line, sizeof line) == 0)
        row_set_string(row, LAYER, line);
    read_state(row, STATE, directory);
    read_state(row, PHYSICAL_STATE, directory);
    if (file_read_first_line(directory, "rate", line, sizeof line) == 0 &&
        scan_decimal(&at, &gigabits))
        row_set(row, SPEED, (int64_t)(gigabits * 1000));
    read_carrier_losses(row, root, directory);
    uint64_t full = read_counters(row, directory, KIND_GAUGE);
    file_close(&directory);
    return (struct rdma_port){row, full};
}

/* The counters with 32 bits count traffic and waits, which are no errors. */
static void explain_unknown(struct table *table, struct row *row, uint64_t full)
{
    struct buffer names = {0};
    array_each(file, files) {
        if (full & BIT(file - files))
            table_set_missing(table, file->column, REASON_LIMIT, "the %d-bit counter of %s is full",
                              file->bits, row_string(row, NAME));
        if (full & BIT(file - files) && file->bits < 32)
            buffer_printf(&names, "%s%s", names.length ? ", " : "", path_leaf(file->path));
    }
    array_each(file, files)
        if (!row_has(row, file->column))
            table_set_missing(table, file->column, REASON_UNSUPPORTED, "%s has no such counter",
                              row_string(row, NAME));
    row_set_string(row, FULL, names.bytes);
    buffer_free(&names);
}

int rdma_port_read(const struct rdma_port *port, const struct sysroot *root, struct table *table)
{
    int directory = open_port(root, port->row);
    if (directory < 0)
        return directory;
    struct row *row = row_copy(port->row);
    explain_unknown(table, row, port->full | read_counters(row, directory, KIND_RATE));
    table_take(table, row);
    file_close(&directory);
    return 0;
}

void rdma_row_drop_counters(struct row *row)
{
    array_each(file, files)
        row_unset(row, file->column);
}
