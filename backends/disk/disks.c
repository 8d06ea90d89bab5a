/* The `disks` table, and its totals in `system`. */
#include "backends/disk/stacks.h"
#include "util/parse.h"

#define SECTOR_BYTES 512 /* in diskstats, whatever the device's own sector size */

// clang-format off
static const struct column columns[] = {
    [DISK_NAME] = {"name", "DISK", KIND_TEXT, UNIT_ID,
        "The kernel's name for the device", "/proc/diskstats",
        .flags = COLUMN_SEARCHED, .priority = 10, .metric.name = "device", .holds = HOLDS_NAME},
    [DISK_TYPE] = {"type", "TYPE", KIND_TEXT, UNIT_ID,
        "disk, partition, mapper, raid, multipath or virtual", "/sys/block",
        .flags = COLUMN_SEARCHED, .priority = 3, .holds = HOLDS_NAME},
    [DISK_READ] = {"read_bytes_per_second", "READ/s", KIND_RATE, UNIT_BYTES,
        "Bytes read", "/proc/diskstats", .priority = 9, .ranks_with = {"write_bytes_per_second"},
        .highlight = HIGHLIGHT_INPUT},
    [DISK_WRITE] = {"write_bytes_per_second", "WRITE/s", KIND_RATE, UNIT_BYTES,
        "Bytes written", "/proc/diskstats", .priority = 9},
    [DISK_READS] = {"reads_per_second", "R-IOPS", KIND_RATE, UNIT_COUNT,
        "Reads completed", "/proc/diskstats", .priority = 6},
    [DISK_WRITES] = {"writes_per_second", "W-IOPS", KIND_RATE, UNIT_COUNT,
        "Writes completed", "/proc/diskstats", .priority = 6},
    [DISK_READ_LATENCY] = {"read_latency_seconds", "R-LAT", KIND_RATIO, UNIT_SECONDS,
        "Mean time for a read, queueing included", "/proc/diskstats",
        "no read completed in this interval",
        .scale = 1e-3, .flags = COLUMN_WRAPS, .per = DISK_READS, .priority = 7,
        .metric = {.name = "read_seconds_total",
        .help = "Time that reads took, queueing included"}},
    [DISK_WRITE_LATENCY] = {"write_latency_seconds", "W-LAT", KIND_RATIO, UNIT_SECONDS,
        "Mean time for a write, queueing included", "/proc/diskstats",
        "no write completed in this interval",
        .scale = 1e-3, .flags = COLUMN_WRAPS, .per = DISK_WRITES, .priority = 7,
        .metric = {.name = "write_seconds_total",
        .help = "Time that writes took, queueing included"}},
    [DISK_QUEUE] = {"queue_length", "QUEUE", KIND_RATE, UNIT_DECIMAL,
        "Mean number of requests queued or in flight", "/proc/diskstats",
        .scale = 1e-3, .flags = COLUMN_WRAPS, .priority = 5,
        .metric = {.name = "queue_seconds_total",
        .help = "Time that requests were queued or in flight, summed"}},
    [DISK_BUSY] = {"busy_percent", "BUSY%", KIND_RATE, UNIT_PERCENT,
        "Time with any request in flight; an SSD at 100 may still be able to do more",
        "/proc/diskstats", .scale = 0.1, .flags = COLUMN_WRAPS | COLUMN_SATURATION, .priority = 8},
    [DISK_DISCARD] = {"discard_bytes_per_second", "TRIM/s", KIND_RATE, UNIT_BYTES,
        "Bytes discarded", "/proc/diskstats"},
    [DISK_IN_FLIGHT] = {"in_flight", "NOW", KIND_GAUGE, UNIT_COUNT,
        "Requests in flight at the moment of the sample", "/proc/diskstats"},
    [DISK_SIZE] = {"size_bytes", "SIZE", KIND_GAUGE, UNIT_BYTES,
        "Capacity", "/sys/class/block", .priority = 2},
    [DISK_IN_TOTAL] = {"physical", "PHYS", KIND_GAUGE, UNIT_FLAG,
        "Whether the device counts towards the machine's totals", "/sys/block"},
    [DISK_LABEL] = {"label", "LABEL", KIND_TEXT, UNIT_ID,
        "A disk's model or a mapped device's name", "/sys/block", "the device has no model or name",
        .flags = COLUMN_SEARCHED | COLUMN_LONG | COLUMN_OPTIONAL, .priority = 1,
        .holds = HOLDS_NAME},
    [DISK_STACK] = {"stack", "STACK", KIND_GAUGE, UNIT_ID, .flags = COLUMN_INTERNAL},
    [DISK_LAYER] = {"layer", "LAYER", KIND_GAUGE, UNIT_ID, .flags = COLUMN_INTERNAL},
    [DISK_STACK_IS_PHYSICAL] = {"physical_stack", "PHYS", KIND_GAUGE, UNIT_FLAG,
        .flags = COLUMN_INTERNAL},
};

