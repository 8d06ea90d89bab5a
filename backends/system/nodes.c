/* The `numa_nodes` table: each node's memory. */
#include "backends/system/huge_pages.h"
#include "util/parse.h"

#define NODES "sys/devices/system/node"
#define UNWATCHED_PERIOD (10 * SECOND)

enum {
    NODE,
    TOTAL,
    USED,
    USED_SHARE,
    CACHE,
    FREE,
    ANONYMOUS,
    SLAB,
    DIRTY,
    HUGE_PAGES,
    HUGE_PAGES_FREE,
    SPILLED,
    REMOTE,
    CPUS
};

#define MEMINFO "/" NODES "/nodeN/meminfo"
#define NUMASTAT "/" NODES "/nodeN/numastat"
#define POOLS "/" NODES "/nodeN/hugepages"
#define NO_POOL "the node has no pool of huge pages"

// clang-format off
static const struct column columns[] = {
    [NODE] = {"node", "NODE", KIND_GAUGE, UNIT_ID,
        "The node's number", "/" NODES, .flags = COLUMN_SEARCHED, .priority = 20},
    [TOTAL] = {"memory_total_bytes", "SIZE", KIND_GAUGE, UNIT_BYTES,
        "The node's memory", MEMINFO, .priority = 17},
    [USED] = {"memory_used_bytes", "USED", KIND_GAUGE, UNIT_BYTES,
        "The node's memory minus free memory and cache. The cache of ZFS counts as used here",
        MEMINFO, .priority = 16},
    [USED_SHARE] = {"memory_used_percent", "USED%", KIND_SHARE, UNIT_PERCENT,
        "Used memory as a share of the node's memory", MEMINFO, "the node has no memory",
        .scale = 100, .flags = COLUMN_SATURATION, .of = USED, .per = TOTAL, .priority = 19},
    [CACHE] = {"memory_cache_bytes", "CACHE", KIND_GAUGE, UNIT_BYTES,
        "File cache and reclaimable slab, which the kernel can free when needed", MEMINFO,
        .priority = 15},
    [FREE] = {"memory_free_bytes", "FREE", KIND_GAUGE, UNIT_BYTES,
        "Memory that is not used at all, not even as cache", MEMINFO, .priority = 18},
    [ANONYMOUS] = {"memory_anonymous_bytes", "ANON", KIND_GAUGE, UNIT_BYTES,
        "Programs' own memory, such as heaps and stacks", MEMINFO, .priority = 9},
    [SLAB] = {"memory_slab_bytes", "SLAB", KIND_GAUGE, UNIT_BYTES,
        "The kernel's own objects, reclaimable or not", MEMINFO, .priority = 6},
    [DIRTY] = {"memory_dirty_bytes", "DIRTY", KIND_GAUGE, UNIT_BYTES,
        "Cached data that has not yet been written to storage", MEMINFO, .priority = 5},
    [HUGE_PAGES] = {"huge_pages_bytes", "HUGE", KIND_GAUGE, UNIT_BYTES,
        "The node's pools of huge pages, of all sizes", POOLS, NO_POOL, .flags = COLUMN_OPTIONAL,
        .priority = 11},
    [HUGE_PAGES_FREE] = {"huge_pages_free_bytes", "HUGE-FREE", KIND_GAUGE, UNIT_BYTES,
        "The part of those pools that is not in use", POOLS, NO_POOL, .flags = COLUMN_OPTIONAL,
        .priority = 8},
    [SPILLED] = {"spilled_allocations_per_second", "SPILLED/s", KIND_RATE, UNIT_COUNT,
        "Allocations that were meant for this node, but went to another (numa_foreign)", NUMASTAT,
        .priority = 12},
    [REMOTE] = {"remote_allocations_per_second", "REMOTE/s", KIND_RATE, UNIT_COUNT,
        "Allocations on this node for a thread that ran on another (other_node)", NUMASTAT,
        .priority = 7},
    [CPUS] = {"cpus", "CPUS", KIND_TEXT, UNIT_ID,
        "The node's CPUs", "/" NODES "/nodeN/cpulist", "the node has only memory",
        .flags = COLUMN_LONG, .priority = 13, .holds = HOLDS_NAME},
};
// clang-format on

static const struct table_spec spec = {
    .name = "numa_nodes",
    .help = "Each NUMA node that has memory or CPUs. Unless it is shown, it is read every 10 "
            "seconds, and only on a machine with several nodes.",
    COLUMNS(columns),
    .metrics = {.prefix = "numa_node", .labels = {"node"}},
};

