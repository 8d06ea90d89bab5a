/* pcm-sensor-server's Prometheus text and JSON. */
#include "output/pcm/pcm.h"
#include "util/clock.h"
#include "util/units.h"

#define DECIMALS 3

/* As in that server, nothing has a type: `promtool check metrics` would object to these names. */
#define UNTYPED "untyped"

static void place_labels(struct buffer *labels, const struct pcm_place *place, bool uncore)
{
    buffer_clear(labels);
    if (place->scope == PCM_SYSTEM)
        buffer_printf(labels, "aggregate=\"system\"");
    else
        buffer_printf(labels, "socket=\"%d\"", place->socket);
    if (place->scope == PCM_THREAD)
        buffer_printf(labels, ",core=\"%d\",thread=\"%d\"", place->core, place->thread);
    else if (place->scope == PCM_SOCKET && !uncore)
        label_add(labels, "aggregate", "socket");
}

void expose_pcm(struct exposition *exposition, const struct pcm_report *report, bool with_interval)
{
    struct buffer labels = {0};
    if (with_interval) {
        int64_t microseconds = report->interval_ns / MICROSECOND;
        expose_family(exposition, "Measurement_Interval_in_us", UNTYPED, "The time covered.");
        expose_sample(exposition, NULL, (double)microseconds);
    }
    expose_family(exposition, "Number_of_sockets", UNTYPED, "Sockets with a CPU online.");
    expose_sample(exposition, NULL, report->sockets);
    expose_family(exposition, "OS_ID", UNTYPED, "Linux's number for a hardware thread.");
    vector_each(place, &report->places) {
        place_labels(&labels, place, false);
        if (place->scope == PCM_THREAD)
            expose_sample(exposition, labels.bytes, place->cpu);
    }
    for (int i = 0; i < PCM_FIGURES; i++) {
        const struct pcm_figure *figure = &pcm_figures[i];
        if (figure->nature == PCM_FREQUENCY) /* only its JSON has that */
            continue;
        if (!equals(figure->name, exposition->name))
            expose_family(exposition, figure->name, UNTYPED, figure->help);
        vector_each(place, &report->places) {
            if (!(place->known & BIT(i)))
                continue;
            place_labels(&labels, place, figure->group == PCM_UNCORE);
            label_add(&labels, "source", figure->group == PCM_UNCORE ? "uncore" : "core");
            label_add(&labels, "index", figure->index);
            expose_sample(exposition, labels.bytes, place->values[i]);
        }
    }
    buffer_free(&labels);
}

/* Before a member or an item, unless it is the first. */
static void separate(struct buffer *out)
{
    buffer_repeat(out, ',', !strchr("{[", out->bytes[out->length - 1]));
}

static void print_group(struct buffer *out, const struct pcm_place *place, enum pcm_group group)
{
    static const char *const names[] = {[PCM_CORE] = "Core Counters",
                                        [PCM_ENERGY] = "Energy Counters",
                                        [PCM_BANDWIDTH] = "Core Memory Bandwidth Counters",
                                        [PCM_UNCORE] = "Uncore Counters"};
    separate(out);
    buffer_printf(out, "\"%s\":{", names[group]);
    for (int i = 0; i < PCM_FIGURES; i++) {
        const struct pcm_figure *figure = &pcm_figures[i];
        char number[NUMBER_SIZE];
        if (figure->group != group || figure->nature == PCM_TICKS || !(place->known & BIT(i)))
            continue;
        separate(out);
        buffer_add_char(out, '"');
        for (const char *letter = figure->name; *letter; letter++)
            buffer_add_char(out, (char)(*letter == '_' ? ' ' : *letter));
        if (figure->index)
            buffer_printf(out, "[%s]", figure->index);
        bool fractional = figure->nature == PCM_SHARE || strstr(figure->name, "Joules");
        buffer_printf(out, "\":%s", format_fixed(number, place->values[i], fractional * DECIMALS));
    }
    buffer_add_char(out, '}');
}

static void print_core_groups(struct buffer *out, const struct pcm_place *place)
{
    for (enum pcm_group group = PCM_CORE; group < PCM_UNCORE; group++)
        print_group(out, place, group);
}

/* These print what begins at `first`, and return what follows it. */
static const struct pcm_place *print_core(struct buffer *out, const struct pcm_place *first)
{
    const struct pcm_place *end = first + 1;
    while (end->thread)
        end++;
    separate(out);
    buffer_printf(out, "{\"Object\":\"Core\",\"Number of threads\":%td,\"Threads\":[", end - first);
    for (const struct pcm_place *thread = first; thread < end; thread++) {
        separate(out);
        buffer_printf(out, "{\"Object\":\"HyperThread\",\"Thread ID\":%d,\"OS ID\":%d",
                      thread->thread, thread->cpu);
        print_core_groups(out, thread);
        buffer_add_char(out, '}');
    }
    buffer_printf(out, "],\"Core ID\":%d,\"HW Core ID\":%d,\"Socket ID\":%d}", first->core,
                  first->hardware_core, first->socket);
    return end;
}

static void print_aggregates(struct buffer *out, const struct pcm_place *place, const char *uncore)
{
    buffer_printf(out, ",\"%s\":{", uncore);
    print_group(out, place, PCM_UNCORE);
    buffer_add_string(out, "},\"Core Aggregate\":{");
    print_core_groups(out, place);
    buffer_add_string(out, "}}");
}

static const struct pcm_place *print_socket(struct buffer *out, const struct pcm_place *first)
{
    const struct pcm_place *socket = first;
    while (socket->scope == PCM_THREAD)
        socket++;
    separate(out);
    buffer_printf(out, "{\"Object\":\"Socket\",\"Socket ID\":%d,\"Number of cores\":%d,\"Cores\":[",
                  socket->socket, socket[-1].core + 1);
    while (first < socket)
        first = print_core(out, first);
    buffer_add_char(out, ']');
    print_aggregates(out, socket, "Uncore");
    return socket + 1;
}

void print_pcm_json(struct buffer *out, const struct pcm_report *report)
{
    const struct pcm_place *place = report->places.items;
    buffer_printf(out, "{\"Interval us\":%lld,\"Object\":\"SystemRoot\",\"Number of sockets\":%d,",
                  (long long)(report->interval_ns / MICROSECOND), report->sockets);
    buffer_add_string(out, "\"Sockets\":[");
    while (place->scope != PCM_SYSTEM)
        place = print_socket(out, place);
    buffer_add_char(out, ']');
    print_aggregates(out, place, "Uncore Aggregate");
    buffer_add_char(out, '\n');
}
