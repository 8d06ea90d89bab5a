/* Memory and swap, added to the `system` table. */
#include "backends/system/huge_pages.h"
#include "util/parse.h"

#define ZFS_STATISTICS "proc/spl/kstat/zfs/arcstats"
/* How often hwtop looks for ZFS, and for pools of huge pages that meminfo does not show. */
#define SEARCH_PERIOD (30 * SECOND)

enum {
    TOTAL,
    USED,
    USED_SHARE,
    CACHE,
    FREE,
    AVAILABLE,
    SHARED,
    DIRTY,
    BUFFERS,
    PAGE_CACHE,
    COMMITTED,
    COMMIT_LIMIT,
    HUGE_PAGES,
    HUGE_PAGES_FREE,
    SWAP_TOTAL,
    SWAP_USED,
    SWAP_IN,
    SWAP_OUT,
    MAJOR_FAULTS,
    OOM_KILLS,
    PAGE,
    ANONYMOUS,
    FILE_CACHE,
    WRITEBACK,
    SLAB_RECLAIMABLE,
    SLAB_UNRECLAIMABLE,
    PAGE_TABLES,
    LOCKED,
    TRANSPARENT_HUGE,
    OTHER,
    HUGE_BYTES,
    HUGE_FREE_BYTES,
    ZSWAP,
    ZSWAP_STORED,
    ZFS_RECLAIMABLE,
    ZFS_KEPT,
};

#define NO_ZSWAP "the kernel has no zswap, or is older than Linux 5.19"
#define NO_ZFS "ZFS is not loaded"

