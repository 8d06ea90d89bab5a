#include "output/metrics/mapping.h"

#define PER_SECOND "_per_second"

// clang-format off
/* The columns that tell a table's rows apart. Any other table goes by those that are searched. */
static const struct listing {
    const char *table, *prefix;
    const char *identity[6];
    const char *merged, *merged_help; /* rows with the same labels are counted under this name */
} listings[] = {
    {"cpus", "cpu", {"cpu"}},
    {"disks", "disk", {"name"}},
    {"interfaces", "interface", {"name"}},
    {"rdma_ports", "rdma", {"name", "port"}},
    {"filesystems", "filesystem", {"mount_point", "device", "type"}},
    {"programs", "program", {"name"}},
    {"cgroups", "cgroup", {"path", "container", "pod", "namespace"}},
    {"accelerators", "accelerator", {"bus_id", "index"}},
    {"accelerator_instances", "accelerator_instance", {"bus_id", "index", "instance"}},
    {"accelerator_clients", "accelerator_holder",
        {"bus_id", "index", "instance", "name", "evidence", "container"},
        "processes", "The processes of a program in a container that hold an accelerator."},
    {"counters", "pmu", {"scope", "target", "name", "event", "unit"}},
    {"cpu_counters", "cpu_pmu", {"cpu"}},
    {"sockets", "socket", {"socket"}},
    {"findings", "finding", {"kind", "severity", "subject", "container"},
        "active", "What is wrong now."},
};

enum use { AS_DECLARED, LEFT_OUT, A_COUNTER, A_GAUGE, A_STATE };

/* Where the rules would give a misleading name, or one that Prometheus's conventions forbid. */
static const struct exception {
    const char *table, *column; /* a NULL table stands for all */
    const char *name;
    enum use use;
    const char *help;
} exceptions[] = {
    {"system", "ticks", "cpu_elapsed_seconds_total", .help = "All CPUs' time, idle or not"},
    {"system", "cpu_count", "cpus"},
    {"system", "tcp_retransmit_percent", .use = LEFT_OUT}, /* both of its terms are served */
    {"cpus", "ticks", "elapsed_seconds_total", .help = "Its time, idle or not"},
    {"disks", "name", "device"},
    {"disks", "read_latency_seconds", "read_seconds_total",
        .help = "Time that reads took, queueing included"},
    {"disks", "write_latency_seconds", "write_seconds_total",
        .help = "Time that writes took, queueing included"},
    {"disks", "queue_length", "queue_seconds_total",
        .help = "Time that requests were queued or in flight, summed"},
    {"interfaces", "name", "device"},
    {"interfaces", "mtu_bytes", .use = A_GAUGE},
    {"rdma_ports", "name", "device"},
    {"programs", "name", "program"},
    {"programs", "exited_children_cpu_percent",
        .help = "CPU use of children that exited, less what was counted under their own names"},
    {"programs", "exited_children_read_bytes_per_second",
        .help = "Reads by children that exited, less what was counted under their own names"},
    {"programs", "exited_children_write_bytes_per_second",
        .help = "Writes by children that exited, less what was counted under their own names"},
    {"cgroups", "path", "cgroup"},
    {"cgroups", "name", .use = LEFT_OUT},
    {"cgroups", "periods", .help = "Periods of the tightest CPU quota in which it ran"},
    {"cgroups", "throttled_percent", "throttled_periods_total",
        .help = "Periods in which the tightest quota, its own or an ancestor's, ran out"},
    {"cgroups", "cpu_limit_percent", "cpu_limit_cores"},
    {"system", "own_cpu_limit_percent", "own_cpu_limit_cores"},
    {"accelerators", "throttle_reasons", .use = A_STATE},
    {"accelerators", "ecc_corrected_errors", .use = A_COUNTER},
    {"accelerators", "ecc_uncorrected_errors", .use = A_COUNTER},
    {"accelerators", "pcie_generation", .use = A_GAUGE},
    {"accelerators", "pcie_width", .use = A_GAUGE},
    {"accelerators", "pcie_max_generation", .use = A_GAUGE},
    {"accelerators", "pcie_max_width", .use = A_GAUGE},
    {"accelerators", "held_by", .use = LEFT_OUT},
    {"accelerator_clients", "name", "program"},
    {"counters", "count", .use = LEFT_OUT},
    {"counters", "count_per_second", "events_total",
        .help = "The event's count, scaled up where it was multiplexed"},
    {NULL, "bus_id", "device"},
    {NULL, "instance", "gpu_instance"}, /* Prometheus names the target `instance` and `job` */
    {NULL, "job", "job_name"},
    {NULL, "oom_kills", .use = A_COUNTER},
    {NULL, "state", .use = A_STATE},
    {NULL, "counter_running_percent", "counted_ratio",
        .help = "The least share of the time that any of its counters was on the PMU"},
    /* Sentences make poor labels. */
    {NULL, "note", .use = LEFT_OUT},
    {NULL, "counter_note", .use = LEFT_OUT},
};
// clang-format on

static const struct exception *exception_for(const struct field *field)
{
    static const struct exception none;
    array_each(exception, exceptions)
        if (equals(exception->column, field->column->name) &&
            (!exception->table || equals(exception->table, field->relation->spec->name)))
            return exception;
    return &none;
}

static void cut_suffix(char *name, const char *suffix)
{
    if (ends_with(name, suffix))
        name[strlen(name) - strlen(suffix)] = '\0';
}

static bool counts_ticks(const struct field *field)
{
    const struct column *column = field->column, *all = column - field->index;
    return equals(column->kind == KIND_RATIO ? all[column->per].name : column->name, "ticks");
}

