#include "backends/system/sensors.h"

#include <math.h>

#include "util/parse.h"

#define CPU_DIRECTORY "sys/devices/system/cpu"
#define NODE_DIRECTORY "sys/devices/system/node"
#define HWMON_DIRECTORY "sys/class/hwmon"
#define FOLDER_SIZE 64

/*
 * On x86 Linux 4.13 to 5.18, reading a CPU's clock speed interrupts that CPU and sleeps for 10 to
 * 20 ms. On Arm with CPPC it asks the firmware. So the slower a read is, the less often it runs.
 */
#define PERIOD_FACTOR 10
#define MAX_PERIOD (60 * SECOND)
#define OVERDUE (60 * SECOND)

struct temperature_sensor {
    char *path;
    int64_t package, core; /* NO_READING: the sensor covers all packages, or all cores */
};

/* The data of the background thread. */
struct sensor_reader {
    struct sysroot root;
    VECTOR(struct cpu_sensors) cpus;
    VECTOR(struct temperature_sensor) temperature_sensors;
    bool may_have_cpufreq, incomplete;
    int64_t took_ns;
};

static int64_t cpu_number(const struct sysroot *root, int cpu, const char *file)
{
    char path[128];
    int64_t value;
    FORMAT(path, CPU_DIRECTORY "/cpu%d/%s", cpu, file);
    return file_read_integer(root->fd, path, &value) == 0 && value >= 0 ? value : NO_READING;
}

