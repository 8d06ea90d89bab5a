#include "backends/accelerator/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "backends/accelerator/pci.h"
#include "util/clock.h"
#include "util/parse.h"

/* What the link's register reads as once nothing answers there. */
#define ALL_ONES_WIDTH 63

enum sysfs_folder {
    IN_DEVICE,
    IN_HWMON,
    IN_CLASS, /* the card's folder in drm/ or accel/ */
    SYSFS_FOLDERS
};

/* A file with one value. Of several for a column, the first that has a value is taken. */
struct sysfs_attribute {
    int column;
    enum sysfs_folder folder;
    const char *file;
    double factor; /* to the column's unit; 0 for text */
    bool is_static;
};

struct sysfs_reader {
    const char *prefix, *bus_id;
    int folders[SYSFS_FOLDERS];
    bool include_static;
    struct card_reading reading;
};

struct sysfs_driver {
    const char *name;
    const struct sysfs_attribute *attributes; /* ends with an empty one; the generic ones follow */
    void (*read_more)(struct sysfs_reader *reader);
    bool has_own_switch;    /* so that the link to the machine is two bridges up */
    bool accounts_all_work; /* in fdinfo, so that with no client the card is idle */
    int64_t min_period_ns;
};

static const struct sysfs_attribute generic[] = {
    {CARD_TEMPERATURE, IN_HWMON, "temp1_input", 1e-3},
    {CARD_POWER, IN_HWMON, "power1_average", 1e-6},
    {CARD_POWER, IN_HWMON, "power1_input", 1e-6},
    {VALUE_ENERGY, IN_HWMON, "energy1_input", 1},
    {CARD_CLOCK, IN_HWMON, "freq1_input", 1},
    {CARD_POWER_LIMIT, IN_HWMON, "power1_cap", 1e-6, true},
    {CARD_POWER_LIMIT, IN_HWMON, "power1_max", 1e-6, true},
    {CARD_FAN_SPEED, IN_HWMON, "fan1_input", 1, true},
    {CARD_FAN_SHARE, IN_HWMON, "pwm1", 100 / 255.0, true},
    {CARD_DRIVER_VERSION, IN_DEVICE, "driver/module/version", 0, true},
    {0},
};

static const struct sysfs_attribute amdgpu[] = {
    {CARD_BUSY, IN_DEVICE, "gpu_busy_percent", 1},
    {CARD_MEMORY_USED, IN_DEVICE, "mem_info_vram_used", 1},
    {CARD_TEMPERATURE, IN_HWMON, "temp2_input", 1e-3},
    {CARD_MEMORY_TOTAL, IN_DEVICE, "mem_info_vram_total", 1, true},
    {CARD_MEMORY_CLOCK, IN_HWMON, "freq2_input", 1, true},
    {CARD_NAME, IN_DEVICE, "product_name", 0, true},
    {CARD_FIRMWARE_VERSION, IN_DEVICE, "vbios_version", 0, true},
    {0},
};

static const struct sysfs_attribute i915[] = {
    {CARD_CLOCK, IN_CLASS, "gt_act_freq_mhz", 1e6},
    {CARD_POWER_LIMIT, IN_HWMON, "power1_max", 1e-6, true},
    {0},
};

/* Channel 1 is the card and 2 the package; `max` is the sustained limit and `cap` the burst. */
static const struct sysfs_attribute xe[] = {
    {CARD_TEMPERATURE, IN_HWMON, "temp2_input", 1e-3},
    {VALUE_ENERGY, IN_HWMON, "energy1_input", 1},
    {VALUE_ENERGY, IN_HWMON, "energy2_input", 1},
    {CARD_CLOCK, IN_DEVICE, "tile0/gt0/freq0/act_freq", 1e6},
    {CARD_POWER_LIMIT, IN_HWMON, "power1_max", 1e-6, true},
    {CARD_POWER_LIMIT, IN_HWMON, "power2_max", 1e-6, true},
    {CARD_POWER_LIMIT, IN_HWMON, "power1_cap", 1e-6, true},
    {CARD_POWER_LIMIT, IN_HWMON, "power2_cap", 1e-6, true},
    {0},
};