struct state {
    int_vector nodes;
    int64_t read_ns;
};

/* Each line is like "Node 0 MemFree:    1234 kB". `key` begins with a space. */
static uint64_t node_bytes(const char *meminfo, const char *key)
{
    const char *at = strstr(meminfo, key);
    uint64_t kibibytes = 0;
    if (at) {
        at += strlen(key);
        scan_u64(&at, &kibibytes);
    }
    return kibibytes * 1024;
}

static void parse_meminfo(struct row *row, const char *text)
{
    uint64_t total = node_bytes(text, " MemTotal:");
    uint64_t taken = rise(node_bytes(text, " MemFree:"), total);
    uint64_t files = rise(node_bytes(text, " Shmem:") + node_bytes(text, " SwapCached:"),
                          node_bytes(text, " FilePages:"));
    uint64_t listed = node_bytes(text, " Active(file):") + node_bytes(text, " Inactive(file):");
    uint64_t kernel = MAX(node_bytes(text, " KReclaimable:"), node_bytes(text, " SReclaimable:"));
    uint64_t cache = MIN(MAX(files, listed) + kernel, taken);
    row_set_counter(row, TOTAL, total);
    row_set_counter(row, USED, taken - cache);
    row_set_counter(row, CACHE, cache);
    row_set_counter(row, FREE, total - taken);
    row_set_counter(row, ANONYMOUS, node_bytes(text, " AnonPages:"));
    row_set_counter(row, SLAB, node_bytes(text, " Slab:"));
    row_set_counter(row, DIRTY, node_bytes(text, " Dirty:"));
}

static void read_node(const struct sample_context *ctx, struct table *table, int node)
{
    char path[64], text[4096];
    struct huge_page_totals pools;
    int directory = directory_open(ctx->root->fd, FORMAT(path, NODES "/node%d", node));
    struct row *row = row_new(&spec, (struct key){(uint64_t)node});
    row_set(row, NODE, node);
    if (file_read_first_line(directory, "cpulist", text, sizeof text) == 0 && *text)
        row_set_string(row, CPUS, text);
    ssize_t length = file_read_small(directory, "meminfo", text, sizeof text);
    if (length > 0 && strstr(text, " MemTotal:"))
        parse_meminfo(row, text);
    else
        table_set_unreadable(table, TOTAL, DIRTY, FORMAT(path, NODES "/node%d/meminfo", node),
                             (int)MIN(length, 0));
    if (file_read_small(directory, "numastat", text, sizeof text) > 0) {
        row_set_keyed(row, SPILLED, text, "numa_foreign ", 1);
        row_set_keyed(row, REMOTE, text, "other_node ", 1);
    }
    if (table_size(sample_latest(ctx, &huge_page_pool_spec)) &&
        huge_pages_read(directory, "hugepages", &pools, NULL) == 0) {
        row_set_counter(row, HUGE_PAGES, pools.bytes);
        row_set_counter(row, HUGE_PAGES_FREE, pools.free_bytes);
    }
    file_close(&directory);
    /* Some firmware declares nodes for memory that may be added later. */
    if (row_number(row, TOTAL) || row_has(row, CPUS))
        sample_take_row(ctx, table, row);
    else
        row_unref(row);
}

static void sample_nodes(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    bool is_wanted = sample_wants(ctx, &spec);
    const struct table *latest = sample_latest(ctx, &spec);
    bool is_resting = latest && !table_size(latest) && state->nodes.count < 2;
    if (!is_wanted && (is_resting || !sample_due(ctx, &state->read_ns, UNWATCHED_PERIOD)))
        return;
    struct table *table = sample_begin(ctx, &spec);
    if (directory_numbers(ctx->root->fd, NODES, "node", &state->nodes) < 0)
        table_set_missing(table, WHOLE_TABLE, REASON_UNSUPPORTED, "the kernel has no NUMA support");
    else if (!is_wanted && state->nodes.count < 2)
        table_set_missing(table, WHOLE_TABLE, REASON_NOT_REQUESTED,
                          "the machine has only one NUMA node");
    else
        vector_each(node, &state->nodes)
            read_node(ctx, table, *node);
}

static void close_nodes(void *memory)
{
    vector_free(&((struct state *)memory)->nodes);
}

const struct backend numa_node_backend = {
    .tables = {&spec},
    .min_period_ns = 10 * SECOND,
    .state_size = sizeof(struct state),
    .sample = sample_nodes,
    .close = close_nodes,
};
