#include "output/report/chrome_trace.h"

#include "output/report/report.h"
#include "util/json_writer.h"

/* A counter with more samples than it may have points shows the means of 2, 4, 8... samples. */
#define MAX_POINTS 16384
#define MAX_POINTS_OF_ALL_ROWS 65536    /* shared by the counters of all CPUs, or of all cards */
#define MAX_SLICES 10000                /* of processes; the busiest are kept */
#define MAX_BYTES_OF_COMMANDS (4 << 20) /* each slice gets an equal share */
#define PERCENT "Usage(%)"

/* Each track is a "process" in the trace. The first four have msprof's names and sort positions. */
enum track {
    CPU_TRACK = 9,
    MEMORY_TRACK,
    NETWORK_TRACK,
    DISK_TRACK,
    CARD_TRACK = 14,
    PROCESS_TRACK,
    ANNOTATION_TRACK,
    TRACKS
};

static const char *const track_names[TRACKS] = {[CPU_TRACK] = "CPU Usage",
                                                [MEMORY_TRACK] = "Memory Usage",
                                                [NETWORK_TRACK] = "Network Usage",
                                                [DISK_TRACK] = "Disk Usage",
                                                [CARD_TRACK] = "Accelerators",
                                                [PROCESS_TRACK] = "Processes",
                                                [ANNOTATION_TRACK] = "Findings and events"};

struct trace_point {
    int64_t start_ns; /* a viewer shows a counter's value from its event until the next one */
    struct mean value;
};

struct trace_counter {
    uint64_t id; /* first, for compare_u64s */
    enum track track;
    char name[NUMBER_SIZE];
    const char *unit;
    VECTOR(struct trace_point) points;
    uint64_t samples, samples_per_point;
};

static int pid_of(enum track track)
{
    return (int)track << 5 | 31;
}

/* Each event is an object on a line of its own. end_event closes it. */
static void begin_event(struct json_writer *json, const char *name, const char *phase,
                        enum track track, uint64_t thread)
{
    json_break_line(json);
    json_begin_object(json, NULL);
    json_string(json, "name", name);
    json_string(json, "ph", phase);
    json_integer(json, "pid", pid_of(track));
    json_unsigned(json, "tid", thread);
}

/* Closes the event's "args", which is always its last member, and the event. */
static void end_event(struct json_writer *json)
{
    json_end_object(json);
    json_end_object(json);
}

static int64_t wall_at(const struct run_summary *run, double clock)
{
    return run->period->from_ns + (int64_t)(fmin(clock, 9e8) * 1e9);
}

static void write_tracks(struct json_writer *json)
{
    for (enum track track = CPU_TRACK; track < TRACKS; track++) {
        if (!track_names[track])
            continue;
        begin_event(json, "process_name", "M", track, 0);
        json_begin_object(json, "args");
        json_string(json, "name", track_names[track]);
        end_event(json);

        begin_event(json, "process_sort_index", "M", track, 0);
        json_begin_object(json, "args");
        json_integer(json, "sort_index", track);
        end_event(json);
    }
}

/* Adds the counter if it is new. `number` tells it from the track's other counters. */
static struct trace_counter *find_counter(struct chrome_trace *trace, enum track track,
                                          uint64_t number, const char *name, const char *unit)
{
    uint64_t id = (uint64_t)track << 56 | number;
    size_t at = vector_lower_bound(&trace->counters, &id, compare_u64s);
    if (at == trace->counters.count || trace->counters.items[at].id != id) {
        vector_insert(&trace->counters, at,
                      (struct trace_counter){id, track, .unit = unit, .samples_per_point = 1});
        FORMAT(trace->counters.items[at].name, "%s", name);
    }
    return &trace->counters.items[at];
}

static void merge_pairs(struct trace_counter *counter)
{
    struct trace_point *points = counter->points.items;
    counter->points.count /= 2;
    counter->samples_per_point *= 2;
    for (size_t i = 0; i < counter->points.count; i++) {
        struct mean second = points[2 * i + 1].value;
        points[i] = points[2 * i];
        mean_add(&points[i].value, mean_of(second), second.weight);
    }
}

static void add_value(struct trace_counter *counter, const struct run_summary *run, double value,
                      size_t max_points)
{
    double seconds = to_seconds(run->last->interval_ns);
    if (counter->samples++ % counter->samples_per_point == 0) {
        if (counter->points.count + 2 > max_points && counter->points.count % 2 == 0)
            merge_pairs(counter);
        vector_push(&counter->points,
                    (struct trace_point){wall_at(run, run->period->clock - seconds)});
    }
    if (isfinite(value))
        mean_add(&counter->points.items[counter->points.count - 1].value, value, seconds);
}

static void add_each_row(struct chrome_trace *trace, const struct run_summary *run,
                         enum track track, const char *table, const char *kind, const char *index)
{
    const struct relation *relation = schema_relation(run->last->schema, table);
    const struct field *indexes = relation_field(relation, index);
    const struct field *busy = relation_field(relation, "busy_percent");
    const struct table *rows = run->last->now[relation->slot];
    for (size_t i = 0; i < table_size(rows); i++) {
        struct row_pair pair = row_pair_find(run->last, relation->slot, rows->rows.items[i]->key);
        int number = to_int(field_value(run->last, indexes, pair));
        char name[NUMBER_SIZE];
        if (track == CPU_TRACK || vector_search(&run->cards, &pair.now->key.id, compare_u64s))
            add_value(find_counter(trace, track, BIT(32) | (uint32_t)number,
                                   FORMAT(name, "%s %d", kind, number), PERCENT),
                      run, value_or(field_value(run->last, busy, pair), NAN),
                      CLAMP(MAX_POINTS_OF_ALL_ROWS / rows->rows.count, 4, MAX_POINTS));
    }
}