static const struct sysfs_attribute intel_vpu[] = {
    {VALUE_BUSY_TIME, IN_DEVICE, "npu_busy_time_us", 1},
    {CARD_CLOCK, IN_DEVICE, "npu_current_frequency_mhz", 1e6},
    {0},
};

static const struct sysfs_attribute habanalabs[] = {
    {CARD_STATE, IN_CLASS, "device/status"},
    {CARD_STATE, IN_CLASS, "status"},
    {CARD_CLOCK, IN_CLASS, "device/clk_cur_freq_mhz", 1e6},
    {CARD_NAME, IN_CLASS, "device/device_type", 0, true},
    {CARD_NAME, IN_CLASS, "device_type", 0, true},
    {CARD_POWER_LIMIT, IN_CLASS, "device/max_power", 1e-3, true},
    {CARD_POWER_LIMIT, IN_CLASS, "max_power", 1e-3, true},
    {CARD_FIRMWARE_VERSION, IN_CLASS, "device/cpucp_ver", 0, true},
    {0},
};

static enum outcome read_text(int folder, const char *file, char *out, size_t size)
{
    ssize_t length = folder < 0 ? -ENOENT : file_read_small(folder, file, out, size);
    if (length == -ENOENT || length == -EOPNOTSUPP || length == -ENODATA || length == 0)
        return READ_UNSUPPORTED;
    return length > 0 ? READ_OK : length == -EACCES || length == -EPERM ? READ_DENIED : READ_FAILED;
}

static void read_attribute(struct sysfs_reader *reader, const struct sysfs_attribute *attribute)
{
    char text[VALUE_TEXT_SIZE];
    int64_t number;
    struct card_reading *reading = &reader->reading;
    int column = attribute->column;
    if (reading_has(reading, column) || (attribute->is_static && !reader->include_static))
        return;
    enum outcome outcome =
        read_text(reader->folders[attribute->folder], attribute->file, text, sizeof text);
    if ((outcome == READ_UNSUPPORTED && reading->outcomes[column] != NOT_READ) ||
        !reading_check(reading, column, outcome))
        return;
    if (attribute->factor == 0)
        reading_put_text(reading, column, text, sizeof text);
    else if (parse_integer(text, INT64_MIN, INT64_MAX, &number) &&
             (number != UINT32_MAX || column >= CARD_COLUMNS))
        reading_put(reading, column, (double)number * attribute->factor);
    else
        reading_check(reading, column, READ_INVALID);
}

static void read_amdgpu(struct sysfs_reader *reader)
{
    char text[128];
    uint64_t count;
    struct card_reading *reading = &reader->reading;
    /* Anyone may read this file, but while it resets the card the driver says EPERM. */
    if (reading->outcomes[CARD_BUSY] == READ_DENIED &&
        file_read_line(reader->folders[IN_DEVICE], "power/runtime_status", text, sizeof text) &&
        !starts_with(text, "suspend"))
        reading_check(reading, CARD_BUSY, READ_RESETTING);
    if (!reader->include_static ||
        !reading_check_range(
            reading, CARD_ECC_CORRECTED, CARD_ECC_UNCORRECTED,
            read_text(reader->folders[IN_DEVICE], "ras/umc_err_count", text, sizeof text)))
        return;
    reading_put(reading, CARD_ECC_CORRECTED, keyed_u64(text, "ce:", &count) ? (double)count : -1);
    reading_put(reading, CARD_ECC_UNCORRECTED, keyed_u64(text, "ue:", &count) ? (double)count : -1);
}

