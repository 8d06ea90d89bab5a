/* The `cpu_heat` table: how often each CPU package has slowed down to cool. Only Intel's count it.
 */
#include "backends/hardware/sources.h"
#include "util/parse.h"

#define CPUS "sys/devices/system/cpu"

enum {
    PACKAGE,
    THROTTLE_RATE,
    THROTTLES,
    CORE_RATE,
    CORE_THROTTLES,
    TIME_RATE,
    TIME,
    WAS_THROTTLED
};

// clang-format off
static const struct column columns[] = {
    [PACKAGE] = {"package", "PACKAGE", KIND_GAUGE, UNIT_ID, "The package's number",
        "topology/physical_package_id", .priority = 10},
    [THROTTLE_RATE] = {"throttles_per_second", "THROT/s", KIND_RATE, UNIT_COUNT,
        "Times that the package began to throttle", "thermal_throttle/package_throttle_count",
        .flags = COLUMN_WARN_NONZERO, .priority = 9},
    [THROTTLES] = {"throttles", "THROTTLES", KIND_TOTAL, UNIT_COUNT,
        "Times since boot that the package began to throttle",
        "thermal_throttle/package_throttle_count", .of = THROTTLE_RATE, .priority = 8},
    [CORE_RATE] = {"core_throttles_per_second", "CORE/s", KIND_RATE, UNIT_COUNT,
        "Times that one of its cores began to throttle", "thermal_throttle/core_throttle_count",
        .flags = COLUMN_WARN_NONZERO, .priority = 5},
    [CORE_THROTTLES] = {"core_throttles", "OF CORES", KIND_TOTAL, UNIT_COUNT,
        "Times since boot that one of its cores began to throttle",
        "thermal_throttle/core_throttle_count", .of = CORE_RATE, .priority = 6},
    [TIME_RATE] = {"throttled_percent", "THROT%", KIND_RATE, UNIT_PERCENT,
        "Time for which the package was throttled; it is added when an episode ends, so it can "
        "pass 100", "thermal_throttle/package_throttle_total_time_ms",
        "the kernel gives this time from Linux 5.5 on", .scale = 0.1,
        .metric = {.name = "throttled_seconds_total"}},
    [TIME] = {"throttled_seconds", "TIME", KIND_TOTAL, UNIT_SECONDS,
        "Time since boot for which the package was throttled",
        "thermal_throttle/package_throttle_total_time_ms",
        "the kernel gives this time from Linux 5.5 on", .scale = 1e-3, .of = TIME_RATE,
        .priority = 7},
    /* Unknown if it never was, so that a list can leave the row out. */
    [WAS_THROTTLED] = {"was_throttled", "THROTTLED", KIND_GAUGE, .flags = COLUMN_INTERNAL},
};
// clang-format on

const struct table_spec cpu_heat_spec = {
    .name = "cpu_heat",
    .help = "Each CPU package that counts its throttling by heat. The sources are files in the "
            "sysfs directories of its CPUs.",
    COLUMNS(columns),
    .order = "package",
    .metrics = {.prefix = "cpu_heat", .labels = {"package"}},
};

static int find_cpus(const struct sysroot *root, string_vector *cpus)
{
    return find_devices_with(root, CPUS, "cpu", "thermal_throttle", cpus);
}

/* The threads of a core have the same counts. */
static bool is_first_of_core(int directory, const char *cpu)
{
    char siblings[32];
    const char *first = siblings, *own = cpu + strlen("cpu");
    uint64_t first_number, own_number;
    return file_read_first_line(directory, "topology/thread_siblings_list", siblings,
                                sizeof siblings) < 0 ||
           !scan_u64(&first, &first_number) || !scan_u64(&own, &own_number) ||
           first_number == own_number;
}

/* Each CPU repeats the counts of its package. */
static struct row *package_row(struct table *table, int directory)
{
    int64_t package = 0;
    file_read_integer(directory, columns[PACKAGE].source, &package);
    vector_each(row, &table->rows)
        if (row_number(*row, PACKAGE) == package)
            return *row;
    struct row *row = table_add(table, (struct key){(uint64_t)package});
    row_set(row, PACKAGE, package);
    row_read_count(row, THROTTLE_RATE, directory, columns[THROTTLES].source);
    row_read_count(row, TIME_RATE, directory, columns[TIME].source);
    return row;
}

static int read_cpu(const struct sysroot *root, const char *cpu, struct table *table)
{
    char path[320];
    int directory = directory_open(root->fd, FORMAT(path, CPUS "/%s", cpu)), files = 1;
    int64_t count;
    /* A CPU that has gone offline has no such folder. */
    if (file_exists(directory, "thermal_throttle") && is_first_of_core(directory, cpu)) {
        struct row *row = package_row(table, directory);
        if (file_read_integer(directory, columns[CORE_RATE].source, &count) == 0)
            row_add(row, CORE_RATE, (uint64_t)count);
        if (row_number(row, THROTTLE_RATE) || row_number(row, CORE_RATE))
            row_set(row, WAS_THROTTLED, true);
        files += 2;
    }
    file_close(&directory);
    return files;
}

const struct hardware_source heat_source = {
    &cpu_heat_spec,
    "these CPUs do not count their throttling by heat; only Intel's do, outside virtual machines",
    find_cpus,
    read_cpu,
};
