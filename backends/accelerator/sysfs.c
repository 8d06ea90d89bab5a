#include "backends/accelerator/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "backends/accelerator/pci.h"
#include "util/clock.h"
#include "util/parse.h"

/* What the link's register reads as once nothing answers there. */
#define ALL_ONES_WIDTH 63

enum place {
    DEVICE,
    HWMON,
    CLASS, /* the card's folder in drm/ or accel/ */
    PLACES
};

/* A file with one value. Of several for a column, the first that has a value is taken. */
struct attribute {
    int column;
    enum place place;
    const char *file;
    double factor; /* to the column's unit; 0 for text */
    bool seldom;
};

struct visit {
    const char *prefix, *bus_id;
    int folders[PLACES];
    bool thorough;
    struct reading reading;
};

struct driver {
    const char *name;
    const struct attribute *attributes; /* ends with an empty one; the generic ones follow */
    void (*read_more)(struct visit *visit);
    bool has_own_switch; /* so that the link to the machine is two bridges up */
    bool times_clients;  /* in fdinfo, so that with no client the card is idle */
    int64_t least_period_ns;
};

static const struct attribute generic[] = {
    {CARD_TEMPERATURE, HWMON, "temp1_input", 1e-3},
    {CARD_POWER, HWMON, "power1_average", 1e-6},
    {CARD_POWER, HWMON, "power1_input", 1e-6},
    {READ_ENERGY, HWMON, "energy1_input", 1},
    {CARD_CLOCK, HWMON, "freq1_input", 1},
    {CARD_POWER_LIMIT, HWMON, "power1_cap", 1e-6, true},
    {CARD_POWER_LIMIT, HWMON, "power1_max", 1e-6, true},
    {CARD_FAN_SPEED, HWMON, "fan1_input", 1, true},
    {CARD_FAN_SHARE, HWMON, "pwm1", 100 / 255.0, true},
    {CARD_DRIVER_VERSION, DEVICE, "driver/module/version", 0, true},
    {0},
};

static const struct attribute amdgpu[] = {
    {CARD_BUSY, DEVICE, "gpu_busy_percent", 1},
    {CARD_MEMORY_USED, DEVICE, "mem_info_vram_used", 1},
    {CARD_TEMPERATURE, HWMON, "temp2_input", 1e-3},
    {CARD_MEMORY_TOTAL, DEVICE, "mem_info_vram_total", 1, true},
    {CARD_MEMORY_CLOCK, HWMON, "freq2_input", 1, true},
    {CARD_NAME, DEVICE, "product_name", 0, true},
    {CARD_FIRMWARE_VERSION, DEVICE, "vbios_version", 0, true},
    {0},
};

static const struct attribute i915[] = {
    {CARD_CLOCK, CLASS, "gt_act_freq_mhz", 1e6},
    {CARD_POWER_LIMIT, HWMON, "power1_max", 1e-6, true},
    {0},
};

/* Channel 1 is the card and 2 the package; `max` is the sustained limit and `cap` the burst. */
static const struct attribute xe[] = {
    {CARD_TEMPERATURE, HWMON, "temp2_input", 1e-3},
    {READ_ENERGY, HWMON, "energy1_input", 1},
    {READ_ENERGY, HWMON, "energy2_input", 1},
    {CARD_CLOCK, DEVICE, "tile0/gt0/freq0/act_freq", 1e6},
    {CARD_POWER_LIMIT, HWMON, "power1_max", 1e-6, true},
    {CARD_POWER_LIMIT, HWMON, "power2_max", 1e-6, true},
    {CARD_POWER_LIMIT, HWMON, "power1_cap", 1e-6, true},
    {CARD_POWER_LIMIT, HWMON, "power2_cap", 1e-6, true},
    {0},
};

static const struct attribute intel_vpu[] = {
    {READ_BUSY_TIME, DEVICE, "npu_busy_time_us", 1},
    {CARD_CLOCK, DEVICE, "npu_current_frequency_mhz", 1e6},
    {0},
};

