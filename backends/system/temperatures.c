#include "backends/system/temperatures.h"

#include <ctype.h>

#include "util/parse.h"
#include "util/path.h"

#define HWMON_DIRECTORY "sys/class/hwmon"
#define ZONE_DIRECTORY "sys/class/thermal"
#define FOLDER_SIZE 64
#define FIRST_AMD_NODE_SLOT 0x18
#define LEAST_MILLIDEGREES (-100000) /* a sensor of a Jetson that is switched off reads -256 C */

enum {
    NOT_A_CPU,
    WHOLE_CHIP,
    SOME_CPUS,
    ONE_CORE
};

/* One instance of coretemp or k10temp. It measures one die, and most packages have one die. */
struct x86_chip {
    int number; /* of its die, by the driver's count */
    int hwmon;
    bool is_intel;
};

struct search {
    struct temperatures *found;
    const struct sysroot *root;
    const struct cpu_sensors *cpus;
    size_t cpu_count;
    VECTOR(struct x86_chip) x86_chips;
};

static const struct temperature_sensor all_cpus = {NULL,       NO_READING, NO_READING,
                                                   NO_READING, NO_READING, SOME_CPUS};

static void add_channel(const struct search *search, struct temperature_sensor sensor,
                        const char *folder, int channel)
{
    sensor.path = xformat("%s/temp%d_input", folder, channel);
    vector_push(&search->found->sensors, sensor);
}

static void note_channel(void *channels, const char *name, unsigned char type)
{
    uint64_t channel;
    if (scan_literal(&name, "temp") && scan_u64(&name, &channel) && equals(name, "_input"))
        vector_push((int_vector *)channels, (int)channel);
}

static int_vector list_channels(const struct search *search, int chip)
{
    int_vector channels = {0};
    search->found->incomplete |= is_shortage(directory_visit(chip, ".", note_channel, &channels));
    return channels;
}

static const char *read_label(int chip, int channel, char label[FOLDER_SIZE])
{
    char name[32];
    file_read_first_line(chip, FORMAT(name, "temp%d_label", channel), label, FOLDER_SIZE);
    return label;
}

/* The number in a label such as "Core 3". */
static int64_t number_after(const char *label, const char *prefix)
{
    int64_t number;
    return scan_literal(&label, prefix) && scan_i64(&label, &number) ? number : NO_READING;
}

/* Old kernels, such as 4.4, say "Physical id". */
static int64_t package_in(const char *label)
{
    return MAX(number_after(label, "Package id"), number_after(label, "Physical id"));
}

/* In old kernels, such as 3.10, the files of a chip are in the folder of its device. */
static int open_chip(const struct search *search, int hwmon, char folder[FOLDER_SIZE])
{
    format_into(folder, FOLDER_SIZE, HWMON_DIRECTORY "/hwmon%d", hwmon);
    int chip = directory_open(search->root->fd, folder);
    if (chip >= 0 && !file_exists(chip, "name")) {
        file_close(&chip);
        format_into(folder, FOLDER_SIZE, HWMON_DIRECTORY "/hwmon%d/device", hwmon);
        chip = directory_open(search->root->fd, folder);
    }
    search->found->incomplete |= is_shortage(chip);
    return chip;
}

/* The numbers of hwmon follow the order of probing. The device's own name has the die's number. */
static int die_number(const struct search *search, int chip, int hwmon, bool is_intel)
{
    char path[FOLDER_SIZE], text[256];
    link_read(search->root->fd, FORMAT(path, HWMON_DIRECTORY "/hwmon%d/device", hwmon), text,
              sizeof text);
    int64_t number = number_after(path_leaf(text), "coretemp.");
    const char *slot = strrchr(path_leaf(text), ':'); /* as in 0000:00:19.3 */
    if (slot)
        number = strtol(slot + 1, NULL, 16) - FIRST_AMD_NODE_SLOT;
    int_vector channels = is_intel ? list_channels(search, chip) : (int_vector){0};
    vector_each(channel, &channels)
        if (package_in(read_label(chip, *channel, text)) != NO_READING)
            number = package_in(text);
    vector_free(&channels);
    return number == NO_READING ? (int)search->x86_chips.count : (int)number;
}

