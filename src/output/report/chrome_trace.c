/* Writes a run's values over time: as a Chrome trace with msprof's tracks, and as plain CSV. */
#include "output/report/report.h"
#include "util/json_writer.h"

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

/*
 * A trace viewer shows a counter's value until the next event, so the event is placed at the start
 * of its interval.
 */
static void write_counter(const struct run_summary *run, struct json_writer *json, enum track track,
                          const char *name, const char *unit, double value)
{
    if (!isfinite(value))
        return;
    int64_t start_ns = wall_at(run, run->period->clock - to_seconds(run->last->interval_ns));
    begin_event(json, name, "C", track, 0);
    json_integer(json, "ts", start_ns / MICROSECOND);
    json_begin_object(json, "args");
    json_number(json, unit, value, 3);
    end_event(json);
}

static void write_each(const struct run_summary *run, struct json_writer *json, enum track track,
                       const char *table, const char *kind, const char *number)
{
    const struct table *rows = snapshot_table(run->last, table);
    for (size_t i = 0; i < table_size(rows); i++) {
        const struct row *row = rows->rows.items[i];
        char name[NUMBER_SIZE];
        if (track == CPU_TRACK || vector_search(&run->cards, &row->key.id, compare_u64s))
            write_counter(
                run, json, track,
                FORMAT(name, "%s %.0f", kind, run_summary_number(run, table, number, row)),
                "Usage(%)", run_summary_number(run, table, "busy_percent", row));
    }
}

void write_chrome_trace_sample(const struct run_summary *run, struct buffer *out)
{
    static const char percent[] = "Usage(%)";
    const struct period_series *of = run->series;
    const struct {
        enum track track;
        const char *name, *unit;
        double value;
    } counters[] = {
        {CPU_TRACK, "CPU Avg", percent,
         of[USE_CPU].latest / run_summary_number(run, "system", "cpu_count", ONLY_ROW)},
        {MEMORY_TRACK, "Memory Usage", percent,
         100 * of[USE_MEMORY].latest /
             run_summary_number(run, "system", "memory_total_bytes", ONLY_ROW)},
        {MEMORY_TRACK, "Memory", "KB", of[USE_MEMORY].latest / 1024},
        {NETWORK_TRACK, "Network Usage", percent, 100 * of[MACHINE_LINKS].latest / run->link_speed},
        {NETWORK_TRACK, "Received", "KB/s", of[USE_RECEIVE].latest / 1024},
        {NETWORK_TRACK, "Sent", "KB/s", of[USE_TRANSMIT].latest / 1024},
        {DISK_TRACK, "Disk Read", "KB/s", of[USE_READ].latest / 1024},
        {DISK_TRACK, "Disk Write", "KB/s", of[USE_WRITE].latest / 1024},
        {CARD_TRACK, "Card Memory", "KB", of[USE_CARD_MEMORY].latest / 1024},
    };
    struct json_writer json = {out, .needs_comma = run->period->samples > 1};
    if (run->period->samples == 1) {
        json_begin_array(&json, NULL);
        write_tracks(&json);
    }
    array_each(counter, counters)
        write_counter(run, &json, counter->track, counter->name, counter->unit, counter->value);
    if (run->subject == OF_MACHINE)
        write_each(run, &json, CPU_TRACK, "cpus", "CPU", "cpu");
    write_each(run, &json, CARD_TRACK, "accelerators", "GPU", "index");
}

static void end_slice(struct json_writer *json, int64_t start_ns, double seconds, const char *key,
                      const struct text *text)
{
    json_integer(json, "ts", start_ns / MICROSECOND);
    json_number(json, "dur", rint(fmax(seconds * 1e6, 1)), 0);
    json_begin_object(json, "args");
    json_string(json, key, text_or(text, ""));
    end_event(json);
}

void write_chrome_trace_end(const struct run_summary *run, struct buffer *out)
{
    struct json_writer json = {out, .needs_comma = true};
    uint64_t lane = 0;
    vector_each(process, &run->processes) {
        if (run->subject == OF_MACHINE && !(process->cpu_seconds > 0))
            continue;
        begin_event(&json, text_or(process->title, "?"), "X", PROCESS_TRACK, process->key.id);
        end_slice(&json, wall_at(run, process->first_at), process->last_at - process->first_at,
                  "command", process->command);
    }
    vector_each(annotation, &run->annotations) {
        /* Slices in one lane must nest, but findings overlap, so each finding gets its own lane. */
        int64_t start_ns = MAX(annotation->from_ns, run->period->from_ns);
        begin_event(&json, text_or(annotation->kind, "?"), "X", ANNOTATION_TRACK,
                    annotation->is_finding ? ++lane : 0);
        end_slice(&json, start_ns, to_seconds(annotation->to_ns - start_ns), "text",
                  annotation->text);
    }
    buffer_add_char(out, '\n');
    json_end_array(&json);
    json_end_line(&json);
}

void write_series_sample(const struct run_summary *run, struct buffer *out)
{
    char time[TIME_TEXT_SIZE], number[NUMBER_SIZE];
    if (run->period->samples == 1)
        buffer_add_string(out,
                          "time,interval_seconds,cpu_percent,memory_bytes,read_bytes_per_second,"
                          "write_bytes_per_second,receive_bytes_per_second,"
                          "transmit_bytes_per_second,accelerator_busy_percent,"
                          "accelerator_memory_bytes,machine_cpu_percent,machine_memory_bytes,"
                          "machine_link_bytes_per_second\n");
    buffer_printf(out, "%s,%s", format_utc(time, run->period->to_ns),
                  format_exact(number, to_seconds(run->last->interval_ns), 6));
    array_each(series, run->series)
        buffer_printf(out, ",%s",
                      isnan(series->latest) ? "" : format_exact(number, series->latest, 2));
    buffer_add_char(out, '\n');
}
