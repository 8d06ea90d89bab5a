/* The `system` table's identity and CPU time, and the `cpus` table. */
#include "backends/backend.h"
#include "backends/system/sensors.h"
#include "util/parse.h"

#define SENSOR_PERIOD (5 * SECOND)

/* Both tables begin with these columns, so that set_ticks can fill either. */
enum {
    ALL_TICKS,
    BUSY,
    USER,
    NICE,
    KERNEL,
    IOWAIT,
    IRQ,
    SOFTIRQ,
    STEAL,
    FREQUENCY,
    TEMPERATURE,
    SHARED
};
enum {
    CPU_ID = SHARED,
    CPU_NODE,
    CPU_PACKAGE,
    CPU_CORE
};
enum {
    HOST = SHARED,
    KERNEL_RELEASE,
    UPTIME,
    CPU_COUNT,
    SWITCHES,
    FORKS,
    RUNNING,
    BLOCKED
};

#define NO_TICK "this interval had no clock tick, or there is no earlier sample"
#define NO_FREQUENCY "neither cpufreq nor /proc/cpuinfo gives a clock speed"
#define NO_TEMPERATURE_SENSOR \
    "hwmon has no CPU temperature sensor on this machine, and no thermal zone has one"

#define SHARE_OF_TICKS(name, header, help, rank, ...)                        \
    {                                                                        \
        name, header, KIND_RATIO, UNIT_PERCENT, help, "/proc/stat", NO_TICK, \
            .scale = 100, .per = ALL_TICKS, .priority = (rank), __VA_ARGS__  \
    }

// clang-format off
#define TICK_COLUMNS(prefix)                                                                       \
    [USER] = SHARE_OF_TICKS(prefix "user_percent", "USER%",                                        \
        "Time in user mode, including niced programs and virtual machines", 8),                    \
    [NICE] = SHARE_OF_TICKS(prefix "nice_percent", "NICE%",                                        \
        "The part of user time spent on programs with a positive nice value", 0),                  \
    [KERNEL] = SHARE_OF_TICKS(prefix "system_percent", "SYS%", "Time in the kernel", 8),           \
    [IOWAIT] = SHARE_OF_TICKS(prefix "iowait_percent", "IOWAIT%",                                  \
        "Time idle while a task waits for a disk", 7),                                             \
    [IRQ] = SHARE_OF_TICKS(prefix "irq_percent", "IRQ%",                                           \
        "Time handling hard and soft interrupts", 6),                                              \
    [SOFTIRQ] = SHARE_OF_TICKS(prefix "softirq_percent", "SOFT%",                                  \
        "The part of interrupt time spent on soft interrupts", 0),                                 \
    [STEAL] = SHARE_OF_TICKS(prefix "steal_percent", "STEAL%",                                     \
        "Time in which the hypervisor ran something else on this machine's CPUs", 6)

