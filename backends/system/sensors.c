#include "backends/system/sensors.h"

#include <math.h>

#include "util/scan.h"

#define CPU_DIRECTORY "sys/devices/system/cpu"
#define NODE_DIRECTORY "sys/devices/system/node"
#define HWMON_DIRECTORY "sys/class/hwmon"

static int64_t cpu_number(const struct root *root, int cpu, const char *file)
{
    char path[128];
    int64_t value;
    FORMAT(path, CPU_DIRECTORY "/cpu%d/%s", cpu, file);
    return file_read_number(root->fd, path, &value) && value >= 0 ? value : NO_READING;
}

static void find_nodes(struct sensors *sensors, const struct root *root)
{
    int_vector nodes = {0};
    directory_numbers(root->fd, NODE_DIRECTORY, "node", &nodes);
    vector_each(node, &nodes) {
        char path[96], list[4096];
        file_read_line(root->fd, FORMAT(path, NODE_DIRECTORY "/node%d/cpulist", *node), list,
                       sizeof list);
        uint64_t first, last;
        for (const char *at = list; scan_range(&at, &first, &last);)
            vector_each(cpu, &sensors->cpus)
                if ((uint64_t)cpu->cpu >= first && (uint64_t)cpu->cpu <= last)
                    cpu->node = *node;
    }
    vector_free(&nodes);
}

/* The number in a label such as "Core 3". */
static int64_t label_number(int chip, int channel, const char *prefix)
{
    char name[32], label[64];
    const char *at = label;
    int64_t number;
    file_read_line(chip, FORMAT(name, "temp%d_label", channel), label, sizeof label);
    return scan_literal(&at, prefix) && scan_i64(&at, &number) ? number : NO_READING;
}

static void add_thermometer(struct sensors *sensors, int hwmon, int channel, int64_t package,
                            int64_t core)
{
    char *path = xformat(HWMON_DIRECTORY "/hwmon%d/temp%d_input", hwmon, channel);
    vector_push(&sensors->thermometers, (struct thermometer){path, package, core});
}

static void note_channel(void *channels, const char *name, unsigned char type)
{
    uint64_t channel;
    if (scan_literal(&name, "temp") && scan_u64(&name, &channel) && equals(name, "_input"))
        vector_push((int_vector *)channels, (int)channel);
}

/* Intel: one chip for each package, with a channel for the package and one for each core. */
static void add_coretemp(struct sensors *sensors, int chip, int hwmon, int64_t package)
{
    int_vector channels = {0};
    directory_visit(chip, ".", note_channel, &channels);
    vector_each(channel, &channels) {
        int64_t labelled = label_number(chip, *channel, "Package id");
        if (labelled != NO_READING) {
            package = labelled;
            add_thermometer(sensors, hwmon, *channel, package, NO_READING);
        }
    }
    vector_each(channel, &channels) {
        int64_t core = label_number(chip, *channel, "Core");
        if (core != NO_READING)
            add_thermometer(sensors, hwmon, *channel, package, core);
    }
    vector_free(&channels);
}

/* AMD's first channel, Tctl, carries an offset on some models; those have the true Tdie next. */
static int amd_channel(int chip)
{
    char label[16];
    return file_read_line(chip, "temp2_label", label, sizeof label) && equals(label, "Tdie") ? 2
                                                                                             : 1;
}

static void find_thermometers(struct sensors *sensors, const struct root *root)
{
    int_vector hwmons = {0};
    int64_t package = 0;
    directory_numbers(root->fd, HWMON_DIRECTORY, "hwmon", &hwmons);
    vector_each(hwmon, &hwmons) {
        char path[64], name[32];
        int chip = directory_open(root->fd, FORMAT(path, HWMON_DIRECTORY "/hwmon%d", *hwmon));
        file_read_line(chip, "name", name, sizeof name);
        if (equals(name, "coretemp"))
            add_coretemp(sensors, chip, *hwmon, package++);
        else if (equals(name, "k10temp") || equals(name, "zenpower"))
            add_thermometer(sensors, *hwmon, amd_channel(chip), package++, NO_READING);
        else if (starts_with(name, "cpu") || equals(name, "soc_thermal"))
            add_thermometer(sensors, *hwmon, 1, NO_READING, NO_READING);
        file_close(&chip);
    }
    vector_free(&hwmons);
}

void sensors_discover(struct sensors *sensors, const struct root *root, const int_vector *cpus)
{
    sensors_free(sensors);
    sensors->has_cpufreq = false;
    vector_each(cpu, cpus) {
        vector_push(&sensors->cpus,
                    (struct cpu_sensors){
                        .cpu = *cpu,
                        .node = NO_READING,
                        .package = cpu_number(root, *cpu, "topology/physical_package_id"),
                        .core = cpu_number(root, *cpu, "topology/core_id"),
                    });
        if (!sensors->has_cpufreq)
            sensors->has_cpufreq = cpu_number(root, *cpu, "cpufreq/scaling_cur_freq") != NO_READING;
    }
    find_nodes(sensors, root);
    find_thermometers(sensors, root);
}

static void read_cpuinfo(struct sensors *sensors, const struct root *root)
{
    struct buffer text = {0};
    struct cpu_sensors *cpu = NULL;
    file_read_all(root->proc, "cpuinfo", &text, FILE_SIZE_LIMIT);
    for (const char *line = text.bytes; line; line = next_line(line)) {
        const char *at = line;
        uint64_t id;
        double megahertz;
        if (scan_literal(&at, "processor") && scan_literal(&at, ":") && scan_u64(&at, &id))
            cpu = vector_search(&sensors->cpus, &(int){(int)id}, compare_ints);
        else if (cpu && scan_literal(&at, "cpu MHz") && scan_literal(&at, ":") &&
                 scan_decimal(&at, &megahertz))
            cpu->kilohertz = llround(megahertz * 1000);
    }
    buffer_free(&text);
}

static bool covers(int64_t wanted, int64_t actual)
{
    return wanted == NO_READING || wanted == MAX(actual, 0);
}

void sensors_read(struct sensors *sensors, const struct root *root)
{
    vector_each(cpu, &sensors->cpus) {
        cpu->millidegrees = NO_READING;
        cpu->kilohertz = sensors->has_cpufreq
                             ? cpu_number(root, cpu->cpu, "cpufreq/scaling_cur_freq")
                             : NO_READING;
    }
    if (!sensors->has_cpufreq)
        read_cpuinfo(sensors, root);

    /* A package's thermometer is listed before its cores', so the nearer reading wins. */
    vector_each(thermometer, &sensors->thermometers) {
        int64_t millidegrees;
        if (!file_read_number(root->fd, thermometer->path, &millidegrees))
            continue;
        vector_each(cpu, &sensors->cpus)
            if (covers(thermometer->package, cpu->package) && covers(thermometer->core, cpu->core))
                cpu->millidegrees = millidegrees;
    }
}

void sensors_free(struct sensors *sensors)
{
    vector_each(thermometer, &sensors->thermometers)
        free(thermometer->path);
    vector_free(&sensors->thermometers);
    vector_free(&sensors->cpus);
}