enum { TOTAL_READ, TOTAL_WRITE };

static const struct column total_columns[] = {
    [TOTAL_READ] = {"disk_read_bytes_per_second", "READ/s", KIND_RATE, UNIT_BYTES,
        "Bytes read from physical disks", "/proc/diskstats", .priority = 4,
        .highlight = HIGHLIGHT_INPUT},
    [TOTAL_WRITE] = {"disk_write_bytes_per_second", "WRITE/s", KIND_RATE, UNIT_BYTES,
        "Bytes written to physical disks", "/proc/diskstats", .priority = 4},
};
// clang-format on

const struct table_spec disk_spec = {
    .name = "disks",
    .help = "Each block device, except loop and RAM devices that have never been used.",
    COLUMNS(columns),
    .metrics = {.prefix = "disk", .labels = {"name"}},
};

static const struct table_spec totals_spec = {
    .name = "system_disks",
    .extends = "system",
    COLUMNS(total_columns),
};

/* The fields after the name in diskstats. There are 11, or 15 from Linux 4.19, or 17 from 5.5. */
enum {
    F_READS,
    F_READ_SECTORS = 2,
    F_READ_MS,
    F_WRITES,
    F_WRITE_SECTORS = 6,
    F_WRITE_MS,
    F_IN_FLIGHT,
    F_BUSY_MS,
    F_WEIGHTED_MS,
    F_DISCARD_SECTORS = 13,
    FIELDS_USED,
};

#define DESCRIBE_PERIOD (30 * SECOND)

struct state {
    struct kept_file diskstats;
    struct buffer text;
    struct row *totals;
    int64_t described_ns;
};

static void open_disks(void *memory, const struct sysroot *root)
{
    struct state *state = memory;
    state->diskstats = KEPT_FILE("proc/diskstats");
    state->totals = row_new(&totals_spec, (struct key){0});
}

static void close_disks(void *memory)
{
    struct state *state = memory;
    file_close(&state->diskstats.fd);
    buffer_free(&state->text);
    row_unref(state->totals);
}

static bool is_virtual(const char *name)
{
    return starts_with(name, "loop") || starts_with(name, "ram") || starts_with(name, "zram") ||
           starts_with(name, "nbd");
}

/* Without sysfs, only the name shows a partition: sda1, nvme0n1p1 or mmcblk0p1. */
static bool named_like_partition(const char *name)
{
    size_t stem = strlen(name);
    while (stem && strchr("0123456789", name[stem - 1]))
        stem--;
    if (!name[stem] || stem < 2)
        return false;
    return strcspn(name, "0123456789") < stem ? name[stem - 1] == 'p'
                                              : strstr(name, "d") && stem > 2;
}

static const char *disk_type(const struct sysroot *root, const char *name, int block)
{
    char device[256];
    if (starts_with(name, "dm-"))
        return "mapper";
    if (block < 0 && (file_exists(root->fd, "sys/block") || named_like_partition(name)))
        return "partition";
    if (starts_with(name, "md"))
        return "raid";
    if (is_virtual(name) ||
        (block >= 0 && file_exists(block, "slaves") && !file_exists(block, "device")))
        return "virtual";
    /* An NVMe multipath device is left out of the totals, because each of its paths is counted. */
    link_read(block, "device", device, sizeof device);
    return strstr(device, "nvme-subsys") ? "multipath" : "disk";
}

static void describe(struct row *row, const struct sysroot *root, const char *name)
{
    char entry[SYSFS_NAME_SIZE], path[128], label[128];
    disk_sysfs_name(entry, name);
    int block = directory_open(root->fd, FORMAT(path, "sys/block/%s", entry));
    const char *type = disk_type(root, name, block);
    row_set_string(row, DISK_NAME, name);
    row_set_string(row, DISK_TYPE, type);
    row_set(row, DISK_IN_TOTAL, equals(type, "disk"));
    if (file_read_first_line(block, "dm/name", label, sizeof label) == 0 ||
        file_read_first_line(block, "device/model", label, sizeof label) == 0 ||
        file_read_first_line(block, "loop/backing_file", label, sizeof label) == 0)
        row_set_string(row, DISK_LABEL, trim(label));
    int64_t sectors;
    if (file_read_integer(root->fd, FORMAT(path, "sys/class/block/%s/size", entry), &sectors) == 0)
        row_set_counter(row, DISK_SIZE, (uint64_t)sectors * SECTOR_BYTES);
    file_close(&block);
}