void chrome_trace_add(struct chrome_trace *trace, const struct run_summary *run)
{
    const struct period_series *of = run->series;
    const struct {
        enum track track;
        const char *name, *unit;
        double value;
    } counters[] = {
        {CPU_TRACK, "CPU Avg", PERCENT,
         of[USE_CPU].latest / run_summary_number(run, "system", "cpu_count", ONLY_ROW)},
        {MEMORY_TRACK, "Memory Usage", PERCENT,
         100 * of[USE_MEMORY].latest /
             run_summary_number(run, "system", "memory_total_bytes", ONLY_ROW)},
        {MEMORY_TRACK, "Memory", "KB", of[USE_MEMORY].latest / 1024},
        {NETWORK_TRACK, "Network Usage", PERCENT, 100 * of[MACHINE_LINKS].latest / run->link_speed},
        {NETWORK_TRACK, "Received", "KB/s", of[USE_RECEIVE].latest / 1024},
        {NETWORK_TRACK, "Sent", "KB/s", of[USE_TRANSMIT].latest / 1024},
        {DISK_TRACK, "Disk Read", "KB/s", of[USE_READ].latest / 1024},
        {DISK_TRACK, "Disk Write", "KB/s", of[USE_WRITE].latest / 1024},
        {CARD_TRACK, "Card Memory", "KB", of[USE_CARD_MEMORY].latest / 1024},
    };
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        add_value(find_counter(trace, counters[i].track, i, counters[i].name, counters[i].unit),
                  run, counters[i].value, MAX_POINTS);
    if (run->subject == OF_MACHINE)
        add_each_row(trace, run, CPU_TRACK, "cpus", "CPU", "cpu");
    add_each_row(trace, run, CARD_TRACK, "accelerators", "GPU", "index");
}

/* A viewer shows the label beside the track's name. */
static void write_label(struct json_writer *json, enum track track, const char *label)
{
    begin_event(json, "process_labels", "M", track, 0);
    json_begin_object(json, "args");
    json_string(json, "labels", label);
    end_event(json);
}

static void write_counters(const struct chrome_trace *trace, struct json_writer *json)
{
    uint64_t most_samples[TRACKS] = {0};
    char label[96];
    vector_each(counter, &trace->counters) {
        most_samples[counter->track] =
            MAX(most_samples[counter->track], counter->samples_per_point);
        vector_each(point, &counter->points) {
            if (isnan(mean_of(point->value)))
                continue;
            begin_event(json, counter->name, "C", counter->track, 0);
            json_integer(json, "ts", point->start_ns / MICROSECOND);
            json_begin_object(json, "args");
            json_number(json, counter->unit, mean_of(point->value), 3);
            end_event(json);
        }
    }
    for (enum track track = CPU_TRACK; track < TRACKS; track++)
        if (most_samples[track] > 1)
            write_label(json, track,
                        FORMAT(label, "a point is the mean of up to %llu samples",
                               (unsigned long long)most_samples[track]));
}

static void end_slice(struct json_writer *json, int64_t start_ns, double seconds, const char *key,
                      const char *text)
{
    json_integer(json, "ts", start_ns / MICROSECOND);
    json_number(json, "dur", rint(fmax(seconds * 1e6, 1)), 0);
    json_begin_object(json, "args");
    json_string(json, key, text);
    end_event(json);
}

static void write_processes(const struct run_summary *run, struct json_writer *json)
{
    const struct process_use **ranked = rank_processes(run, by_cpu);
    char label[96];
    size_t command_bytes = MAX_BYTES_OF_COMMANDS / CLAMP(run->processes.count, 1, MAX_SLICES);
    for (size_t i = 0; ranked[i] && (run->subject != OF_MACHINE || ranked[i]->cpu_seconds > 0);
         i++) {
        const struct process_use *process = ranked[i];
        if (i == MAX_SLICES) {
            write_label(json, PROCESS_TRACK,
                        FORMAT(label, "only the %d with the most CPU time", MAX_SLICES));
            break;
        }
        char *command = xformat("%.*s", (int)command_bytes, text_or(process->command, ""));
        begin_event(json, text_or(process->title, "?"), "X", PROCESS_TRACK, process->key.id);
        end_slice(json, wall_at(run, process->first_at), process->last_at - process->first_at,
                  "command", command);
        free(command);
    }
    free(ranked);
}

void write_chrome_trace(const struct chrome_trace *trace, const struct run_summary *run,
                        struct buffer *out)
{
    struct json_writer json = {out};
    uint64_t lane = 0;
    json_begin_array(&json, NULL);
    write_tracks(&json);
    write_counters(trace, &json);
    write_processes(run, &json);
    vector_each(annotation, &run->annotations) {
        /* Slices in one lane must nest, but findings overlap, so each finding gets its own lane. */
        int64_t start_ns = MAX(annotation->from_ns, run->period->from_ns);
        begin_event(&json, text_or(annotation->kind, "?"), "X", ANNOTATION_TRACK,
                    annotation->is_finding ? ++lane : 0);
        end_slice(&json, start_ns, to_seconds(annotation->to_ns - start_ns), "text",
                  text_or(annotation->text, ""));
    }
    buffer_add_char(out, '\n');
    json_end_array(&json);
    json_end_line(&json);
}

void chrome_trace_free(struct chrome_trace *trace)
{
    vector_each(counter, &trace->counters)
        vector_free(&counter->points);
    vector_free(&trace->counters);
}