/* Both drivers have a file for any restraint, and one for each kind. */
static void read_intel_throttle(struct sysfs_reader *reader, int folder, const char *status,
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
    if (!reading_check(&reader->reading, CARD_THROTTLE, known ? READ_OK : READ_UNSUPPORTED))
        return;
    for (size_t i = 0; any && i < COUNT_OF(kinds); i++)
        if (file_read_number(folder, FORMAT(path, "%s%s", prefix, kinds[i]), &set) && set)
            bits |= BIT(i);
    reading_put_throttle(&reader->reading, any && !bits ? BIT(COUNT_OF(kinds)) : bits, reasons,
                         COUNT_OF(reasons));
}

static void read_i915(struct sysfs_reader *reader)
{
    read_intel_throttle(reader, reader->folders[IN_CLASS], "gt/gt0/throttle_reason_status",
                        "gt/gt0/throttle_reason_");
    reading_check_range(&reader->reading, CARD_MEMORY_USED, CARD_MEMORY_TOTAL, READ_NEEDS_IOCTL);
}

static void read_xe(struct sysfs_reader *reader)
{
    read_intel_throttle(reader, reader->folders[IN_DEVICE], "tile0/gt0/freq0/throttle/status",
                        "tile0/gt0/freq0/throttle/reason_");
    reading_check_range(&reader->reading, CARD_MEMORY_USED, CARD_MEMORY_TOTAL, READ_NEEDS_IOCTL);
}

static void read_habanalabs(struct sysfs_reader *reader)
{
    /* A reset after each job is routine for these cards, and no news. */
    static const struct {
        const char *status;
        enum card_state state;
    } states[] = {{"In reset", STATE_RESETTING},
                  {"Needs reset", STATE_FAULT},
                  {"Disabled", STATE_UNAVAILABLE},
                  {"In device creation", STATE_STARTING},
                  {"In reset after device release", STATE_STARTING}};
    struct card_reading *reading = &reader->reading;
    array_each(entry, states)
        if (reading_has(reading, CARD_STATE) &&
            equals(reading->values[CARD_STATE].text, entry->status))
            status_set(&reading->status, entry->state, "the driver says: %s", entry->status);
    reading_check_range(reading, CARD_MEMORY_USED, CARD_MEMORY_TOTAL, READ_NEEDS_IOCTL);
    reading_check(reading, CARD_BUSY, READ_NEEDS_IOCTL);
}

/* Without NVML this is what names the card and tells which node is its own. */
static void read_nvidia(struct sysfs_reader *reader)
{
    char path[PATH_MAX], text[1024];
    uint64_t minor;
    if (!reader->include_static ||
        file_read_small(AT_FDCWD,
                        FORMAT(path, "%s/proc/driver/nvidia/gpus/%s/information", reader->prefix,
                               reader->bus_id),
                        text, sizeof text) <= 0)
        return;
    const char *model = after_key(text, "Model:");
    if (model && !strstr(model, "Unknown\n"))
        reading_put_text(&reader->reading, CARD_NAME, model, strcspn(model, "\n"));
    if (keyed_u64(text, "Device Minor:", &minor))
        reading_put_text(&reader->reading, VALUE_NODE, FORMAT(path, "nvidia%u", (unsigned)minor),
                         sizeof path);
}

static const struct sysfs_driver drivers[] = {
    {"amdgpu", amdgpu, read_amdgpu, .has_own_switch = true},
    {"i915", i915, read_i915, .has_own_switch = true, .accounts_all_work = true},
    {"xe", xe, read_xe, .has_own_switch = true, .accounts_all_work = true},
    {"intel_vpu", intel_vpu, .min_period_ns = SECOND},
    {"habanalabs", habanalabs, read_habanalabs},
    {"nvidia", NULL, read_nvidia},
};

static const struct sysfs_driver *driver_named(const char *name)
{
    static const struct sysfs_driver any = {""};
    array_each(driver, drivers)
        if (equals(driver->name, name))
            return driver;
    return &any;
}