static const struct attribute habanalabs[] = {
    {CARD_STATE, CLASS, "device/status"},
    {CARD_STATE, CLASS, "status"},
    {CARD_CLOCK, CLASS, "device/clk_cur_freq_mhz", 1e6},
    {CARD_NAME, CLASS, "device/device_type", 0, true},
    {CARD_NAME, CLASS, "device_type", 0, true},
    {CARD_POWER_LIMIT, CLASS, "device/max_power", 1e-3, true},
    {CARD_POWER_LIMIT, CLASS, "max_power", 1e-3, true},
    {CARD_FIRMWARE_VERSION, CLASS, "device/cpucp_ver", 0, true},
    {0},
};

static enum outcome read_text(int folder, const char *file, char *out, size_t size)
{
    ssize_t length = folder < 0 ? -ENOENT : file_read_small(folder, file, out, size);
    if (length == -ENOENT || length == -EOPNOTSUPP || length == -ENODATA || length == 0)
        return NOT_OFFERED;
    return length > 0 ? ANSWERED : length == -EACCES || length == -EPERM ? DENIED : FAILED;
}

static void read_attribute(struct visit *visit, const struct attribute *attribute)
{
    char text[VALUE_TEXT_SIZE];
    int64_t number;
    struct reading *reading = &visit->reading;
    int column = attribute->column;
    if (reading_has(reading, column) || (attribute->seldom && !visit->thorough))
        return;
    enum outcome outcome =
        read_text(visit->folders[attribute->place], attribute->file, text, sizeof text);
    if ((outcome == NOT_OFFERED && reading->outcomes[column] != UNASKED) ||
        !reading_got(reading, column, outcome))
        return;
    if (attribute->factor == 0)
        reading_put_text(reading, column, text, sizeof text);
    else if (parse_integer(text, INT64_MIN, INT64_MAX, &number) &&
             (number != UINT32_MAX || column >= CARD_COLUMNS))
        reading_put(reading, column, (double)number * attribute->factor);
    else
        reading_got(reading, column, NONSENSE);
}

static void read_amdgpu(struct visit *visit)
{
    char text[128];
    uint64_t count;
    struct reading *reading = &visit->reading;
    /* Anyone may read this file, but while it resets the card the driver says EPERM. */
    if (reading->outcomes[CARD_BUSY] == DENIED &&
        file_read_line(visit->folders[DEVICE], "power/runtime_status", text, sizeof text) &&
        !starts_with(text, "suspend"))
        reading_got(reading, CARD_BUSY, FAILED_RESETTING);
    if (!visit->thorough || !reading_got_range(reading, CARD_ECC_CORRECTED, CARD_ECC_UNCORRECTED,
                                               read_text(visit->folders[DEVICE],
                                                         "ras/umc_err_count", text, sizeof text)))
        return;
    reading_put(reading, CARD_ECC_CORRECTED, keyed_u64(text, "ce:", &count) ? (double)count : -1);
    reading_put(reading, CARD_ECC_UNCORRECTED, keyed_u64(text, "ue:", &count) ? (double)count : -1);
}

/* Both drivers have a file for any restraint, and one for each kind. */
static void read_intel_throttle(struct visit *visit, int folder, const char *status,
                                const char *prefix)
{
    static const char *const kinds[] = {"pl1",     "pl2",  "pl4",           "vr_tdc",
                                        "thermal", "ratl", "vr_thermalert", "prochot"};
    static const struct throttle_reason reasons[] = {
        {0x3, "power"}, {0xf0, "thermal"}, {0xc, "current"}};
    char path[96];
    int64_t any = 0, set;
    uint64_t bits = 0;
    bool known = file_read_number(folder, status, &any);
    if (!reading_got(&visit->reading, CARD_THROTTLE, known ? ANSWERED : NOT_OFFERED))
        return;
    for (size_t i = 0; any && i < COUNT_OF(kinds); i++)
        if (file_read_number(folder, FORMAT(path, "%s%s", prefix, kinds[i]), &set) && set)
            bits |= BIT(i);
    reading_put_throttle(&visit->reading, any && !bits ? BIT(COUNT_OF(kinds)) : bits, reasons,
                         COUNT_OF(reasons));
}

