/* The `memory_errors` table, from the kernel's EDAC drivers. */
#include "backends/hardware/sources.h"

#define CONTROLLERS "sys/devices/system/edac/mc"

enum {
    NAME,
    CORRECTED_RATE,
    CORRECTED,
    UNCORRECTED_RATE,
    UNCORRECTED,
    MODULE,
    HAS_ERRORS
};

// clang-format off
static const struct column columns[] = {
    [NAME] = {"name", "CONTROLLER", KIND_TEXT, UNIT_ID,
        "The kernel's name for the memory controller", "/" CONTROLLERS, .flags = COLUMN_SEARCHED,
        .priority = 10, .metric.name = "controller", .holds = HOLDS_NAME},
    [CORRECTED_RATE] = {"corrected_errors_per_second", "CORR/s", KIND_RATE, UNIT_COUNT,
        "Errors that ECC corrected", "ce_count", .flags = COLUMN_WARN_NONZERO, .priority = 6},
    [CORRECTED] = {"corrected_errors", "CORRECTED", KIND_TOTAL, UNIT_COUNT,
        "Errors that ECC has corrected since boot", "ce_count", .of = CORRECTED_RATE,
        .priority = 8},
    [UNCORRECTED_RATE] = {"uncorrected_errors_per_second", "UNCORR/s", KIND_RATE, UNIT_COUNT,
        "Errors that ECC could not correct", "ue_count"},
    [UNCORRECTED] = {"uncorrected_errors", "UNCORRECTED", KIND_TOTAL, UNIT_COUNT,
        "Errors since boot that ECC could not correct", "ue_count", .flags = COLUMN_WARN_NONZERO,
        .of = UNCORRECTED_RATE, .priority = 9},
    [MODULE] = {"worst_module", "WORST MODULE", KIND_TEXT, UNIT_ID,
        "The module with the most uncorrected errors since boot, or else the most corrected ones",
        "dimmN/dimm_label", "no error has been traced to a module",
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 7, .holds = HOLDS_NAME},
    /* Unknown without errors, so that a list can leave the row out. */
    [HAS_ERRORS] = {"has_errors", "ERRORS", KIND_GAUGE, .flags = COLUMN_INTERNAL},
};
// clang-format on

const struct table_spec memory_error_spec = {
    .name = "memory_errors",
    .help = "Each memory controller that counts ECC errors. The sources are files in its sysfs "
            "directory.",
    COLUMNS(columns),
    .order = "name",
    .metrics = {.prefix = "edac", .labels = {"name"}},
};

static int find_controllers(const struct sysroot *root, string_vector *controllers)
{
    return find_devices_with(root, CONTROLLERS, "mc", "ce_count", controllers);
}

/* Some drivers count for each module, and others for each rank. Returns the files that it read. */
static int find_worst_module(struct row *row, int controller)
{
    string_vector names = {0};
    int64_t most_corrected = 0, most_uncorrected = 0;
    int files = 0;
    directory_names(controller, ".", &names);
    vector_each(name, &names) {
        char path[320], label[128];
        int64_t corrected = 0, uncorrected = 0;
        if (!starts_with(*name, "dimm") && !starts_with(*name, "rank"))
            continue;
        files += 2;
        file_read_integer(controller, FORMAT(path, "%s/dimm_ce_count", *name), &corrected);
        file_read_integer(controller, FORMAT(path, "%s/dimm_ue_count", *name), &uncorrected);
        if (uncorrected != most_uncorrected ? uncorrected < most_uncorrected
                                            : corrected <= most_corrected)
            continue;
        most_corrected = corrected;
        most_uncorrected = uncorrected;
        FORMAT(path, "%s/dimm_label", *name);
        bool has_label = file_read_first_line(controller, path, label, sizeof label) == 0 && *label;
        row_set_string(row, MODULE, has_label ? label : *name);
    }
    strings_free(&names);
    return files;
}

/* A controller's counts include the errors that it could not trace to a module. */
static int read_controller(const struct sysroot *root, const char *name, struct table *table)
{
    char path[320];
    int controller = directory_open(root->fd, FORMAT(path, CONTROLLERS "/%s", name)), files = 2;
    struct row *row = table_add(table, (struct key){hash_string(name)});
    row_set_string(row, NAME, name);
    row_read_count(row, CORRECTED_RATE, controller, columns[CORRECTED].source);
    row_read_count(row, UNCORRECTED_RATE, controller, columns[UNCORRECTED].source);
    if (row_number(row, CORRECTED_RATE) || row_number(row, UNCORRECTED_RATE)) {
        row_set(row, HAS_ERRORS, true);
        files += find_worst_module(row, controller);
    }
    file_close(&controller);
    return files;
}

const struct hardware_source memory_source = {
    &memory_error_spec,
    "no EDAC driver counts memory errors here, so their number is unknown",
    find_controllers,
    read_controller,
};
