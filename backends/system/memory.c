/* Memory and swap, added to the `system` table. */
#include "backends/backend.h"
#include "util/parse.h"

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
};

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
        "File cache, buffers and reclaimable slab, which the kernel can free when needed",
        "/proc/meminfo", .priority = 7},
    [FREE] = {"memory_free_bytes", "FREE", KIND_GAUGE, UNIT_BYTES,
        "Memory that is not used at all, not even as cache", "/proc/meminfo"},
    [AVAILABLE] = {"memory_available_bytes", "AVAIL", KIND_GAUGE, UNIT_BYTES,
        "The kernel's estimate of the memory that programs can still get without swapping",
        "/proc/meminfo", .priority = 8},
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
        "Huge pages in the pool", "/proc/meminfo"},
    [HUGE_PAGES_FREE] = {"huge_pages_free", "HUGE-FREE", KIND_GAUGE, UNIT_COUNT,
        "Huge pages in the pool that are not in use", "/proc/meminfo"},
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

    if (row_set_keyed(row, FREE, text, "MemFree:", 1024)) {
        keep_within(row, FREE, total);
        uint64_t taken = total - row_counter(row, FREE);
        uint64_t cache = row_counter(row, PAGE_CACHE) + row_counter(row, BUFFERS) +
                         bytes_or_zero(text, "SReclaimable:");
        cache = MIN(rise(row_counter(row, SHARED), cache), taken);
        row_set_counter(row, CACHE, cache);
        row_set_counter(row, USED, taken - cache);
    }
    if (row_set_keyed(row, SWAP_TOTAL, text, "SwapTotal:", 1024))
        row_set_counter(row, SWAP_USED,
                        rise(bytes_or_zero(text, "SwapFree:"), row_counter(row, SWAP_TOTAL)));
}

static void sample_memory(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    struct table *table = sample_begin(ctx, &spec);
    struct row *row = table_add(table, (struct key){0});

    int result = sysroot_reread(ctx->root, &state->meminfo, &state->text);
    parse_meminfo(row, state->text.bytes);
    if (!row_has(row, TOTAL))
        table_set_unreadable(table, TOTAL, SWAP_USED, state->meminfo.path, result);
    else if (!row_has(row, AVAILABLE))
        table_set_old_kernel(table, AVAILABLE, &ctx->root->kernel, LINUX(3, 14),
                             "the estimate of available memory");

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
    .tables = {&spec},
    .min_period_ns = 200 * MILLISECOND,
    .state_size = sizeof(struct state),
    .open = open_memory,
    .sample = sample_memory,
    .close = close_memory,
};