static void read_i915(struct visit *visit)
{
    read_intel_throttle(visit, visit->folders[CLASS], "gt/gt0/throttle_reason_status",
                        "gt/gt0/throttle_reason_");
    reading_got_range(&visit->reading, CARD_MEMORY_USED, CARD_MEMORY_TOTAL, NEEDS_NODE);
}

static void read_xe(struct visit *visit)
{
    read_intel_throttle(visit, visit->folders[DEVICE], "tile0/gt0/freq0/throttle/status",
                        "tile0/gt0/freq0/throttle/reason_");
    reading_got_range(&visit->reading, CARD_MEMORY_USED, CARD_MEMORY_TOTAL, NEEDS_NODE);
}

static void read_habanalabs(struct visit *visit)
{
    /* A reset after each job is routine for these cards, and no news. */
    static const struct {
        const char *status;
        enum condition condition;
    } conditions[] = {{"In reset", RESETTING},
                      {"Needs reset", FAULTY},
                      {"Disabled", UNAVAILABLE},
                      {"In device creation", STARTING},
                      {"In reset after device release", STARTING}};
    struct reading *reading = &visit->reading;
    array_each(entry, conditions)
        if (reading_has(reading, CARD_STATE) &&
            equals(reading->values[CARD_STATE].text, entry->status))
            status_set(&reading->status, entry->condition, "the driver says: %s", entry->status);
    reading_got_range(reading, CARD_MEMORY_USED, CARD_MEMORY_TOTAL, NEEDS_NODE);
    reading_got(reading, CARD_BUSY, NEEDS_NODE);
}

/* Without NVML this is what names the card and tells which node is its own. */
static void read_nvidia(struct visit *visit)
{
    char path[PATH_MAX], text[1024];
    uint64_t minor;
    if (!visit->thorough ||
        file_read_small(
            AT_FDCWD,
            FORMAT(path, "%s/proc/driver/nvidia/gpus/%s/information", visit->prefix, visit->bus_id),
            text, sizeof text) <= 0)
        return;
    const char *model = after_key(text, "Model:");
    if (model && !strstr(model, "Unknown\n"))
        reading_put_text(&visit->reading, CARD_NAME, model, strcspn(model, "\n"));
    if (keyed_u64(text, "Device Minor:", &minor))
        reading_put_text(&visit->reading, READ_NODE, FORMAT(path, "nvidia%u", (unsigned)minor),
                         sizeof path);
}

static const struct driver drivers[] = {
    {"amdgpu", amdgpu, read_amdgpu, .has_own_switch = true},
    {"i915", i915, read_i915, .has_own_switch = true, .times_clients = true},
    {"xe", xe, read_xe, .has_own_switch = true, .times_clients = true},
    {"intel_vpu", intel_vpu, .least_period_ns = SECOND},
    {"habanalabs", habanalabs, read_habanalabs},
    {"nvidia", NULL, read_nvidia},
};

static const struct driver *driver_named(const char *name)
{
    static const struct driver any = {""};
    array_each(driver, drivers)
        if (equals(driver->name, name))
            return driver;
    return &any;
}

int64_t sysfs_least_period(const char *driver)
{
    return driver_named(driver)->least_period_ns;
}

bool sysfs_times_clients(const char *driver)
{
    return driver_named(driver)->times_clients;
}

/* The card's own switch is two bridges of its vendor, the upper of which is not a root port. */
static bool is_behind_own_switch(int device)
{
    char own[16], lower[16], upper[16];
    return file_read_line(device, "vendor", own, sizeof own) &&
           file_read_line(device, "../vendor", lower, sizeof lower) &&
           file_read_line(device, "../../vendor", upper, sizeof upper) && equals(own, lower) &&
           equals(own, upper) && file_exists(device, "../../../vendor");
}

