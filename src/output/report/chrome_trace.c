/* The course of a run: in the Chrome trace format with msprof's tracks, and as plain CSV. */
#include "output/printer.h"
#include "output/report/report.h"

/* Each is a process of the trace. The first four have msprof's names and places. */
enum track {
    CPU_TRACK = 9,
    MEMORY_TRACK,
    NETWORK_TRACK,
    DISK_TRACK,
    CARD_TRACK = 14,
    PROCESS_TRACK,
    REMARK_TRACK,
    TRACKS
};

static const char *const track_names[TRACKS] = {[CPU_TRACK] = "CPU Usage",
                                                [MEMORY_TRACK] = "Memory Usage",
                                                [NETWORK_TRACK] = "Network Usage",
                                                [DISK_TRACK] = "Disk Usage",
                                                [CARD_TRACK] = "Accelerators",
                                                [PROCESS_TRACK] = "Processes",
                                                [REMARK_TRACK] = "Findings and events"};

static int pid_of(enum track track)
{
    return (int)track << 5 | 31;
}

/* Leaves the object open. */
static void begin_event(struct buffer *out, const char *name, char phase, enum track track,
                        uint64_t thread, int64_t wall_ns)
{
    buffer_add_string(out, ",\n{\"name\":");
    json_string(out, name);
    buffer_printf(out, ",\"ph\":\"%c\",\"pid\":%d,\"tid\":%llu,\"ts\":%lld", phase, pid_of(track),
                  (unsigned long long)thread, (long long)(wall_ns / MICROSECOND));
}

static int64_t wall_at(const struct run_summary *run, double clock)
{
    return run->began_ns + (int64_t)(fmin(clock, 9e8) * 1e9);
}

static void write_tracks(struct buffer *out)
{
    char before = '[';
    for (enum track track = CPU_TRACK; track < TRACKS; track++) {
        if (!track_names[track])
            continue;
        buffer_printf(
            out,
            "%c\n{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,\"tid\":0,\"args\":{"
            "\"name\":\"%s\"}},\n{\"name\":\"process_sort_index\",\"ph\":\"M\",\"pid\":%d,"
            "\"tid\":0,\"args\":{\"sort_index\":%d}}",
            before, pid_of(track), track_names[track], pid_of(track), (int)track);
        before = ',';
    }
}

/* A counter keeps its value until the next, so it is placed at the start of its interval. */
static void write_counter(const struct run_summary *run, struct buffer *out, enum track track,
                          const char *name, const char *unit, double value)
{
    char number[NUMBER_SIZE];
    if (!isfinite(value))
        return;
    begin_event(out, name, 'C', track, 0,
                wall_at(run, run->clock - to_seconds(run->last->interval_ns)));
    buffer_printf(out, ",\"args\":{\"%s\":%s}}", unit, format_exact(number, value, 3));
}

static void write_each(const struct run_summary *run, struct buffer *out, enum track track,
                       const char *table, const char *kind, const char *number)
{
    const struct table *rows = snapshot_table(run->last, table);
    for (size_t i = 0; i < table_size(rows); i++) {
        const struct row *row = rows->rows.items[i];
        char name[NUMBER_SIZE];
        if (track == CPU_TRACK || vector_search(&run->cards, &row->key.id, compare_u64s))
            write_counter(
                run, out, track,
                FORMAT(name, "%s %.0f", kind, run_summary_figure(run, table, number, row)),
                "Usage(%)", run_summary_figure(run, table, "busy_percent", row));
    }
}

void write_timeline_sample(const struct run_summary *run, struct buffer *out)
{
    static const char percent[] = "Usage(%)";
    const struct course *of = run->courses;
    const struct {
        enum track track;
        const char *name, *unit;
        double value;
    } counters[] = {
        {CPU_TRACK, "CPU Avg", percent,
         of[USE_CPU].now / run_summary_figure(run, "system", "cpu_count", ONLY_ROW)},
        {MEMORY_TRACK, "Memory Usage", percent,
         100 * of[USE_MEMORY].now /
             run_summary_figure(run, "system", "memory_total_bytes", ONLY_ROW)},
        {MEMORY_TRACK, "Memory", "KB", of[USE_MEMORY].now / 1024},
        {NETWORK_TRACK, "Network Usage", percent, 100 * of[MACHINE_LINKS].now / run->link_speed},
        {NETWORK_TRACK, "Received", "KB/s", of[USE_RECEIVE].now / 1024},
        {NETWORK_TRACK, "Sent", "KB/s", of[USE_TRANSMIT].now / 1024},
        {DISK_TRACK, "Disk Read", "KB/s", of[USE_READ].now / 1024},
        {DISK_TRACK, "Disk Write", "KB/s", of[USE_WRITE].now / 1024},
        {CARD_TRACK, "Card Memory", "KB", of[USE_CARD_MEMORY].now / 1024},
    };
    if (run->samples == 1)
        write_tracks(out);
    array_each(counter, counters)
        write_counter(run, out, counter->track, counter->name, counter->unit, counter->value);
    if (run->subject == OF_MACHINE)
        write_each(run, out, CPU_TRACK, "cpus", "CPU", "cpu");
    write_each(run, out, CARD_TRACK, "accelerators", "GPU", "index");
}

static void end_slice(struct buffer *out, double seconds, const char *key, const struct text *text)
{
    buffer_printf(out, ",\"dur\":%.0f,\"args\":{\"%s\":", fmax(seconds * 1e6, 1), key);
    json_string(out, text_or(text, ""));
    buffer_add_string(out, "}}");
}

void write_timeline_end(const struct run_summary *run, struct buffer *out)
{
    uint64_t lane = 0;
    vector_each(process, &run->processes) {
        if (run->subject == OF_MACHINE && !(process->cpu_seconds > 0))
            continue;
        begin_event(out, text_or(process->name, "?"), 'X', PROCESS_TRACK, process->key.id,
                    wall_at(run, process->first_at));
        end_slice(out, process->last_at - process->first_at, "command", process->command);
    }
    vector_each(remark, &run->remarks) {
        /* Slices of one lane must nest, which findings do not. */
        begin_event(out, text_or(remark->kind, "?"), 'X', REMARK_TRACK,
                    remark->is_finding ? ++lane : 0, MAX(remark->from_ns, run->began_ns));
        end_slice(out, to_seconds(remark->to_ns - MAX(remark->from_ns, run->began_ns)), "text",
                  remark->text);
    }
    buffer_add_string(out, "\n]\n");
}

void write_series_sample(const struct run_summary *run, struct buffer *out)
{
    char time[TIME_TEXT_SIZE], number[NUMBER_SIZE];
    if (run->samples == 1)
        buffer_add_string(out,
                          "time,interval_seconds,cpu_percent,memory_bytes,read_bytes_per_second,"
                          "write_bytes_per_second,receive_bytes_per_second,"
                          "transmit_bytes_per_second,accelerator_busy_percent,"
                          "accelerator_memory_bytes,machine_cpu_percent,machine_memory_bytes,"
                          "machine_link_bytes_per_second\n");
    buffer_printf(out, "%s,%s", format_utc(time, run->ended_ns),
                  format_exact(number, to_seconds(run->last->interval_ns), 6));
    array_each(course, run->courses)
        buffer_printf(out, ",%s", isnan(course->now) ? "" : format_exact(number, course->now, 2));
    buffer_add_char(out, '\n');
}
