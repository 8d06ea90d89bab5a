#include "backends/accelerator/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "backends/accelerator/pci.h"
#include "backends/accelerator/vendor.h"
#include "util/clock.h"
#include "util/parse.h"

/* The link width when the PCIe register reads as all ones, because the card does not respond. */
#define ALL_ONES_WIDTH 63

static const struct sysfs_attribute standard[] = {
    {CARD_TEMPERATURE, IN_HWMON, "temp1_input", 1e-3},
    {CARD_POWER, IN_HWMON, "power1_average", 1e-6},
    {CARD_POWER, IN_HWMON, "power1_input", 1e-6},
    {CARD_ENERGY, IN_HWMON, "energy1_input", 1e-6},
    {CARD_CLOCK, IN_HWMON, "freq1_input", 1},
    {CARD_POWER_LIMIT, IN_HWMON, "power1_cap", 1e-6, true},
    {CARD_POWER_LIMIT, IN_HWMON, "power1_max", 1e-6, true},
    {CARD_FAN_SPEED, IN_HWMON, "fan1_input", 1, true},
    {CARD_FAN_SHARE, IN_HWMON, "pwm1", 100 / 255.0, true},
    {CARD_DRIVER_VERSION, IN_DEVICE, "driver/module/version", 0, true},
    {0},
};

enum outcome sysfs_read_text(int folder, const char *file, char *out, size_t size)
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
        sysfs_read_text(reader->folders[attribute->folder], attribute->file, text, sizeof text);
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

/*
 * A card's own switch appears as two bridges of the card's vendor above it. The upper one is not a
 * root port.
 */
static bool is_behind_own_switch(int device)
{
    char own[16], lower[16], upper[16];
    return file_read_first_line(device, "vendor", own, sizeof own) == 0 &&
           file_read_first_line(device, "../vendor", lower, sizeof lower) == 0 &&
           file_read_first_line(device, "../../vendor", upper, sizeof upper) == 0 &&
           equals(own, lower) && equals(own, upper) && file_exists(device, "../../../vendor");
}

/* Reads a link's generation and width. Returns the number of lanes, or 0. */
static int64_t read_link(struct sysfs_reader *reader, int column, const char *start)
{
    char path[64], line[32];
    const char *at = line;
    double speed = 0;
    int64_t lanes = 0;
    int device = reader->folders[IN_DEVICE];
    if (!reading_check_range(
            &reader->reading, column, column + 1,
            sysfs_read_text(device, FORMAT(path, "%s_link_speed", start), line, sizeof line)))
        return 0;
    scan_decimal(&at, &speed);
    file_read_integer(device, FORMAT(path, "%s_link_width", start), &lanes);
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
    /* Behind its own switch, a card can report one slow lane whatever the slot provides. */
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
    const char *const classes[][2] = {
        {"drm", "card"}, {"accel", "accel"}, {driver->class_folder, driver->class_prefix}};
    int *folders = reader->folders;
    folders[IN_HWMON] = open_numbered(folders[IN_DEVICE], "hwmon", "hwmon");
    array_each(class, classes)
        if (driver->attributes && (*class)[0] && folders[IN_CLASS] < 0)
            folders[IN_CLASS] = open_numbered(folders[IN_DEVICE], (*class)[0], (*class)[1]);
    for (const struct sysfs_attribute *each = driver->attributes; each && each->file; each++)
        read_attribute(reader, each);
    for (const struct sysfs_attribute *each = standard; each->file; each++)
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

    const struct sysfs_driver *driver = vendor_driver_named(name);
    if (*name)
        read_driver(&reader, driver);
    reader.reading.time_ns = monotonic_ns();
    if (reader.include_static)
        read_links(&reader, driver);
    array_each(folder, reader.folders)
        file_close(folder);
    buffer_add(answer, &reader.reading, sizeof reader.reading);
    return 0;
}