static void add_x86_chip(const struct search *search, const struct x86_chip *which,
                         struct temperature_sensor die)
{
    char folder[FOLDER_SIZE], label[FOLDER_SIZE];
    int chip = open_chip(search, which->hwmon, folder);
    /* On some AMD models channel 1 (Tctl) has an offset, and Tdie is the real value. */
    if (!which->is_intel)
        add_channel(search, die, folder, equals(read_label(chip, 2, label), "Tdie") ? 2 : 1);
    int_vector channels = which->is_intel ? list_channels(search, chip) : (int_vector){0};
    vector_each(channel, &channels) {
        struct temperature_sensor sensor = die;
        sensor.core = number_after(read_label(chip, *channel, label), "Core");
        if (sensor.core != NO_READING)
            sensor.precedence = ONE_CORE;
        if (sensor.core != NO_READING || package_in(label) != NO_READING)
            add_channel(search, sensor, folder, *channel);
    }
    vector_free(&channels);
    file_close(&chip);
}

static int compare_places(const void *left, const void *right)
{
    const struct temperature_sensor *a = left, *b = right;
    return a->package != b->package ? COMPARE(a->package, b->package) : COMPARE(a->die, b->die);
}

typedef VECTOR(struct temperature_sensor) place_vector;

/* The packages in order, or the dies of each. Their ids can have gaps. */
static place_vector list_places(const struct search *search, bool by_die)
{
    place_vector places = {0};
    for (size_t i = 0; i < search->cpu_count; i++) {
        struct temperature_sensor place = all_cpus;
        place.package = MAX(search->cpus[i].package, 0);
        place.die = by_die ? search->cpus[i].die : NO_READING;
        size_t at = vector_lower_bound(&places, &place, compare_places);
        if (at == places.count || compare_places(&places.items[at], &place))
            vector_insert(&places, at, place);
    }
    return places;
}

/* Where the kernel does not tell the dies apart, each package has an equal share of the chips. */
static void add_x86_chips(struct search *search)
{
    size_t count = search->x86_chips.count;
    vector_sort(&search->x86_chips, compare_ints);
    place_vector places = list_places(search, true);
    if (places.count != count) {
        vector_free(&places);
        places = list_places(search, false);
    }
    for (size_t i = 0; i < count; i++) {
        struct temperature_sensor place = all_cpus;
        place.package = search->x86_chips.items[i].number;
        if (places.count && count % places.count == 0)
            place = places.items[i / (count / places.count)];
        add_x86_chip(search, &search->x86_chips.items[i], place);
    }
    vector_free(&places);
}

/*
 * A board's maker names its sensors: cpu_thermal, CPU-therm, cpu3_thermal, bigcore0_thermal,
 * cluster1_thermal, soc_thermal, "SoC Temperature".
 */
static struct temperature_sensor sensor_named(const char *name)
{
    static const char *const cpu_words[] = {"cpu",     "bigcore", "littlecore",
                                            "cluster", "mpu_",    "mpu-"};
    static const char *const chip_words[] = {"soc", "package", "x86_pkg_temp", "imx_thermal"};
    struct temperature_sensor sensor = all_cpus;
    sensor.precedence = NOT_A_CPU;
    array_each(word, chip_words)
        if (strncasecmp(name, *word, strlen(*word)) == 0)
            sensor.precedence = WHOLE_CHIP;
    array_each(word, cpu_words)
        if (strcasestr(name, *word))
            sensor.precedence = SOME_CPUS;
    uint64_t cpu;
    if (scan_literal(&name, "cpu") && scan_u64(&name, &cpu) && *name && !isdigit((uint8_t)name[1]))
        sensor.cpu = (int64_t)MIN(cpu, INT32_MAX);
    return sensor;
}

/* The firmware of these chips has sensors all over the board, and names each in its label. */
static bool has_named_channels(const char *chip)
{
    return equals(chip, "scpi_sensors") || equals(chip, "scmi_sensors") ||
           equals(chip, "apm_xgene");
}

static void add_named_chip(const struct search *search, int chip, const char *folder,
                           const char *name)
{
    char label[FOLDER_SIZE];
    if (!has_named_channels(name) && sensor_named(name).precedence == NOT_A_CPU)
        return;
    int_vector channels = list_channels(search, chip);
    vector_each(channel, &channels) {
        struct temperature_sensor sensor =
            sensor_named(has_named_channels(name) ? read_label(chip, *channel, label) : name);
        if (sensor.precedence != NOT_A_CPU)
            add_channel(search, sensor, folder, *channel);
    }
    vector_free(&channels);
}

static void search_hwmon(struct search *search)
{
    int_vector hwmons = {0};
    search->found->incomplete |=
        is_shortage(directory_numbers(search->root->fd, HWMON_DIRECTORY, "hwmon", &hwmons));
    vector_each(hwmon, &hwmons) {
        char folder[FOLDER_SIZE], name[FOLDER_SIZE];
        int chip = open_chip(search, *hwmon, folder);
        file_read_first_line(chip, "name", name, sizeof name);
        bool is_intel = equals(name, "coretemp");
        if (is_intel || equals(name, "k10temp") || equals(name, "zenpower")) {
            int number = die_number(search, chip, *hwmon, is_intel);
            vector_push(&search->x86_chips, (struct x86_chip){number, *hwmon, is_intel});
        } else {
            add_named_chip(search, chip, folder, name);
        }
        file_close(&chip);
    }
    vector_free(&hwmons);
}