/* These set the metric's reading and factor, cut `stem` short, and return the name's ending. */
static const char *as_counter(struct metric *metric, char *stem, const struct naming *naming)
{
    const struct column *column = metric->field->column;
    metric->reading = READ_COUNTER;
    metric->factor = column->scale != 0 ? column->scale : 1;
    cut_suffix(stem, PER_SECOND);
    cut_suffix(stem, "_percent");
    if (counts_ticks(metric->field)) {
        metric->factor = naming->tick_seconds;
        return "_seconds_total";
    }
    if (column->unit != UNIT_PERCENT)
        return "_total";
    metric->factor /= 100;
    cut_suffix(stem, "_time");
    /* A percentage of each second is seconds; one of another counter is in that counter's unit. */
    return column->kind == KIND_RATE ? "_seconds_total" : "_total";
}

static const char *as_gauge(struct metric *metric, char *stem)
{
    enum unit unit = metric->field->column->unit;
    metric->factor = unit == UNIT_PERCENT ? 0.01 : unit == UNIT_BITS ? 0.125 : 1;
    if (unit == UNIT_PERCENT) {
        cut_suffix(stem, "_percent");
        return "_ratio";
    }
    if (unit == UNIT_BITS) {
        cut_suffix(stem, "_bits" PER_SECOND);
        return "_bytes" PER_SECOND;
    }
    if (!ends_with(stem, PER_SECOND) || metric->field->column->kind != KIND_GAUGE)
        return "";
    /* A scrape would see one interval's rate and miss all the others. */
    metric->reading = READ_INTEGRAL;
    cut_suffix(stem, PER_SECOND);
    return "_total";
}

static char *describe(const struct field *field, const char *help)
{
    const char *scale = strstr(help, "; 100 is"); /* which is no longer so */
    int length = (int)(scale ? (size_t)(scale - help) : strlen(help));
    if (field_is_internal(field))
        return xformat("%.*s.", length, help);
    return xformat("%.*s (%s.%s).", length, help, field->relation->spec->name, field->column->name);
}

static void add_metric(struct subject *subject, const char *prefix, const struct field *field,
                       const struct naming *naming)
{
    const struct column *column = field->column;
    const struct exception *exception = exception_for(field);
    struct metric metric = {field, .reading = READ_STATE};
    char stem[96];
    FORMAT(stem, "%s", column->name);
    const char *ending = "";
    if (column->kind == KIND_RATE || column->kind == KIND_RATIO || exception->use == A_COUNTER) {
        ending = as_counter(&metric, stem, naming);
    } else if (column->kind != KIND_TEXT) {
        metric.reading = READ_VALUE;
        ending = as_gauge(&metric, stem);
    }
    metric.name = exception->name ? xformat("hwtop_%s_%s", prefix, exception->name)
                                  : xformat("hwtop_%s_%s%s", prefix, stem, ending);
    metric.help = describe(field, exception->help ? exception->help : column->help);
    vector_push(&subject->metrics, metric);
}

static void add_label(label_vector *labels, const struct field *field)
{
    const char *name = exception_for(field)->name;
    vector_push(labels, (struct label){field, name ? name : field->column->name});
}

static bool identifies(const struct subject *subject, const struct field *field)
{
    vector_each(label, &subject->identity)
        if (label->field == field)
            return true;
    return false;
}

static void add_field(struct subject *subject, const char *prefix, const struct field *field,
                      const struct naming *naming)
{
    const struct column *column = field->column;
    const struct exception *exception = exception_for(field);
    /* A total or a rate of another column is served as that column's counter. */
    if (exception->use == LEFT_OUT || identifies(subject, field) || column->kind == KIND_TOTAL ||
        column->kind == KIND_RATE_OF || (field_is_internal(field) && !exception->help) ||
        (is_command_line(field) && !naming->commands))
        return;
    if (exception->use != AS_DECLARED || (column->kind != KIND_TEXT && column->unit != UNIT_ID))
        add_metric(subject, prefix, field, naming);
    else if (!subject->merges)
        add_label(&subject->facts, field);
}

static const struct listing *listing_for(const struct table_spec *spec)
{
    array_each(listing, listings)
        if (equals(listing->table, spec->name))
            return listing;
    return NULL;
}

bool subject_init(struct subject *subject, const struct relation *relation,
                  const struct naming *naming)
{
    const struct table_spec *spec = relation->spec;
    const struct listing *listing = listing_for(spec);
    if (!listing && (spec->on_request || spec_is_momentary(spec) ||
                     (!spec->single && relation_field(relation, "pid"))))
        return false;

    const char *prefix = listing ? listing->prefix : spec->name;
    bool merges = listing && listing->merged;
    *subject = (struct subject){
        relation,
        .summary = xformat("hwtop_%s_%s", prefix, merges ? listing->merged : "info"),
        .summary_help = merges ? listing->merged_help : spec->help,
        .merges = merges,
    };
    for (size_t i = 0; listing && i < COUNT_OF(listing->identity) && listing->identity[i]; i++)
        add_label(&subject->identity, relation_field(relation, listing->identity[i]));
    vector_each(field, &relation->fields)
        if (!listing && !spec->single && field->column->flags & COLUMN_SEARCHED &&
            !is_command_line(field))
            add_label(&subject->identity, field);
    vector_each(field, &relation->fields)
        add_field(subject, prefix, field, naming);
    return true;
}

void subject_free(struct subject *subject)
{
    vector_each(metric, &subject->metrics) {
        free(metric->name);
        free(metric->help);
    }
    vector_free(&subject->metrics);
    vector_free(&subject->identity);
    vector_free(&subject->facts);
    free(subject->summary);
}