static const struct column system_columns[] = {
    [ALL_TICKS] = {"ticks", "TICKS", KIND_RATE, .flags = COLUMN_INTERNAL,
        .metric = {.name = "cpu_elapsed_seconds_total",
                   .help = "Total time of all CPUs, including idle time", .in_ticks = true}},
    TICK_COLUMNS("cpu_"),
    [BUSY] = SHARE_OF_TICKS("cpu_percent", "CPU%",
        "Busy time, without idle time and waits for a disk; 100 is all CPUs", 9,
        .flags = COLUMN_SATURATION, .highlight = HIGHLIGHT_CPU,
        .metric.help = "Busy time, without idle time and waits for a disk"),
    [FREQUENCY] = {"cpu_frequency_hertz", "FREQ", KIND_GAUGE, UNIT_HERTZ,
        "The mean clock speed of all CPUs", "cpufreq, else /proc/cpuinfo", NO_FREQUENCY,
        .scale = 1e3},
    [TEMPERATURE] = {"cpu_temperature_celsius", "TEMP", KIND_GAUGE, UNIT_CELSIUS,
        "The temperature of the hottest CPU", "hwmon", NO_TEMPERATURE_SENSOR, .scale = 1e-3},
    [HOST] = {"hostname", "HOST", KIND_TEXT, UNIT_ID,
        "The machine's name", "/proc/sys/kernel/hostname", .holds = HOLDS_NAME},
    [KERNEL_RELEASE] = {"kernel", "KERNEL", KIND_TEXT, UNIT_ID,
        "The kernel's release", "/proc/sys/kernel/osrelease", .holds = HOLDS_NAME},
    [UPTIME] = {"uptime_seconds", "UP", KIND_AGE, UNIT_SECONDS,
        "Time since boot, including time in suspend", "the boot clock"},
    [CPU_COUNT] = {"cpu_count", "CPUS", KIND_GAUGE, UNIT_COUNT,
        "CPUs online", "/proc/stat", .metric.name = "cpus"},
    [SWITCHES] = {"context_switches_per_second", "CTXSW/s", KIND_RATE, UNIT_COUNT,
        "Context switches", "/proc/stat"},
    [FORKS] = {"forks_per_second", "FORKS/s", KIND_RATE, UNIT_COUNT,
        "New processes and threads", "/proc/stat"},
    [RUNNING] = {"running_threads", "RUNNING", KIND_GAUGE, UNIT_COUNT,
        "Threads on a CPU or waiting for one, including hwtop's own threads", "/proc/stat"},
    [BLOCKED] = {"blocked_threads", "BLOCKED", KIND_GAUGE, UNIT_COUNT,
        "Threads waiting for a disk", "/proc/stat"},
};

static const struct column cpu_columns[] = {
    [ALL_TICKS] = {"ticks", "TICKS", KIND_RATE, .flags = COLUMN_INTERNAL,
        .metric = {.name = "elapsed_seconds_total",
                   .help = "Total time of the CPU, including idle time", .in_ticks = true}},
    TICK_COLUMNS(""),
    [BUSY] = SHARE_OF_TICKS("busy_percent", "BUSY%",
        "Busy time, without idle time and waits for a disk", 9, .highlight = HIGHLIGHT_CPU),
    [FREQUENCY] = {"frequency_hertz", "FREQ", KIND_GAUGE, UNIT_HERTZ,
        "Clock speed", "cpufreq, else /proc/cpuinfo", NO_FREQUENCY,
        .scale = 1e3, .flags = COLUMN_OPTIONAL, .priority = 5},
    [TEMPERATURE] = {"temperature_celsius", "TEMP", KIND_GAUGE, UNIT_CELSIUS,
        "The temperature of the core, or else of its die or package", "hwmon", NO_TEMPERATURE_SENSOR,
        .scale = 1e-3, .flags = COLUMN_OPTIONAL, .priority = 4},
    [CPU_ID] = {"cpu", "CPU", KIND_GAUGE, UNIT_ID,
        "The CPU's number", "/proc/stat",
        .flags = COLUMN_SEARCHED, .priority = 10, .after = "ticks"},
    [CPU_NODE] = {"numa_node", "NODE", KIND_GAUGE, UNIT_ID,
        "The CPU's NUMA node", "/sys/devices/system/node", "the kernel has no NUMA support",
        .flags = COLUMN_OPTIONAL, .priority = 3, .after = "cpu"},
    [CPU_PACKAGE] = {"package", "PKG", KIND_GAUGE, UNIT_ID,
        "The CPU's socket", "sysfs topology", .priority = 1, .after = "numa_node"},
    [CPU_CORE] = {"core", "CORE", KIND_GAUGE, UNIT_ID,
        "The CPU's core within the socket", "sysfs topology", .priority = 1, .after = "package"},
};
// clang-format on

static const struct table_spec system_spec = {
    .name = "system",
    .help = "The machine as a whole.",
    COLUMNS(system_columns),
    .single = true,
};

static const struct table_spec cpus_spec = {
    .name = "cpus",
    .help = "Each CPU that is online.",
    COLUMNS(cpu_columns),
    .metrics = {.prefix = "cpu", .labels = {"cpu"}},
};