static void find_nodes(struct sensor_reader *reader, const struct sysroot *root)
{
    int_vector nodes = {0};
    reader->incomplete |= is_shortage(directory_numbers(root->fd, NODE_DIRECTORY, "node", &nodes));
    vector_each(node, &nodes) {
        char path[96], list[4096];
        file_read_first_line(root->fd, FORMAT(path, NODE_DIRECTORY "/node%d/cpulist", *node), list,
                             sizeof list);
        uint64_t first, last;
        for (const char *at = list; scan_range(&at, &first, &last);)
            vector_each(cpu, &reader->cpus)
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
    file_read_first_line(chip, FORMAT(name, "temp%d_label", channel), label, sizeof label);
    return scan_literal(&at, prefix) && scan_i64(&at, &number) ? number : NO_READING;
}

static void add_temperature_sensor(struct sensor_reader *reader, const char *folder, int channel,
                                   int64_t package, int64_t core)
{
    char *path = xformat("%s/temp%d_input", folder, channel);
    vector_push(&reader->temperature_sensors, (struct temperature_sensor){path, package, core});
}

static void note_channel(void *channels, const char *name, unsigned char type)
{
    uint64_t channel;
    if (scan_literal(&name, "temp") && scan_u64(&name, &channel) && equals(name, "_input"))
        vector_push((int_vector *)channels, (int)channel);
}

/* Intel: one chip for each package, with a channel for the package and one for each core. */
static void add_coretemp(struct sensor_reader *reader, int chip, const char *folder,
                         int64_t package)
{
    int_vector channels = {0};
    reader->incomplete |= is_shortage(directory_visit(chip, ".", note_channel, &channels));
    vector_each(channel, &channels) {
        int64_t labelled = label_number(chip, *channel, "Package id");
        if (labelled == NO_READING) /* the label in old kernels, such as 4.4 */
            labelled = label_number(chip, *channel, "Physical id");
        if (labelled != NO_READING) {
            package = labelled;
            add_temperature_sensor(reader, folder, *channel, package, NO_READING);
        }
    }
    vector_each(channel, &channels) {
        int64_t core = label_number(chip, *channel, "Core");
        if (core != NO_READING)
            add_temperature_sensor(reader, folder, *channel, package, core);
    }
    vector_free(&channels);
}

/* On some AMD models channel 1 (Tctl) has an offset, and channel 2 (Tdie) is the real value. */
static int amd_channel(int chip)
{
    char label[16];
    return file_read_first_line(chip, "temp2_label", label, sizeof label) == 0 &&
                   equals(label, "Tdie")
               ? 2
               : 1;
}

/* In old kernels, such as 3.10, the files of a chip are in the folder of its device. */
static int open_chip(const struct sysroot *root, int hwmon, char folder[FOLDER_SIZE])
{
    int chip = directory_open(root->fd,
                              format_into(folder, FOLDER_SIZE, HWMON_DIRECTORY "/hwmon%d", hwmon));
    if (chip < 0 || file_exists(chip, "name"))
        return chip;
    file_close(&chip);
    return directory_open(
        root->fd, format_into(folder, FOLDER_SIZE, HWMON_DIRECTORY "/hwmon%d/device", hwmon));
}

static void find_temperature_sensors(struct sensor_reader *reader, const struct sysroot *root)
{
    int_vector hwmons = {0};
    int64_t package = 0;
    reader->incomplete |=
        is_shortage(directory_numbers(root->fd, HWMON_DIRECTORY, "hwmon", &hwmons));
    vector_each(hwmon, &hwmons) {
        char folder[FOLDER_SIZE], name[32];
        int chip = open_chip(root, *hwmon, folder);
        reader->incomplete |= is_shortage(chip);
        file_read_first_line(chip, "name", name, sizeof name);
        if (equals(name, "coretemp"))
            add_coretemp(reader, chip, folder, package++);
        else if (equals(name, "k10temp") || equals(name, "zenpower"))
            add_temperature_sensor(reader, folder, amd_channel(chip), package++, NO_READING);
        else if (starts_with(name, "cpu") || equals(name, "soc_thermal"))
            add_temperature_sensor(reader, folder, 1, NO_READING, NO_READING);
        file_close(&chip);
    }
    vector_free(&hwmons);
}

static void read_cpuinfo(struct sensor_reader *reader, const struct sysroot *root)
{
    struct buffer text = {0};
    struct cpu_sensors *cpu = NULL;
    file_read_all(root->proc, "cpuinfo", &text, FILE_SIZE_LIMIT);
    for (const char *line = text.bytes; line; line = next_line(line)) {
        const char *at = line;
        uint64_t id;
        double megahertz;
        if (scan_literal(&at, "processor") && scan_literal(&at, ":") && scan_u64(&at, &id))
            cpu = vector_search(&reader->cpus, &(int){(int)id}, compare_ints);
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

static void read_sensors(void *work)
{
    struct sensor_reader *reader = work;
    const struct sysroot *root = &reader->root;
    int64_t began_ns = monotonic_ns();
    bool has_cpufreq = false;
    vector_each(cpu, &reader->cpus) {
        cpu->millidegrees = NO_READING;
        cpu->kilohertz = reader->may_have_cpufreq
                             ? cpu_number(root, cpu->cpu, "cpufreq/scaling_cur_freq")
                             : NO_READING;
        has_cpufreq |= cpu->kilohertz != NO_READING;
    }
    if (!has_cpufreq)
        read_cpuinfo(reader, root);

    /* A package's sensor comes before those of its cores, so a core's own value replaces it. */
    vector_each(sensor, &reader->temperature_sensors) {
        int64_t millidegrees;
        if (file_read_integer(root->fd, sensor->path, &millidegrees) < 0)
            continue;
        vector_each(cpu, &reader->cpus)
            if (covers(sensor->package, cpu->package) && covers(sensor->core, cpu->core))
                cpu->millidegrees = millidegrees;
    }
    reader->took_ns = monotonic_ns() - began_ns;
}

static void take_sensors(void *context, void *work)
{
    struct sensors *sensors = context;
    const struct sensor_reader *reader = work;
    vector_copy(&sensors->cpus, &reader->cpus);
    sensors->min_period_ns = MIN(reader->took_ns * PERIOD_FACTOR, MAX_PERIOD);
    sensors->reason.code = REASON_NONE;
}

static void release_reader(void *work)
{
    struct sensor_reader *reader = work;
    vector_each(sensor, &reader->temperature_sensors)
        free(sensor->path);
    vector_free(&reader->temperature_sensors);
    vector_free(&reader->cpus);
    sysroot_close(&reader->root);
    free(reader);
}

void sensors_discover(struct sensors *sensors, const struct sysroot *root, const int_vector *cpus)
{
    static const struct background_ops ops = {read_sensors, take_sensors, release_reader};
    struct sensor_reader *reader = xcalloc(1, sizeof *reader);
    sensors_free(sensors);
    reader->root = sysroot_copy(root);
    vector_each(cpu, cpus) {
        char path[96];
        vector_push(&reader->cpus,
                    (struct cpu_sensors){
                        .cpu = *cpu,
                        .node = NO_READING,
                        .package = cpu_number(root, *cpu, "topology/physical_package_id"),
                        .core = cpu_number(root, *cpu, "topology/core_id"),
                        .kilohertz = NO_READING,
                        .millidegrees = NO_READING,
                    });
        if (!reader->may_have_cpufreq)
            reader->may_have_cpufreq =
                file_exists(root->fd, FORMAT(path, CPU_DIRECTORY "/cpu%d/cpufreq", *cpu));
    }
    find_nodes(reader, root);
    find_temperature_sensors(reader, root);
    *sensors = (struct sensors){
        .background = background_new(&ops, reader),
        .incomplete = reader->incomplete || reader->root.proc < 0,
        .reason = {REASON_PENDING,
                   "still being read: the kernel is slow to give clock speeds or temperatures"},
    };
    vector_copy(&sensors->cpus, &reader->cpus);
}

void sensors_update(struct sensors *sensors, const struct sample_context *ctx, int64_t period_ns)
{
    if (!sensors->background)
        return;
    background_collect(sensors->background, sensors);
    int64_t running_ns = background_running_ns(sensors->background);
    if (running_ns > OVERDUE) {
        reason_set(&sensors->reason, REASON_TIMED_OUT,
                   "the kernel does not answer a read of a clock speed or temperature");
        vector_each(cpu, &sensors->cpus)
            cpu->kilohertz = cpu->millidegrees = NO_READING;
    }
    if (sample_due(ctx, &sensors->asked_ns, MAX(period_ns, sensors->min_period_ns)))
        background_read(sensors->background, sample_wait_ns(ctx), sensors);
}

void sensors_free(struct sensors *sensors)
{
    background_free(sensors->background);
    vector_free(&sensors->cpus);
    *sensors = (struct sensors){0};
}