static void set_counters(struct row *row, const uint64_t *fields, size_t count)
{
    row_set_counter(row, DISK_READ, fields[F_READ_SECTORS] * SECTOR_BYTES);
    row_set_counter(row, DISK_WRITE, fields[F_WRITE_SECTORS] * SECTOR_BYTES);
    row_set_counter(row, DISK_READS, fields[F_READS]);
    row_set_counter(row, DISK_WRITES, fields[F_WRITES]);
    row_set_counter(row, DISK_READ_LATENCY, fields[F_READ_MS]);
    row_set_counter(row, DISK_WRITE_LATENCY, fields[F_WRITE_MS]);
    row_set_counter(row, DISK_IN_FLIGHT, fields[F_IN_FLIGHT]);
    row_set_counter(row, DISK_BUSY, fields[F_BUSY_MS]);
    row_set_counter(row, DISK_QUEUE, fields[F_WEIGHTED_MS]);
    if (count > F_DISCARD_SECTORS)
        row_set_counter(row, DISK_DISCARD, fields[F_DISCARD_SECTORS] * SECTOR_BYTES);
}

static void sample_disks(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    int result = sysroot_reread(ctx->root, &state->diskstats, &state->text);
    struct table *table = sample_begin(ctx, &disk_spec), *totals = sample_begin(ctx, &totals_spec);
    if (result < 0) {
        table_set_unreadable(table, WHOLE_TABLE, WHOLE_TABLE, state->diskstats.path, result);
        table_set_unreadable(totals, WHOLE_TABLE, WHOLE_TABLE, state->diskstats.path, result);
        return;
    }
    bool describe_again = sample_due(ctx, &state->described_ns, DESCRIBE_PERIOD);
    bool lacks_discards = false, any_described = false;
    VECTOR(struct row *) rows = {0};
    uint64_t read = 0, written = 0;

    for (const char *line = state->text.bytes; line; line = next_line(line)) {
        const char *at = line;
        uint64_t device[2], fields[FIELDS_USED];
        char name[64];
        if (scan_numbers(&at, device, 2) < 2 || !scan_word(&at, name, sizeof name))
            continue;
        size_t count = scan_numbers(&at, fields, FIELDS_USED);
        if (count <= F_WEIGHTED_MS || (is_virtual(name) && !fields[F_READS] && !fields[F_WRITES]))
            continue;

        struct key key = {device[0] << 32 | device[1], hash_string(name)};
        const struct row *earlier = table_find(sample_earlier(ctx, &disk_spec), key);
        struct row *row = earlier && !describe_again ? row_copy(earlier) : row_new(&disk_spec, key);
        if (!row_has(row, DISK_NAME)) {
            describe(row, ctx->root, name);
            any_described = true;
        }
        set_counters(row, fields, count);
        lacks_discards |= !row_has(row, DISK_DISCARD);
        if (earlier && row_number(row, DISK_IN_TOTAL)) {
            read += rise(row_counter(earlier, DISK_READ), row_counter(row, DISK_READ));
            written += rise(row_counter(earlier, DISK_WRITE), row_counter(row, DISK_WRITE));
        }
        vector_push(&rows, row);
    }
    if (any_described)
        find_stacks(ctx->root, rows.items, rows.count);
    vector_each(row, &rows)
        table_take(table, *row);
    vector_free(&rows);
    if (lacks_discards)
        table_set_missing(table, DISK_DISCARD, REASON_OLD_KERNEL,
                          "counting discards needs Linux 4.19 or later");
    row_add(row_edit(&state->totals), TOTAL_READ, read);
    row_add(state->totals, TOTAL_WRITE, written);
    table_share(totals, state->totals);
}

const struct backend disk_backend = {
    .tables = {&disk_spec, &totals_spec},
    .min_period_ns = SECOND,
    .state_size = sizeof(struct state),
    .open = open_disks,
    .sample = sample_disks,
    .close = close_disks,
};
