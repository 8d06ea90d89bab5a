/*
 * Which layer of a stack the kernel charges to a cgroup depends on the driver. A logical volume and
 * its disk both count. Under multipath only the combined device counts, and the writes below a
 * RAID 5 belong to a kernel thread. So each stack gives the sum of its busiest layer.
 */
#include "backends/cgroup/disk_sums.h"

#include "backends/disk/columns.h"
#include "util/parse.h"

#define MAX_AMOUNT (UINT64_C(1) << 62)

struct layer_sum {
    uint64_t stack;
    int64_t layer;
    bool is_physical;
    uint64_t amount;
};

static int compare_layers(const void *left, const void *right)
{
    const struct layer_sum *a = left, *b = right;
    return a->stack != b->stack ? COMPARE(a->stack, b->stack) : COMPARE(a->layer, b->layer);
}

/* Some kernels print no newline after an unused device. So the line's last device has the figures.
 */
static bool parse_line(const char *line, const char *key, uint64_t *device, uint64_t *amount)
{
    const char *figure = memmem(line, strcspn(line, "\n"), key, strlen(key));
    if (!figure)
        return false;
    bool has_device = false;
    for (uint64_t major, minor;;) {
        if (scan_literal(&line, "(unknown)")) { /* a hidden path of NVMe */
            has_device = false;
        } else if (scan_u64(&line, &major) && scan_literal(&line, ":") && scan_u64(&line, &minor)) {
            *device = major << 32 | minor;
            has_device = true;
        } else {
            break;
        }
    }
    figure += strlen(key);
    return has_device && scan_u64(&figure, amount) && *amount < MAX_AMOUNT;
}

static uint64_t add(uint64_t sum, uint64_t amount)
{
    return MIN(sum + amount, MAX_AMOUNT);
}

/* `sums` is sorted. A stack that is not physical may keep its data in a file on one that is. */
static uint64_t sum_busiest_layers(const struct layer_sum *sums, size_t count)
{
    uint64_t physical = 0, others = 0, layer = 0, stack = 0;
    for (const struct layer_sum *sum = sums; sum < sums + count; sum++) {
        layer = add(sum > sums && compare_layers(sum - 1, sum) == 0 ? layer : 0, sum->amount);
        stack = MAX(stack, layer);
        if (sum + 1 < sums + count && sum[1].stack == sum->stack)
            continue;
        if (sum->is_physical)
            physical = add(physical, stack);
        else
            others = MAX(others, stack);
        stack = 0;
    }
    return MAX(physical, others);
}

int64_t sum_over_disks(const struct table *disks, const char *text, const char *key,
                       int64_t otherwise)
{
    VECTOR(struct layer_sum) sums = {0};
    for (const char *line = text; line; line = next_line(line)) {
        uint64_t device = 0, amount;
        if (!parse_line(line, key, &device, &amount))
            continue;
        const struct row *disk = table_find_id(disks, device);
        if (!disk)
            vector_push(&sums, (struct layer_sum){device, 0, true, amount});
        else if (row_has(disk, DISK_STACK))
            vector_push(&sums, (struct layer_sum){
                                   row_counter(disk, DISK_STACK), row_number(disk, DISK_LAYER),
                                   row_number(disk, DISK_STACK_IS_PHYSICAL), amount});
    }
    vector_sort(&sums, compare_layers);
    int64_t total = sums.count ? (int64_t)sum_busiest_layers(sums.items, sums.count) : otherwise;
    vector_free(&sums);
    return total;
}