/* The fields of a "cpu" line. Guest time is already part of user and nice. */
enum {
    T_USER,
    T_NICE,
    T_SYSTEM,
    T_IDLE,
    T_IOWAIT,
    T_IRQ,
    T_SOFTIRQ,
    T_STEAL,
    TICK_FIELDS
};

struct cpu_ticks {
    int cpu;
    uint64_t raw[TICK_FIELDS];
    uint64_t risen[TICK_FIELDS]; /* never falls, although idle and iowait can */
};

struct state {
    struct kept_file stat;
    struct buffer text;
    VECTOR(struct cpu_ticks) cpus, earlier;
    uint64_t total[TICK_FIELDS]; /* the sum of each CPU's rises, so hotplug causes no spike */
    struct sensors sensors;
    int64_t names_read_ns;
    struct text *host, *release;
};

static void open_cpus(void *memory, const struct sysroot *root)
{
    ((struct state *)memory)->stat = KEPT_FILE("proc/stat");
}

static void close_cpus(void *memory)
{
    struct state *state = memory;
    file_close(&state->stat.fd);
    buffer_free(&state->text);
    vector_free(&state->cpus);
    vector_free(&state->earlier);
    sensors_free(&state->sensors);
    text_unref(state->host);
    text_unref(state->release);
}

/* Returns whether the set of CPUs has changed. */
static bool parse_ticks(struct state *state)
{
    vector_swap(&state->cpus, &state->earlier);
    state->cpus.count = 0;
    bool changed = false;
    for (const char *line = state->text.bytes; line && starts_with(line, "cpu");
         line = next_line(line)) {
        const char *at = line + strlen("cpu");
        struct cpu_ticks cpu = {0};
        uint64_t id;
        if (*at == ' ' || !scan_u64(&at, &id) || scan_numbers(&at, cpu.raw, TICK_FIELDS) <= T_IDLE)
            continue;
        cpu.cpu = (int)id;
        const struct cpu_ticks *earlier = vector_search(&state->earlier, &cpu, compare_ints);
        for (int i = 0; earlier && i < TICK_FIELDS; i++) {
            uint64_t step = rise(earlier->raw[i], cpu.raw[i]);
            cpu.risen[i] = earlier->risen[i] + step;
            state->total[i] += step;
        }
        changed |= !earlier;
        vector_push(&state->cpus, cpu);
    }
    return changed || state->cpus.count != state->earlier.count;
}

static void set_ticks(struct row *row, const uint64_t ticks[TICK_FIELDS])
{
    uint64_t all = 0;
    for (int i = 0; i < TICK_FIELDS; i++)
        all += ticks[i];
    row_set_counter(row, ALL_TICKS, all);
    row_set_counter(row, BUSY, all - ticks[T_IDLE] - ticks[T_IOWAIT]);
    row_set_counter(row, USER, ticks[T_USER] + ticks[T_NICE]);
    row_set_counter(row, NICE, ticks[T_NICE]);
    row_set_counter(row, KERNEL, ticks[T_SYSTEM]);
    row_set_counter(row, IOWAIT, ticks[T_IOWAIT]);
    row_set_counter(row, IRQ, ticks[T_IRQ] + ticks[T_SOFTIRQ]);
    row_set_counter(row, SOFTIRQ, ticks[T_SOFTIRQ]);
    row_set_counter(row, STEAL, ticks[T_STEAL]);
}

static void set_reading(struct row *row, int column, int64_t reading)
{
    if (reading != NO_READING)
        row_set(row, column, reading);
}

static void read_name(const struct sysroot *root, const char *path, const char *fallback,
                      struct text **name)
{
    char line[256];
    if (file_read_first_line(root->fd, path, line, sizeof line) == 0 ||
        (fallback && file_read_first_line(root->fd, fallback, line, sizeof line) == 0))
        text_assign(name, line);
}

