#include "backends/system/huge_pages.h"

#include "util/parse.h"

enum {
    PAGE,
    PAGES,
    TOTAL,
    USED,
    USED_SHARE,
    FREE,
    RESERVED,
    NAME
};

#define SOURCE "/sys/kernel/mm/hugepages"

// clang-format off
static const struct column columns[] = {
    [PAGE] = {"page_bytes", "PAGE", KIND_GAUGE, UNIT_BYTES,
        "The size of one page", SOURCE, .priority = 10, .highlight = HIGHLIGHT_NEVER},
    [PAGES] = {"pages", "PAGES", KIND_GAUGE, UNIT_COUNT,
        "The number of pages in the pool", SOURCE, .priority = 5},
    [TOTAL] = {"total_bytes", "SIZE", KIND_GAUGE, UNIT_BYTES,
        "The size of the pool. Ordinary allocations cannot use it, even while it is free", SOURCE,
        .priority = 9},
    [USED] = {"used_bytes", "USED", KIND_GAUGE, UNIT_BYTES,
        "Pages that programs have touched", SOURCE, .priority = 6},
    [USED_SHARE] = {"used_percent", "USED%", KIND_SHARE, UNIT_PERCENT,
        "The used pages as a share of the pool", SOURCE, .scale = 100, .of = USED, .per = TOTAL,
        .priority = 8},
    [FREE] = {"free_bytes", "FREE", KIND_GAUGE, UNIT_BYTES,
        "Pages that no program has touched", SOURCE, .priority = 7},
    [RESERVED] = {"reserved_bytes", "RESERVED", KIND_GAUGE, UNIT_BYTES,
        "Free pages that the kernel has promised to a mapping", SOURCE, .priority = 4},
    [NAME] = {"name", "POOL", KIND_TEXT, UNIT_ID,
        "The pool's folder, such as hugepages-2048kB", SOURCE, .flags = COLUMN_SEARCHED,
        .priority = 1, .metric.name = "pool", .holds = HOLDS_NAME},
};
// clang-format on

const struct table_spec huge_page_pool_spec = {
    .name = "huge_page_pools",
    .help = "Each size of huge page for which the kernel has set pages aside.",
    COLUMNS(columns),
    .metrics = {.prefix = "huge_page_pool", .labels = {"name"}},
};

struct visit {
    int directory;
    struct huge_page_totals *totals;
    struct table *table;
};

static uint64_t read_count(const struct visit *visit, const char *pool, const char *file)
{
    char path[320];
    int64_t count = 0;
    file_read_integer(visit->directory, FORMAT(path, "%s/%s", pool, file), &count);
    return (uint64_t)MAX(count, 0);
}

static void read_pool(void *context, const char *name, unsigned char type)
{
    const struct visit *visit = context;
    const char *at = name;
    uint64_t kibibytes;
    if (!scan_literal(&at, "hugepages-") || !scan_u64(&at, &kibibytes))
        return;
    uint64_t pages = read_count(visit, name, "nr_hugepages"), size = kibibytes * 1024;
    if (!pages)
        return;
    uint64_t unused = read_count(visit, name, "free_hugepages");
    unused = MIN(unused, pages); /* the pool can shrink between the two reads */
    visit->totals->bytes += pages * size;
    visit->totals->free_bytes += unused * size;
    if (!visit->table)
        return;
    struct row *row = table_add(visit->table, (struct key){kibibytes});
    row_set_string(row, NAME, name);
    row_set_counter(row, PAGE, size);
    row_set_counter(row, PAGES, pages);
    row_set_counter(row, TOTAL, pages * size);
    row_set_counter(row, USED, (pages - unused) * size);
    row_set_counter(row, FREE, unused * size);
    row_set_counter(row, RESERVED, read_count(visit, name, "resv_hugepages") * size);
}

int huge_pages_read(int directory, const char *path, struct huge_page_totals *totals,
                    struct table *table)
{
    struct visit visit = {directory_open(directory, path), totals, table};
    *totals = (struct huge_page_totals){0};
    int result = visit.directory < 0 ? visit.directory
                                     : directory_visit(visit.directory, ".", read_pool, &visit);
    file_close(&visit.directory);
    return result;
}