int64_t sysfs_min_period(const char *driver)
{
    return driver_named(driver)->min_period_ns;
}

bool sysfs_accounts_all_work(const char *driver)
{
    return driver_named(driver)->accounts_all_work;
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
static int64_t read_link(struct sysfs_reader *reader, int column, const char *start)
{
    char path[64], line[32];
    const char *at = line;
    double speed = 0;
    int64_t lanes = 0;
    int device = reader->folders[IN_DEVICE];
    if (!reading_check_range(
            &reader->reading, column, column + 1,
            read_text(device, FORMAT(path, "%s_link_speed", start), line, sizeof line)))
        return 0;
    scan_decimal(&at, &speed);
    file_read_number(device, FORMAT(path, "%s_link_width", start), &lanes);
    reading_put_link(&reader->reading, column, speed, (double)lanes);
    return lanes;
}

static void read_links(struct sysfs_reader *reader, const struct sysfs_driver *driver)
{
    struct card_reading *reading = &reader->reading;
    bool above = driver->has_own_switch && is_behind_own_switch(reader->folders[IN_DEVICE]);
    int64_t lanes = read_link(reader, CARD_PCIE_GENERATION, above ? "../../current" : "current");
    int64_t most = read_link(reader, CARD_PCIE_MAX_GENERATION, above ? "../../max" : "max");
    if (lanes == ALL_ONES_WIDTH)
        reading_check(reading, CARD_PCIE_WIDTH, READ_LOST);
    /* Behind its switch an Arc card claims one slow lane, whatever the slot gives. */
    if (driver->has_own_switch && !above && lanes == 1 && most <= 1)
        reading_check_range(reading, CARD_PCIE_GENERATION, CARD_PCIE_MAX_WIDTH, READ_INVALID);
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

static void read_driver(struct sysfs_reader *reader, const struct sysfs_driver *driver)
{
    static const char *const classes[][2] = {
        {"drm", "card"}, {"accel", "accel"}, {"habanalabs", "hl"}};
    int *folders = reader->folders;
    folders[IN_HWMON] = open_numbered(folders[IN_DEVICE], "hwmon", "hwmon");
    array_each(class, classes)
        if (driver->attributes && folders[IN_CLASS] < 0)
            folders[IN_CLASS] = open_numbered(folders[IN_DEVICE], (*class)[0], (*class)[1]);
    for (const struct sysfs_attribute *each = driver->attributes; each && each->file; each++)
        read_attribute(reader, each);
    for (const struct sysfs_attribute *each = generic; each->file; each++)
        read_attribute(reader, each);
    if (driver->read_more)
        driver->read_more(reader);
}

char *sysfs_subject(const struct sysroot *root, const char *bus_id, const char *driver,
                    bool include_static)
{
    return xformat("%c %s %s\n%s", include_static ? '+' : '-', bus_id, driver, root->prefix);
}

int sysfs_read(const char *subject, struct buffer *answer)
{
    char bus_id[BUS_ID_SIZE] = "", name[64] = "", path[PATH_MAX];
    const char *at = subject + 1;
    scan_word(&at, bus_id, sizeof bus_id);
    scan_word(&at, name, sizeof name);
    struct sysfs_reader reader = {strchr(at, '\n') + 1, bus_id, {-1, -1, -1}, *subject == '+'};
    reader.folders[IN_DEVICE] =
        directory_open(AT_FDCWD, FORMAT(path, "%s/" PCI_DEVICES "/%s", reader.prefix, bus_id));
    if (reader.folders[IN_DEVICE] < 0)
        return reader.folders[IN_DEVICE];

    if (*name)
        read_driver(&reader, driver_named(name));
    reader.reading.time_ns = monotonic_ns();
    if (reader.include_static)
        read_links(&reader, driver_named(name));
    array_each(folder, reader.folders)
        file_close(folder);
    buffer_add(answer, &reader.reading, sizeof reader.reading);
    return 0;
}