static void refresh_sensors_and_names(struct state *state, struct sample_context *ctx,
                                      bool cpus_changed)
{
    if (cpus_changed || state->sensors.incomplete) {
        int_vector ids = {0};
        vector_each(cpu, &state->cpus)
            vector_push(&ids, cpu->cpu);
        sensors_discover(&state->sensors, ctx->root, &ids);
        vector_free(&ids);
    }
    int64_t period_ns = sample_wants(ctx, &cpus_spec) ? SECOND : SENSOR_PERIOD;
    sensors_update(&state->sensors, ctx, period_ns);
    if (!sample_due(ctx, &state->names_read_ns, period_ns))
        return;
    /* procfs gives the hostname of the reading process. In a container, that is not the host's. */
    const char *from_kernel = "proc/sys/kernel/hostname";
    if (ctx->root->live)
        read_name(ctx->root, from_kernel, NULL, &state->host);
    else
        read_name(ctx->root, "etc/hostname", from_kernel, &state->host);
    read_name(ctx->root, "proc/sys/kernel/osrelease", NULL, &state->release);
}

static void fill_cpus(const struct state *state, struct table *table, struct row *system)
{
    int64_t kilohertz = 0, clocks = 0, hottest = NO_READING;
    for (size_t i = 0; i < state->cpus.count; i++) {
        const struct cpu_sensors *sensors = &state->sensors.cpus.items[i];
        struct row *row = table_add(table, (struct key){.id = (uint64_t)sensors->cpu});
        row_set(row, CPU_ID, sensors->cpu);
        set_ticks(row, state->cpus.items[i].risen);
        set_reading(row, CPU_NODE, sensors->node);
        set_reading(row, CPU_PACKAGE, sensors->package);
        set_reading(row, CPU_CORE, sensors->core);
        set_reading(row, FREQUENCY, sensors->kilohertz);
        set_reading(row, TEMPERATURE, sensors->millidegrees);
        kilohertz += row_number(row, FREQUENCY);
        clocks += row_has(row, FREQUENCY);
        hottest = MAX(hottest, sensors->millidegrees);
    }
    set_ticks(system, state->total);
    row_set(system, CPU_COUNT, (int64_t)state->cpus.count);
    set_reading(system, FREQUENCY, clocks ? kilohertz / clocks : NO_READING);
    set_reading(system, TEMPERATURE, hottest);
}

static void sample_cpus(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    int result = sysroot_reread(ctx->root, &state->stat, &state->text);
    struct table *system = sample_begin(ctx, &system_spec), *cpus = sample_begin(ctx, &cpus_spec);
    refresh_sensors_and_names(state, ctx, parse_ticks(state));

    struct row *row = table_add(system, (struct key){0});
    row_set_text(row, HOST, state->host);
    row_set_text(row, KERNEL_RELEASE, state->release);
    if (ctx->uptime_ns >= 0)
        row_set(row, UPTIME, 0);
    if (!state->cpus.count) {
        table_set_unreadable(system, WHOLE_TABLE, WHOLE_TABLE, state->stat.path, result);
        table_set_unreadable(cpus, WHOLE_TABLE, WHOLE_TABLE, state->stat.path, result);
        return;
    }
    fill_cpus(state, cpus, row);
    table_set_reason(system, FREQUENCY, TEMPERATURE, &state->sensors.reason);
    table_set_reason(cpus, FREQUENCY, TEMPERATURE, &state->sensors.reason);

    /* Skip the interrupt counts, which can be tens of kilobytes long. */
    const char *tail = strstr(state->text.bytes, "\nctxt ");
    tail = tail ? tail : state->text.bytes;
    row_set_keyed(row, SWITCHES, tail, "ctxt ", 1);
    row_set_keyed(row, FORKS, tail, "processes ", 1);
    row_set_keyed(row, RUNNING, tail, "procs_running ", 1);
    row_set_keyed(row, BLOCKED, tail, "procs_blocked ", 1);
}

const struct backend cpu_backend = {
    .tables = {&system_spec, &cpus_spec},
    .state_size = sizeof(struct state),
    .open = open_cpus,
    .sample = sample_cpus,
    .close = close_cpus,
};
