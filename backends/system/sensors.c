#include "backends/system/sensors.h"

#include <math.h>

#include "backends/system/temperatures.h"
#include "util/parse.h"

#define CPU_DIRECTORY "sys/devices/system/cpu"
#define NODE_DIRECTORY "sys/devices/system/node"

/*
 * On x86 Linux 4.13 to 5.18, reading a CPU's clock speed interrupts that CPU and sleeps for 10 to
 * 20 ms. On Arm with CPPC it asks the firmware. So the slower a read is, the less often it runs.
 */
#define PERIOD_FACTOR 10
#define MAX_PERIOD (60 * SECOND)
#define OVERDUE (60 * SECOND)

/* The data of the background thread. */
struct sensor_reader {
    struct sysroot root;
    VECTOR(struct cpu_sensors) cpus;
    struct temperatures temperatures;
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

static void read_sensors(void *work)
{
    struct sensor_reader *reader = work;
    const struct sysroot *root = &reader->root;
    int64_t began_ns = monotonic_ns();
    bool has_cpufreq = false;
    vector_each(cpu, &reader->cpus) {
        cpu->kilohertz = reader->may_have_cpufreq
                             ? cpu_number(root, cpu->cpu, "cpufreq/scaling_cur_freq")
                             : NO_READING;
        has_cpufreq |= cpu->kilohertz != NO_READING;
    }
    if (!has_cpufreq)
        read_cpuinfo(reader, root);

    temperatures_read(&reader->temperatures, root, reader->cpus.items, reader->cpus.count);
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
    temperatures_free(&reader->temperatures);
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
                        .die = cpu_number(root, *cpu, "topology/die_id"),
                        .core = cpu_number(root, *cpu, "topology/core_id"),
                        .kilohertz = NO_READING,
                        .millidegrees = NO_READING,
                    });
        if (!reader->may_have_cpufreq)
            reader->may_have_cpufreq =
                file_exists(root->fd, FORMAT(path, CPU_DIRECTORY "/cpu%d/cpufreq", *cpu));
    }
    find_nodes(reader, root);
    temperatures_discover(&reader->temperatures, root, reader->cpus.items, reader->cpus.count);
    *sensors = (struct sensors){
        .background = background_new(&ops, reader),
        .incomplete =
            reader->incomplete || reader->temperatures.incomplete || reader->root.proc < 0,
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
