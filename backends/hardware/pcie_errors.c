/* The `pcie_errors` table. The kernel keeps these counts itself, so reading them wakes no device.
 */
#include "backends/hardware/sources.h"
#include "util/parse.h"
#include "util/path.h"

#define DEVICES "sys/bus/pci/devices"

enum {
    BUS_ID,
    DRIVER,
    LEADS_TO,
    CORRECTED_RATE,
    CORRECTED,
    UNCORRECTED_RATE,
    UNCORRECTED,
    FATAL_RATE,
    FATAL
};

// clang-format off
static const struct column columns[] = {
    [BUS_ID] = {"bus_id", "BUS-ID", KIND_TEXT, UNIT_ID, "The device's PCI address", "/" DEVICES,
        .flags = COLUMN_SEARCHED, .priority = 10, .metric.name = "device", .holds = HOLDS_NAME},
    [DRIVER] = {"driver", "DRIVER", KIND_TEXT, UNIT_ID, "The device's driver", "driver",
        "no driver is bound to the device", .flags = COLUMN_SEARCHED, .priority = 5,
        .holds = HOLDS_NAME},
    [LEADS_TO] = {"leads_to", "LEADS-TO", KIND_TEXT, UNIT_ID,
        "For a port, the first device below it; a bad card's errors may count only on its port",
        "/" DEVICES, "no device is below this one", .flags = COLUMN_SEARCHED | COLUMN_SPARSE,
        .priority = 4, .holds = HOLDS_NAME},
    [CORRECTED_RATE] = {"corrected_errors_per_second", "CORR/s", KIND_RATE, UNIT_COUNT,
        "Errors that the link corrected", "aer_dev_correctable", .flags = COLUMN_WARN_NONZERO,
        .priority = 6},
    [CORRECTED] = {"corrected_errors", "CORRECTED", KIND_TOTAL, UNIT_COUNT,
        "Errors that the link has corrected since boot", "aer_dev_correctable",
        .of = CORRECTED_RATE, .priority = 7},
    [UNCORRECTED_RATE] = {"uncorrected_errors_per_second", "UNCORR/s", KIND_RATE, UNIT_COUNT,
        "Errors that lost a transaction, but left the link working", "aer_dev_nonfatal"},
    [UNCORRECTED] = {"uncorrected_errors", "UNCORRECTED", KIND_TOTAL, UNIT_COUNT,
        "Errors since boot that lost a transaction, but left the link working", "aer_dev_nonfatal",
        .flags = COLUMN_WARN_NONZERO, .of = UNCORRECTED_RATE, .priority = 8},
    [FATAL_RATE] = {"fatal_errors_per_second", "FATAL/s", KIND_RATE, UNIT_COUNT,
        "Errors after which the link needed a reset", "aer_dev_fatal"},
    [FATAL] = {"fatal_errors", "FATAL", KIND_TOTAL, UNIT_COUNT,
        "Errors since boot after which the link needed a reset", "aer_dev_fatal",
        .flags = COLUMN_WARN_NONZERO, .of = FATAL_RATE, .priority = 9},
};
// clang-format on

const struct table_spec pcie_error_spec = {
    .name = "pcie_errors",
    .help = "Each PCIe device that has had an error. The sources are files in its sysfs directory.",
    COLUMNS(columns),
    .starts_at_zero = true,
    .order = "bus_id",
    .metrics = {.prefix = "pcie", .labels = {"bus_id"}},
};

static int find_devices(const struct sysroot *root, string_vector *devices)
{
    return find_devices_with(root, DEVICES, "", columns[CORRECTED].source, devices);
}

/* Each kind of error has a line. One error can be of several kinds, so only the total counts. */
static bool read_total(struct row *row, int column, const struct sysroot *root, const char *device,
                       const char *key)
{
    char path[320], text[2048];
    FORMAT(path, DEVICES "/%s/%s", device, columns[column].source);
    return file_read_small(root->fd, path, text, sizeof text) > 0 &&
           row_set_keyed(row, column, text, key, 1);
}

/* Beside "0000:3b:00.0", a port's folder has its services, such as "0000:3a:00.0:pcie002". */
static void describe_device(struct row *row, const struct sysroot *root, const char *device)
{
    char path[320], target[320];
    string_vector names = {0};
    row_set_string(row, BUS_ID, device);
    if (link_read(root->fd, FORMAT(path, DEVICES "/%s/driver", device), target, sizeof target) > 0)
        row_set_string(row, DRIVER, path_leaf(target));
    directory_names(root->fd, FORMAT(path, DEVICES "/%s", device), &names);
    vector_each(name, &names)
        if (!row_has(row, LEADS_TO) && strchr(*name, ':') &&
            !(*name)[strspn(*name, "0123456789abcdef:.")])
            row_set_string(row, LEADS_TO, *name);
    strings_free(&names);
}

static int read_device(const struct sysroot *root, const char *device, struct table *table)
{
    struct row *row = row_new(&pcie_error_spec, (struct key){hash_string(device)});
    if (!read_total(row, CORRECTED_RATE, root, device, "TOTAL_ERR_COR "))
        table_set_missing(table, CORRECTED_RATE, REASON_UNREADABLE,
                          "cannot read the counters of %s", device);
    read_total(row, UNCORRECTED_RATE, root, device, "TOTAL_ERR_NONFATAL ");
    read_total(row, FATAL_RATE, root, device, "TOTAL_ERR_FATAL ");
    /* A row without values stays, so that its next reading does not count from zero. */
    if (!row_has(row, CORRECTED_RATE) || row_number(row, CORRECTED_RATE) ||
        row_number(row, UNCORRECTED_RATE) || row_number(row, FATAL_RATE)) {
        describe_device(row, root, device);
        table_share(table, row);
    }
    row_unref(row);
    return 3;
}

const struct hardware_source pcie_source = {
    &pcie_error_spec,
    "the kernel counts no PCIe errors here: that needs Linux 4.19, and hardware with AER",
    find_devices,
    read_device,
};