/* Returns the lanes, or 0. */
static int64_t read_link(struct visit *visit, int column, const char *start)
{
    char path[64], line[32];
    const char *at = line;
    double speed = 0;
    int64_t lanes = 0;
    int device = visit->folders[DEVICE];
    if (!reading_got_range(
            &visit->reading, column, column + 1,
            read_text(device, FORMAT(path, "%s_link_speed", start), line, sizeof line)))
        return 0;
    scan_decimal(&at, &speed);
    file_read_number(device, FORMAT(path, "%s_link_width", start), &lanes);
    reading_put_link(&visit->reading, column, speed, (double)lanes);
    return lanes;
}

static void read_links(struct visit *visit, const struct driver *driver)
{
    struct reading *reading = &visit->reading;
    bool above = driver->has_own_switch && is_behind_own_switch(visit->folders[DEVICE]);
    int64_t lanes = read_link(visit, CARD_PCIE_GENERATION, above ? "../../current" : "current");
    int64_t most = read_link(visit, CARD_PCIE_MAX_GENERATION, above ? "../../max" : "max");
    if (lanes == ALL_ONES_WIDTH)
        reading_got(reading, CARD_PCIE_WIDTH, FAILED_LOST);
    /* Behind its switch an Arc card claims one slow lane, whatever the slot gives. */
    if (driver->has_own_switch && !above && lanes == 1 && most <= 1)
        reading_got_range(reading, CARD_PCIE_GENERATION, CARD_PCIE_MAX_WIDTH, NONSENSE);
}

static int open_numbered(int device, const char *folder, const char *prefix)
{
    char path[64];
    int_vector numbers = {0};
    directory_numbers(device, folder, prefix, &numbers);
    int fd = numbers.count
                 ? directory_open(device, FORMAT(path, "%s/%s%d", folder, prefix, numbers.items[0]))
                 : -1;
    vector_free(&numbers);
    return fd;
}

static void read_driver(struct visit *visit, const struct driver *driver)
{
    static const char *const classes[][2] = {
        {"drm", "card"}, {"accel", "accel"}, {"habanalabs", "hl"}};
    int *folders = visit->folders;
    folders[HWMON] = open_numbered(folders[DEVICE], "hwmon", "hwmon");
    array_each(class, classes)
        if (driver->attributes && folders[CLASS] < 0)
            folders[CLASS] = open_numbered(folders[DEVICE], (*class)[0], (*class)[1]);
    for (const struct attribute *each = driver->attributes; each && each->file; each++)
        read_attribute(visit, each);
    for (const struct attribute *each = generic; each->file; each++)
        read_attribute(visit, each);
    if (driver->read_more)
        driver->read_more(visit);
}

char *sysfs_subject(const struct sysroot *root, const char *bus_id, const char *driver,
                    bool thorough)
{
    return xformat("%c %s %s\n%s", thorough ? '+' : '-', bus_id, driver, root->prefix);
}

int sysfs_read(const char *subject, struct buffer *answer)
{
    char bus_id[BUS_ID_SIZE] = "", name[64] = "", path[PATH_MAX];
    const char *at = subject + 1;
    scan_word(&at, bus_id, sizeof bus_id);
    scan_word(&at, name, sizeof name);
    struct visit visit = {strchr(at, '\n') + 1, bus_id, {-1, -1, -1}, *subject == '+'};
    visit.folders[DEVICE] =
        directory_open(AT_FDCWD, FORMAT(path, "%s/" PCI_DEVICES "/%s", visit.prefix, bus_id));
    if (visit.folders[DEVICE] < 0)
        return visit.folders[DEVICE];

    if (*name)
        read_driver(&visit, driver_named(name));
    visit.reading.time_ns = monotonic_ns();
    if (visit.thorough)
        read_links(&visit, driver_named(name));
    array_each(folder, visit.folders)
        file_close(folder);
    buffer_add(answer, &visit.reading, sizeof visit.reading);
    return 0;
}