/* Many boards have thermal zones that hwmon does not show. */
static void search_zones(const struct search *search)
{
    int_vector zones = {0};
    int root = search->root->fd;
    place_vector packages = list_places(search, false);
    search->found->incomplete |=
        is_shortage(directory_numbers(root, ZONE_DIRECTORY, "thermal_zone", &zones));
    vector_each(zone, &zones) {
        char folder[FOLDER_SIZE], path[2 * FOLDER_SIZE], text[FOLDER_SIZE];
        FORMAT(folder, ZONE_DIRECTORY "/thermal_zone%d", *zone);
        file_read_first_line(root, FORMAT(path, "%s/type", folder), text, sizeof text);
        struct temperature_sensor sensor = sensor_named(text);

        /* On NVIDIA's Grace, each zone's type is acpitz. */
        file_read_first_line(root, FORMAT(path, "%s/device/description", folder), text,
                             sizeof text);
        int64_t socket = number_after(text, "Thermal Zone Skt");
        if (ends_with(text, " TJMax") && socket >= 0 && (size_t)socket < packages.count)
            sensor = packages.items[socket];

        if (sensor.precedence == NOT_A_CPU)
            continue;
        sensor.path = xformat("%s/temp", folder);
        vector_push(&search->found->sensors, sensor);
    }
    vector_free(&packages);
    vector_free(&zones);
}

/* cpu0_thermal can be the sensor of all CPUs, or of a cluster. It is CPU 0's if each CPU has one.
 */
static void check_cpu_numbers(const struct search *search)
{
    size_t matched = 0;
    for (size_t i = 0; i < search->cpu_count; i++) {
        bool has_own = false;
        vector_each(sensor, &search->found->sensors)
            has_own |= sensor->cpu == search->cpus[i].cpu;
        matched += has_own;
    }
    vector_each(sensor, &search->found->sensors) {
        if (matched < search->cpu_count)
            sensor->cpu = NO_READING;
        if (sensor->cpu != NO_READING)
            sensor->precedence = ONE_CORE;
    }
}

static bool has_sensor_of_cpus(const struct temperatures *found)
{
    vector_each(sensor, &found->sensors)
        if (sensor->precedence >= SOME_CPUS)
            return true;
    return false;
}

static int compare_precedence(const void *left, const void *right)
{
    const struct temperature_sensor *a = left, *b = right;
    return COMPARE(a->precedence, b->precedence);
}

void temperatures_discover(struct temperatures *found, const struct sysroot *root,
                           const struct cpu_sensors *cpus, size_t count)
{
    struct search search = {found, root, cpus, count};
    search_hwmon(&search);
    add_x86_chips(&search);
    if (!has_sensor_of_cpus(found))
        search_zones(&search);
    check_cpu_numbers(&search);
    vector_sort(&found->sensors, compare_precedence);
    vector_free(&search.x86_chips);
}

static bool matches(int64_t wanted, int64_t actual)
{
    return wanted == NO_READING || wanted == MAX(actual, 0);
}

static bool covers(const struct temperature_sensor *sensor, const struct cpu_sensors *cpu)
{
    return matches(sensor->package, cpu->package) && matches(sensor->die, cpu->die) &&
           matches(sensor->core, cpu->core) && matches(sensor->cpu, cpu->cpu);
}

void temperatures_read(const struct temperatures *found, const struct sysroot *root,
                       struct cpu_sensors *cpus, size_t count)
{
    int *precedences = xcalloc(count + 1, sizeof *precedences);
    for (size_t i = 0; i < count; i++)
        cpus[i].millidegrees = NO_READING;
    vector_each(sensor, &found->sensors) {
        int64_t millidegrees;
        if (file_read_integer(root->fd, sensor->path, &millidegrees) < 0 ||
            millidegrees < LEAST_MILLIDEGREES)
            continue;
        for (size_t i = 0; i < count; i++) {
            if (!covers(sensor, &cpus[i]))
                continue;
            if (sensor->precedence > precedences[i] || millidegrees > cpus[i].millidegrees)
                cpus[i].millidegrees = millidegrees;
            precedences[i] = sensor->precedence;
        }
    }
    free(precedences);
}

void temperatures_free(struct temperatures *found)
{
    vector_each(sensor, &found->sensors)
        free(sensor->path);
    vector_free(&found->sensors);
}