// clang-format off
static const struct column columns[] = {
    [TOTAL] = {"memory_total_bytes", "MEM", KIND_GAUGE, UNIT_BYTES,
        "Memory the kernel manages", "/proc/meminfo", .priority = 8},
    [USED] = {"memory_used_bytes", "USED", KIND_GAUGE, UNIT_BYTES,
        "Total memory minus free memory and cache; shared memory and tmpfs count as used",
        "/proc/meminfo", .priority = 9},
    [USED_SHARE] = {"memory_used_percent", "MEM%", KIND_SHARE, UNIT_PERCENT,
        "Used memory as a share of total memory", "/proc/meminfo",
        .scale = 100, .flags = COLUMN_SATURATION, .of = USED, .per = TOTAL},
    [CACHE] = {"memory_cache_bytes", "CACHE", KIND_GAUGE, UNIT_BYTES,
        "File cache, buffers, reclaimable slab and ZFS's cache above its minimum, which the kernel "
        "can free when needed", "/proc/meminfo", .priority = 7},
    [FREE] = {"memory_free_bytes", "FREE", KIND_GAUGE, UNIT_BYTES,
        "Memory that is not used at all, not even as cache", "/proc/meminfo"},
    [AVAILABLE] = {"memory_available_bytes", "AVAIL", KIND_GAUGE, UNIT_BYTES,
        "The kernel's estimate of the memory that programs can still get without swapping, plus "
        "ZFS's cache above its minimum", "/proc/meminfo", .priority = 8},
    [SHARED] = {"memory_shared_bytes", "SHARED", KIND_GAUGE, UNIT_BYTES,
        "Shared memory and tmpfs", "/proc/meminfo"},
    [DIRTY] = {"memory_dirty_bytes", "DIRTY", KIND_GAUGE, UNIT_BYTES,
        "Cached data that has not yet been written to storage", "/proc/meminfo"},
    [BUFFERS] = {"memory_buffers_bytes", "BUFFERS", KIND_GAUGE, UNIT_BYTES,
        "Cache of block devices", "/proc/meminfo"},
    [PAGE_CACHE] = {"memory_page_cache_bytes", "CACHED", KIND_GAUGE, UNIT_BYTES,
        "Cache of files, including shared memory and tmpfs", "/proc/meminfo"},
    [COMMITTED] = {"memory_committed_bytes", "COMMIT", KIND_GAUGE, UNIT_BYTES,
        "Memory that processes have allocated, whether they use it or not", "/proc/meminfo"},
    [COMMIT_LIMIT] = {"memory_commit_limit_bytes", "COMMIT-MAX", KIND_GAUGE, UNIT_BYTES,
        "The limit on committed memory, which applies only if overcommit is off", "/proc/meminfo"},
    [HUGE_PAGES] = {"huge_pages", "HUGE", KIND_GAUGE, UNIT_COUNT,
        "Huge pages in the pool of the default size", "/proc/meminfo"},
    [HUGE_PAGES_FREE] = {"huge_pages_free", "HUGE-FREE", KIND_GAUGE, UNIT_COUNT,
        "Huge pages in that pool that are not in use", "/proc/meminfo"},
    [SWAP_TOTAL] = {"swap_total_bytes", "SWAP-SIZE", KIND_GAUGE, UNIT_BYTES,
        "Total swap space", "/proc/meminfo"},
    [SWAP_USED] = {"swap_used_bytes", "SWAP", KIND_GAUGE, UNIT_BYTES,
        "Swap space in use", "/proc/meminfo", .priority = 5},
    [SWAP_IN] = {"swap_in_bytes_per_second", "SWAP-IN/s", KIND_RATE, UNIT_BYTES,
        "Bytes read from swap", "/proc/vmstat"},
    [SWAP_OUT] = {"swap_out_bytes_per_second", "SWAP-OUT/s", KIND_RATE, UNIT_BYTES,
        "Bytes written to swap", "/proc/vmstat"},
    [MAJOR_FAULTS] = {"major_faults_per_second", "MAJFLT/s", KIND_RATE, UNIT_COUNT,
        "Page faults that had to wait for a disk", "/proc/vmstat"},
    [OOM_KILLS] = {"oom_kills", "OOM", KIND_GAUGE, UNIT_COUNT,
        "Processes killed for lack of memory since boot", "/proc/vmstat",
        .over_time = TIME_CUMULATIVE},
    [PAGE] = {"page_bytes", "PAGE", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    [ANONYMOUS] = {"memory_anonymous_bytes", "ANON", KIND_GAUGE, UNIT_BYTES,
        "Programs' own memory, such as heaps and stacks",
        "/proc/meminfo", .added = 1},
    [FILE_CACHE] = {"memory_file_cache_bytes", "FILES", KIND_GAUGE, UNIT_BYTES,
        "Cache of files and block devices, and pages that programs gave back with MADV_FREE",
        "/proc/meminfo", .added = 2},
    [WRITEBACK] = {"memory_writeback_bytes", "WRITEBACK", KIND_GAUGE, UNIT_BYTES,
        "Cached data that is being written to storage",
        "/proc/meminfo", .added = 3},
    [SLAB_RECLAIMABLE] = {"memory_slab_reclaimable_bytes", "SLAB-CACHE", KIND_GAUGE, UNIT_BYTES,
        "Slab and other memory of the kernel that it can free, mostly names and inodes of files",
        "/proc/meminfo", .added = 4},
    [SLAB_UNRECLAIMABLE] = {"memory_slab_unreclaimable_bytes", "SLAB-USED", KIND_GAUGE, UNIT_BYTES,
        "Slab that the kernel cannot free",
        "/proc/meminfo", .added = 5},
    [PAGE_TABLES] = {"memory_page_tables_bytes", "TABLES", KIND_GAUGE, UNIT_BYTES,
        "Page tables, and the kernel's stacks",
        "/proc/meminfo", .added = 6},
    [LOCKED] = {"memory_locked_bytes", "LOCKED", KIND_GAUGE, UNIT_BYTES,
        "Memory that cannot be swapped or dropped, as after mlock (Unevictable)",
        "/proc/meminfo", .added = 7},
    [TRANSPARENT_HUGE] = {"memory_transparent_huge_bytes", "THP", KIND_GAUGE, UNIT_BYTES,
        "Memory in transparent huge pages, which belong to no pool",
        "/proc/meminfo", .added = 8},
    [OTHER] = {"memory_other_bytes", "OTHER", KIND_GAUGE, UNIT_BYTES,
        "Used memory that no other column covers, such as that of drivers, sockets and zram",
        "/proc/meminfo", .added = 9},
    [HUGE_BYTES] = {"huge_pages_bytes", "HUGE-SIZE", KIND_GAUGE, UNIT_BYTES,
        "The pools of huge pages of all sizes. They count as used memory, even while they are free",
        "/proc/meminfo, /sys/kernel/mm/hugepages", .added = 10},
    [HUGE_FREE_BYTES] = {"huge_pages_free_bytes", "HUGE-UNUSED", KIND_GAUGE, UNIT_BYTES,
        "The part of those pools that is not in use",
        "/sys/kernel/mm/hugepages", .added = 11},
    [ZSWAP] = {"zswap_bytes", "ZSWAP", KIND_GAUGE, UNIT_BYTES,
        "Memory that zswap uses for compressed pages",
        "/proc/meminfo", NO_ZSWAP, .added = 12},
    [ZSWAP_STORED] = {"zswap_stored_bytes", "ZSWAPPED", KIND_GAUGE, UNIT_BYTES,
        "The size of those pages before compression",
        "/proc/meminfo", NO_ZSWAP, .added = 13},
    [ZFS_RECLAIMABLE] = {"zfs_cache_reclaimable_bytes", "ARC-CACHE", KIND_GAUGE, UNIT_BYTES,
        "ZFS's cache (the ARC) above its minimum size. It counts as cache and as available",
        "/" ZFS_STATISTICS, NO_ZFS, .added = 14},
    [ZFS_KEPT] = {"zfs_cache_kept_bytes", "ARC-USED", KIND_GAUGE, UNIT_BYTES,
        "The rest of ZFS's cache, which counts as used",
        "/" ZFS_STATISTICS, NO_ZFS, .added = 15},
};
// clang-format on

static const struct table_spec spec = {
    .name = "system_memory",
    .extends = "system",
    COLUMNS(columns),
};

struct state {
    struct kept_file meminfo, vmstat;
    struct buffer text;
    int64_t searched_ns;
    bool has_zfs, has_pools;
};

static void open_memory(void *memory, const struct sysroot *root)
{
    struct state *state = memory;
    state->meminfo = KEPT_FILE("proc/meminfo");
    state->vmstat = KEPT_FILE("proc/vmstat");
}

static void close_memory(void *memory)
{
    struct state *state = memory;
    file_close(&state->meminfo.fd);
    file_close(&state->vmstat.fd);
    buffer_free(&state->text);
}

static uint64_t bytes_or_zero(const char *meminfo, const char *key)
{
    uint64_t kibibytes = 0;
    keyed_u64(meminfo, key, &kibibytes);
    return kibibytes * 1024;
}

/* An emulated meminfo, as in some containers, can have values that exceed the total. */
static void keep_within(struct row *row, int column, uint64_t most)
{
    if (row_has(row, column))
        row_set_counter(row, column, MIN(row_counter(row, column), most));
}

static void add_keyed(struct row *row, int column, const char *meminfo, const char *key)
{
    uint64_t kibibytes;
    if (keyed_u64(meminfo, key, &kibibytes))
        row_add(row, column, kibibytes * 1024);
}

static void parse_parts(struct row *row, const char *text)
{
    static const struct {
        int column;
        const char *key;
    } lines[] = {
        {ANONYMOUS, "AnonPages:"},
        {WRITEBACK, "Writeback:"},
        {SLAB_UNRECLAIMABLE, "SUnreclaim:"},
        {PAGE_TABLES, "PageTables:"},
        {PAGE_TABLES, "SecPageTables:"},
        {PAGE_TABLES, "KernelStack:"},
        {LOCKED, "Unevictable:"},
        {TRANSPARENT_HUGE, "AnonHugePages:"},
        {TRANSPARENT_HUGE, "ShmemHugePages:"},
        {TRANSPARENT_HUGE, "FileHugePages:"},
        {HUGE_BYTES, "Hugetlb:"},
        {ZSWAP, "Zswap:"},
        {ZSWAP_STORED, "Zswapped:"},
    };
    array_each(line, lines)
        add_keyed(row, line->column, text, line->key);
    /* From Linux 4.20, KReclaimable adds the pools of drivers to the reclaimable slab. */
    if (!row_set_keyed(row, SLAB_RECLAIMABLE, text, "KReclaimable:", 1024))
        row_set_keyed(row, SLAB_RECLAIMABLE, text, "SReclaimable:", 1024);

    /*
     * Pages that a program gave back with MADV_FREE stay in AnonPages until the kernel takes them.
     * They show only as a surplus on the lists of file pages.
     */
    uint64_t files =
        rise(row_counter(row, SHARED), row_counter(row, PAGE_CACHE) + row_counter(row, BUFFERS));
    uint64_t listed = bytes_or_zero(text, "Active(file):") + bytes_or_zero(text, "Inactive(file):");
    uint64_t given_back = MIN(rise(files, listed), row_counter(row, ANONYMOUS));
    row_set_counter(row, FILE_CACHE, files + given_back);
    if (given_back)
        row_set_counter(row, ANONYMOUS, row_counter(row, ANONYMOUS) - given_back);
}

static void parse_meminfo(struct row *row, const char *text)
{
    if (!row_set_keyed(row, TOTAL, text, "MemTotal:", 1024))
        return;
    uint64_t total = row_counter(row, TOTAL);
    row_set_keyed(row, AVAILABLE, text, "MemAvailable:", 1024);
    keep_within(row, AVAILABLE, total);
    row_set_keyed(row, SHARED, text, "Shmem:", 1024);
    row_set_keyed(row, DIRTY, text, "Dirty:", 1024);
    row_set_keyed(row, BUFFERS, text, "Buffers:", 1024);
    row_set_keyed(row, PAGE_CACHE, text, "Cached:", 1024);
    row_set_keyed(row, COMMITTED, text, "Committed_AS:", 1024);
    row_set_keyed(row, COMMIT_LIMIT, text, "CommitLimit:", 1024);
    row_set_keyed(row, HUGE_PAGES, text, "HugePages_Total:", 1);
    row_set_keyed(row, HUGE_PAGES_FREE, text, "HugePages_Free:", 1);

    parse_parts(row, text);

    if (row_set_keyed(row, FREE, text, "MemFree:", 1024)) {
        keep_within(row, FREE, total);
        uint64_t taken = total - row_counter(row, FREE);
        uint64_t cache =
            MIN(row_counter(row, FILE_CACHE) + row_counter(row, SLAB_RECLAIMABLE), taken);
        row_set_counter(row, CACHE, cache);
        row_set_counter(row, USED, taken - cache);
    }
    if (row_set_keyed(row, SWAP_TOTAL, text, "SwapTotal:", 1024))
        row_set_counter(row, SWAP_USED,
                        rise(bytes_or_zero(text, "SwapFree:"), row_counter(row, SWAP_TOTAL)));
}

/* Before Linux 4.16, meminfo has no line for all pools, so only sysfs shows whether there is one.
 */
static void read_huge_pages(struct state *state, struct sample_context *ctx, struct row *row,
                            bool searches)
{
    static const char path[] = "sys/kernel/mm/hugepages";
    struct table *pools = sample_begin(ctx, &huge_page_pool_spec);
    struct huge_page_totals totals = {0};
    bool may_have_pools = row_has(row, HUGE_BYTES)
                              ? row_number(row, HUGE_BYTES) > 0
                              : searches || state->has_pools || row_number(row, HUGE_PAGES) > 0;
    int result = may_have_pools ? huge_pages_read(ctx->root->fd, path, &totals, pools) : 0;
    state->has_pools = totals.bytes > 0;
    if (result < 0 && (row_number(row, HUGE_BYTES) || row_number(row, HUGE_PAGES))) {
        table_set_unreadable(pools, WHOLE_TABLE, WHOLE_TABLE, path, result);
        table_set_unreadable(sample_latest(ctx, &spec), HUGE_BYTES, HUGE_FREE_BYTES, path, result);
        return;
    }
    row_set_counter(row, HUGE_BYTES, totals.bytes);
    row_set_counter(row, HUGE_FREE_BYTES, totals.free_bytes);
}

/* The used memory that meminfo gives no name. */
static uint64_t unnamed_bytes(const struct row *row)
{
    static const int named[] = {ANONYMOUS, SHARED,  SLAB_UNRECLAIMABLE, PAGE_TABLES, HUGE_BYTES,
                                ZSWAP,     ZFS_KEPT};
    uint64_t rest = row_counter(row, USED);
    array_each(column, named)
        rest = rise(row_counter(row, *column), rest);
    return rest;
}

/* Each line is "NAME TYPE VALUE". */
static bool zfs_statistic(const char *text, const char *key, uint64_t *value)
{
    const char *at = after_key(text, key);
    return at && scan_u64(&at, value) && scan_u64(&at, value);
}

/*
 * The kernel counts ZFS's cache as used, although ZFS gives all but its minimum back on demand.
 * The cache can only be in the kernel's part of the used memory. That bound matters in a container
 * with an emulated meminfo, which still sees the cache of its host.
 */
static bool read_zfs_cache(struct state *state, const struct sysroot *root, struct row *row)
{
    uint64_t size, least;
    if (file_read_all(root->fd, ZFS_STATISTICS, &state->text, FILE_SIZE_LIMIT) < 0 ||
        !zfs_statistic(state->text.bytes, "size ", &size) ||
        !zfs_statistic(state->text.bytes, "c_min ", &least))
        return false;
    size = MIN(size, unnamed_bytes(row) + row_counter(row, SLAB_UNRECLAIMABLE));
    size = MIN(size, row_counter(row, USED));
    uint64_t spare = rise(least, size);
    row_set_counter(row, ZFS_RECLAIMABLE, spare);
    row_set_counter(row, ZFS_KEPT, size - spare);
    row_set_counter(row, USED, row_counter(row, USED) - spare);
    row_add(row, CACHE, spare);
    if (row_has(row, AVAILABLE))
        row_add(row, AVAILABLE, spare);
    keep_within(row, AVAILABLE, row_counter(row, TOTAL));
    return true;
}

static void sample_memory(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    struct table *table = sample_begin(ctx, &spec);
    struct row *row = table_add(table, (struct key){0});

    int result = sysroot_reread(ctx->root, &state->meminfo, &state->text);
    parse_meminfo(row, state->text.bytes);
    if (!row_has(row, TOTAL)) {
        table_set_unreadable(table, TOTAL, SWAP_USED, state->meminfo.path, result);
        table_set_unreadable(table, ANONYMOUS, ZFS_KEPT, state->meminfo.path, result);
    } else if (!row_has(row, AVAILABLE)) {
        table_set_old_kernel(table, AVAILABLE, &ctx->root->kernel, LINUX(3, 14),
                             "the estimate of available memory");
    }

    bool searches = sample_due(ctx, &state->searched_ns, SEARCH_PERIOD);
    if (row_has(row, USED)) {
        read_huge_pages(state, ctx, row, searches);
        state->has_zfs = (searches || state->has_zfs) && read_zfs_cache(state, ctx->root, row);
        if (row_has(row, ANONYMOUS))
            row_set_counter(row, OTHER, unnamed_bytes(row));
    }

    result = sysroot_reread(ctx->root, &state->vmstat, &state->text);
    if (result < 0)
        table_set_unreadable(table, SWAP_IN, OOM_KILLS, state->vmstat.path, result);
    uint64_t page = (uint64_t)ctx->root->page_bytes;
    row_set_counter(row, PAGE, page);
    row_set_keyed(row, SWAP_IN, state->text.bytes, "pswpin ", page);
    row_set_keyed(row, SWAP_OUT, state->text.bytes, "pswpout ", page);
    row_set_keyed(row, MAJOR_FAULTS, state->text.bytes, "pgmajfault ", 1);
    if (!row_set_keyed(row, OOM_KILLS, state->text.bytes, "oom_kill ", 1))
        table_set_old_kernel(table, OOM_KILLS, &ctx->root->kernel, LINUX(4, 13),
                             "counting OOM kills");
}

const struct backend memory_backend = {
    .tables = {&spec, &huge_page_pool_spec},
    .min_period_ns = 200 * MILLISECOND,
    .state_size = sizeof(struct state),
    .open = open_memory,
    .sample = sample_memory,
    .close = close_memory,
};
