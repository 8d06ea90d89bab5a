#include "backends/disk/stacks.h"

#include "model/key_map.h"
#include "util/parse.h"

#define MAX_LAYERS 16

struct device {
    struct row *row;
    struct device *joined; /* leads to the device that stands for the whole stack */
    int layer;
    bool is_physical;
};

struct dependency {
    struct device *upper, *lower;
};

struct search {
    struct key_map by_name;
    VECTOR(struct dependency) dependencies;
    struct device *upper;
};

const char *disk_sysfs_name(char out[SYSFS_NAME_SIZE], const char *name)
{
    format_into(out, SYSFS_NAME_SIZE, "%s", name);
    for (char *slash; (slash = strchr(out, '/'));)
        *slash = '!';
    return out;
}

static struct device *device_named(const struct search *search, const char *name, size_t length)
{
    return key_map_get(&search->by_name, (struct key){hash_bytes(name, length)});
}

/* A partition stands for its disk, whose name is the start of its own. */
static void add_slave(void *context, const char *name, unsigned char type)
{
    struct search *search = context;
    struct device *lower = NULL;
    for (size_t length = strlen(name); length && !lower; length--)
        lower = device_named(search, name, length);
    if (lower && lower != search->upper)
        vector_push(&search->dependencies, (struct dependency){search->upper, lower});
}

/* nvme0c1n2 is a path to nvme0n2. Only the names say so. */
static void add_nvme_path(struct search *search, struct device *path, const char *name)
{
    char whole[SYSFS_NAME_SIZE];
    uint64_t subsystem, controller;
    if (!scan_literal(&name, "nvme") || !scan_u64(&name, &subsystem) || !scan_literal(&name, "c") ||
        !scan_u64(&name, &controller))
        return;
    FORMAT(whole, "nvme%u%s", (unsigned)subsystem, name);
    struct device *upper = device_named(search, whole, strlen(whole));
    if (upper)
        vector_push(&search->dependencies, (struct dependency){upper, path});
}

static struct device *stack_of(struct device *device)
{
    while (device->joined) {
        if (device->joined->joined)
            device->joined = device->joined->joined;
        device = device->joined;
    }
    return device;
}

static void join_and_number(const struct search *search)
{
    vector_each(each, &search->dependencies) {
        struct device *upper = stack_of(each->upper), *lower = stack_of(each->lower);
        lower->is_physical |= upper->is_physical;
        if (upper != lower)
            upper->joined = lower;
    }
    for (int round = 0; round < MAX_LAYERS; round++)
        vector_each(each, &search->dependencies)
            each->upper->layer = MAX(each->upper->layer, each->lower->layer + 1);
}

static bool is_in_a_stack(const struct row *disk)
{
    const char *name = row_string(disk, DISK_NAME);
    return !equals(row_string(disk, DISK_TYPE), "partition") && !starts_with(name, "ram") &&
           !starts_with(name, "zram");
}

void find_stacks(const struct sysroot *root, struct row *const *disks, size_t count)
{
    VECTOR(struct device) devices = {0};
    struct search search = {0};
    char name[SYSFS_NAME_SIZE], path[128];
    vector_reserve(&devices, count);
    for (size_t i = 0; i < count; i++) {
        struct key key = {hash_string(disk_sysfs_name(name, row_string(disks[i], DISK_NAME)))};
        const char *type = row_string(disks[i], DISK_TYPE);
        struct device device = {disks[i],
                                .is_physical = equals(type, "disk") || equals(type, "multipath")};
        if (is_in_a_stack(disks[i]) && !key_map_get(&search.by_name, key))
            key_map_put(&search.by_name, key, vector_push(&devices, device));
    }
    vector_each(device, &devices) {
        search.upper = device;
        disk_sysfs_name(name, row_string(device->row, DISK_NAME));
        if (device->is_physical)
            add_nvme_path(&search, device, name);
        else
            directory_visit(root->fd, FORMAT(path, "sys/block/%s/slaves", name), add_slave,
                            &search);
    }
    join_and_number(&search);
    vector_each(device, &devices) {
        const struct device *stack = stack_of(device);
        row_set_counter(device->row, DISK_STACK, stack->row->key.generation);
        row_set(device->row, DISK_LAYER, device->layer);
        row_set(device->row, DISK_STACK_IS_PHYSICAL, stack->is_physical);
    }
    key_map_free(&search.by_name);
    vector_free(&search.dependencies);
    vector_free(&devices);
}
