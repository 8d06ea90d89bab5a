/* pcm-sensor-server's Prometheus text and JSON. */
#include "output/pcm/pcm.h"
#include "util/clock.h"
#include "util/json_writer.h"
#include "util/units.h"

#define DECIMALS 3

/*
 * pcm-sensor-server gives no types either. With types, `promtool check metrics` would reject the
 * names.
 */
#define UNTYPED "untyped"

static void object_labels(struct buffer *labels, const struct pcm_object *object, bool uncore)
{
    buffer_clear(labels);
    if (object->scope == PCM_SYSTEM)
        buffer_printf(labels, "aggregate=\"system\"");
    else
        buffer_printf(labels, "socket=\"%d\"", object->socket);
    if (object->scope == PCM_THREAD)
        buffer_printf(labels, ",core=\"%d\",thread=\"%d\"", object->core, object->thread);
    else if (object->scope == PCM_SOCKET && !uncore)
        label_add(labels, "aggregate", "socket");
}

void expose_pcm(struct exposition *exposition, const struct pcm_report *report, bool with_interval)
{
    struct buffer labels = {0};
    if (with_interval) {
        int64_t microseconds = report->interval_ns / MICROSECOND;
        expose_family(exposition, "Measurement_Interval_in_us", UNTYPED,
                      "The time that these values cover.");
        expose_sample(exposition, NULL, (double)microseconds);
    }
    expose_family(exposition, "Number_of_sockets", UNTYPED, "Sockets with a CPU online.");
    expose_sample(exposition, NULL, report->sockets);
    expose_family(exposition, "OS_ID", UNTYPED, "The Linux CPU number of a hardware thread.");
    vector_each(object, &report->objects) {
        object_labels(&labels, object, false);
        if (object->scope == PCM_THREAD)
            expose_sample(exposition, labels.bytes, object->cpu);
    }
    for (int i = 0; i < PCM_METRICS; i++) {
        const struct pcm_metric *metric = &pcm_metrics[i];
        if (metric->kind == PCM_FREQUENCY) /* pcm-sensor-server has this only in JSON */
            continue;
        if (!equals(metric->name, exposition->name))
            expose_family(exposition, metric->name, UNTYPED, metric->help);
        vector_each(object, &report->objects) {
            if (!(object->known & BIT(i)))
                continue;
            object_labels(&labels, object, metric->group == PCM_UNCORE);
            label_add(&labels, "source", metric->group == PCM_UNCORE ? "uncore" : "core");
            label_add(&labels, "index", metric->index);
            expose_sample(exposition, labels.bytes, object->values[i]);
        }
    }
    buffer_free(&labels);
}

static void print_metric(struct json_writer *json, const struct pcm_metric *metric, double value)
{
    char key[64], number[NUMBER_SIZE];
    if (metric->index)
        FORMAT(key, "%s[%s]", metric->name, metric->index);
    else
        FORMAT(key, "%s", metric->name);
    for (char *underscore = key; (underscore = strchr(underscore, '_'));)
        *underscore = ' ';
    bool fractional = metric->kind == PCM_SHARE || metric->has_decimals;
    json_literal(json, key, format_fixed(number, value, fractional * DECIMALS));
}

static void print_group(struct json_writer *json, const struct pcm_object *object,
                        enum pcm_group group)
{
    static const char *const names[] = {[PCM_CORE] = "Core Counters",
                                        [PCM_ENERGY] = "Energy Counters",
                                        [PCM_BANDWIDTH] = "Core Memory Bandwidth Counters",
                                        [PCM_UNCORE] = "Uncore Counters"};
    json_begin_object(json, names[group]);
    for (int i = 0; i < PCM_METRICS; i++) {
        const struct pcm_metric *metric = &pcm_metrics[i];
        if (metric->group == group && metric->kind != PCM_TICKS && object->known & BIT(i))
            print_metric(json, metric, object->values[i]);
    }
    json_end_object(json);
}

static void print_core_groups(struct json_writer *json, const struct pcm_object *object)
{
    for (enum pcm_group group = PCM_CORE; group < PCM_UNCORE; group++)
        print_group(json, object, group);
}

/* Prints the core whose first thread is `first`. Returns the entry after its last thread. */
static const struct pcm_object *print_core(struct json_writer *json, const struct pcm_object *first)
{
    const struct pcm_object *end = first + 1;
    while (end->thread)
        end++;
    json_begin_object(json, NULL);
    json_string(json, "Object", "Core");
    json_integer(json, "Number of threads", end - first);
    json_begin_array(json, "Threads");
    for (const struct pcm_object *thread = first; thread < end; thread++) {
        json_begin_object(json, NULL);
        json_string(json, "Object", "HyperThread");
        json_integer(json, "Thread ID", thread->thread);
        json_integer(json, "OS ID", thread->cpu);
        print_core_groups(json, thread);
        json_end_object(json);
    }
    json_end_array(json);
    json_integer(json, "Core ID", first->core);
    json_integer(json, "HW Core ID", first->hardware_core);
    json_integer(json, "Socket ID", first->socket);
    json_end_object(json);
    return end;
}

static void print_aggregates(struct json_writer *json, const struct pcm_object *object,
                             const char *uncore_key)
{
    json_begin_object(json, uncore_key);
    print_group(json, object, PCM_UNCORE);
    json_end_object(json);
    json_begin_object(json, "Core Aggregate");
    print_core_groups(json, object);
    json_end_object(json);
}

/* Prints the socket whose first thread is `first`. Returns the entry after the socket's own. */
static const struct pcm_object *print_socket(struct json_writer *json,
                                             const struct pcm_object *first)
{
    const struct pcm_object *socket = first;
    while (socket->scope == PCM_THREAD)
        socket++;
    json_begin_object(json, NULL);
    json_string(json, "Object", "Socket");
    json_integer(json, "Socket ID", socket->socket);
    json_integer(json, "Number of cores", socket[-1].core + 1);
    json_begin_array(json, "Cores");
    while (first < socket)
        first = print_core(json, first);
    json_end_array(json);
    print_aggregates(json, socket, "Uncore");
    json_end_object(json);
    return socket + 1;
}

void print_pcm_json(struct buffer *out, const struct pcm_report *report)
{
    const struct pcm_object *object = report->objects.items;
    struct json_writer json = {out};
    json_begin_object(&json, NULL);
    json_integer(&json, "Interval us", report->interval_ns / MICROSECOND);
    json_string(&json, "Object", "SystemRoot");
    json_integer(&json, "Number of sockets", report->sockets);
    json_begin_array(&json, "Sockets");
    while (object->scope != PCM_SYSTEM)
        object = print_socket(&json, object);
    json_end_array(&json);
    print_aggregates(&json, object, "Uncore Aggregate");
    json_end_object(&json);
    json_end_line(&json);
}
