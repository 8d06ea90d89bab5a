#include "output/report/run_summary.h"

#include "query/snapshot_filter.h"

#define MAX_KEPT_SAMPLES 131072

struct run_summary *run_summary_new(const struct filter *filter)
{
    struct run_summary *run = xcalloc(1, sizeof *run);
    run->filter = filter;
    run->point_seconds = 0.02;
    run->link_speed = run->missed_ticks = NAN;
    array_each(series, run->series) {
        series->now = series->peak = NAN;
        series->stride = 1;
    }
    return run;
}

static struct value value_of(const struct run_summary *run, const char *table, const char *name,
                             const struct row *row)
{
    const struct field *field = schema_field(run->last->schema, table, name);
    return field ? field_value(run->last, field,
                               row_pair_find(run->last, field->relation->slot,
                                             row ? row->key : (struct key){0}))
                 : (struct value){0};
}

double run_summary_number(const struct run_summary *run, const char *table, const char *name,
                          const struct row *row)
{
    return value_or(value_of(run, table, name, row), NAN);
}

const struct text *run_summary_text(const struct run_summary *run, const char *table,
                                    const char *name, const struct row *row)
{
    return value_of(run, table, name, row).text;
}

double run_summary_job_total(const struct run_summary *run, const char *name)
{
    return run->subject == OF_JOB && !run->lacks_part_of_job
               ? run_summary_number(run, "job", name, ONLY_ROW)
               : NAN;
}

double run_summary_new_seconds(const struct run_summary *run, const char *table)
{
    int slot = schema_slot(run->last->schema, table);
    const struct table *now = slot < 0 ? NULL : run->last->now[slot];
    const struct table *earlier = now && run->previous ? run->previous->now[slot] : NULL;
    if (!now || !run->last->before[slot] || (earlier && earlier->time_ns == now->time_ns))
        return 0;
    return fmax(to_seconds(now->time_ns - run->last->before[slot]->time_ns), 0);
}

static void keep_sample(struct time_series *series, double value)
{
    if (series->seen++ % series->stride)
        return;
    vector_push(&series->nonzero, (float)value);
    if (series->nonzero.count < MAX_KEPT_SAMPLES)
        return;
    series->nonzero.count /= 2;
    for (size_t i = 0; i < series->nonzero.count; i++)
        series->nonzero.items[i] = series->nonzero.items[2 * i];
    series->stride *= 2;
}

static int compare_floats(const void *a, const void *b)
{
    return COMPARE(*(const float *)a, *(const float *)b);
}

double series_percentile(const struct time_series *series, double share)
{
    if (!series->nonzero.count)
        return isnan(series->peak) ? NAN : 0;
    return series->nonzero.items[(size_t)ceil(share * (double)(series->nonzero.count - 1))];
}

/* Merges the plot's points in pairs, so that the plot covers twice the time. */
static void widen_points(struct run_summary *run)
{
    array_each(series, run->series) {
        for (size_t to = 0; to < PLOT_POINTS; to++) {
            struct mean both = {0};
            float high = 0;
            for (size_t from = 2 * to; from < MIN(2 * to + 2, PLOT_POINTS); from++) {
                mean_add(&both, mean_of(series->points[from]), series->points[from].weight);
                high = fmaxf(high, series->peaks[from]);
            }
            series->points[to] = both;
            series->peaks[to] = high;
        }
    }
    run->point_seconds *= 2;
}

/* Adds a value that covers the last `seconds`. */
static void add_reading(struct run_summary *run, struct time_series *series, double value,
                        double seconds)
{
    if (!(seconds > 0))
        return;
    series->now = value;
    if (isnan(value))
        return;
    series->peak = fmax(series->peak, value);
    mean_add(&series->over_time, value, seconds);
    if (value > 0)
        keep_sample(series, value);
    double from = fmax(run->clock - seconds, 0) / run->point_seconds;
    double to = run->clock / run->point_seconds;
    for (size_t i = (size_t)from; i < PLOT_POINTS && (double)i < to; i++) {
        double overlap = fmin(to, (double)i + 1) - fmax(from, (double)i);
        mean_add(&series->points[i], value, overlap * run->point_seconds);
        series->peaks[i] = fmaxf(series->peaks[i], (float)value);
    }
}

/*
 * The columns that hold each subject's USE_ measures. processes.c sums the measures that have no
 * column here.
 */
static const struct subject_columns {
    const char *table, *columns[USE_TRANSMIT + 1];
} subject_columns[] = {
    [OF_MACHINE] = {"system",
                    {"cpu_percent", "memory_used_bytes", "disk_read_bytes_per_second",
                     "disk_write_bytes_per_second", "network_receive_bytes_per_second",
                     "network_transmit_bytes_per_second"}},
    [OF_JOB] = {"job",
                {"cpu_percent", "rss_bytes", "read_bytes_per_second", "write_bytes_per_second"}},
    [OF_CGROUPS] = {"cgroups",
                    {"cpu_percent", "memory_bytes", "read_bytes_per_second",
                     "write_bytes_per_second", "receive_bytes_per_second",
                     "transmit_bytes_per_second"}},
    [OF_PROCESSES] = {"processes"},
};

/*
 * A cgroup's values include its descendants, so only cgroups without a parent in the table are
 * summed.
 */
static bool is_topmost(const struct run_summary *run, const struct table *cgroups,
                       const struct row *row)
{
    int parent = spec_column(cgroups->spec, cgroups->spec->parent);
    const struct row *above = parent < 0 ? NULL : table_find_id(cgroups, row_counter(row, parent));
    return !above || above == row;
}

static void read_subject(struct run_summary *run, double use[MEASURES], double seconds[MEASURES])
{
    const struct subject_columns *own = &subject_columns[run->subject];
    const struct schema *schema = run->last->schema;
    const struct table *table = snapshot_table(run->last, own->table);
    for (int measure = 0; measure <= USE_TRANSMIT; measure++) {
        const char *name = own->columns[measure];
        const struct field *field = schema_field(schema, own->table, name);
        const char *timed_by = field                   ? schema->specs.items[field->slot]->name
                               : measure < USE_RECEIVE ? "processes"
                                                       : "process_tcp";
        seconds[measure] = measure == USE_MEMORY ? to_seconds(run->last->interval_ns)
                                                 : run_summary_new_seconds(run, timed_by);
        use[measure] = name ? NAN : use[measure];
        for (size_t i = 0; name && i < table_size(table); i++)
            if (is_topmost(run, table, table->rows.items[i]))
                add_known(&use[measure],
                          run_summary_number(run, own->table, name, table->rows.items[i]));
    }
    if (run->subject == OF_MACHINE)
        use[USE_CPU] *= run_summary_number(run, "system", "cpu_count", ONLY_ROW);
}

static void read_links(struct run_summary *run, double use[MEASURES])
{
    const struct table *links = snapshot_table(run->last, "interfaces");
    double speed = NAN;
    for (size_t i = 0; i < table_size(links); i++) {
        const struct row *link = links->rows.items[i];
        double bits = run_summary_number(run, "interfaces", "speed_bits_per_second", link);
        if (!(bits > 0) || run_summary_number(run, "interfaces", "physical", link) != 1)
            continue;
        add_known(&speed, bits / 8);
        add_known(&use[MACHINE_LINKS],
                  run_summary_number(run, "interfaces", "receive_bytes_per_second", link) +
                      run_summary_number(run, "interfaces", "transmit_bytes_per_second", link));
    }
    run->link_speed = fmax(run->link_speed, speed);
}

static void read_machine(struct run_summary *run, double use[MEASURES], double seconds)
{
    static const char *const names[MACHINE_MEANS] = {"cpu_user_percent",
                                                     "cpu_nice_percent",
                                                     "cpu_system_percent",
                                                     "cpu_iowait_percent",
                                                     "cpu_irq_percent",
                                                     "cpu_softirq_percent",
                                                     "cpu_percent",
                                                     "memory_total_bytes",
                                                     "memory_free_bytes",
                                                     "memory_buffers_bytes",
                                                     "memory_page_cache_bytes",
                                                     "memory_shared_bytes",
                                                     "memory_commit_limit_bytes",
                                                     "memory_committed_bytes",
                                                     "huge_pages",
                                                     "huge_pages_free"};
    /*
     * CPU percentages are weighted by ticks, because short intervals have few and unequal numbers
     * of them.
     */
    double ticks = run_summary_number(run, "system", "ticks", ONLY_ROW) * seconds;
    for (int i = 0; i < MACHINE_MEANS; i++)
        mean_add(&run->machine[i], run_summary_number(run, "system", names[i], ONLY_ROW),
                 i <= TICKS_BUSY ? ticks : 1);
    use[MACHINE_CPU] = run_summary_number(run, "system", "cpu_percent", ONLY_ROW);
    use[MACHINE_MEMORY] = run_summary_number(run, "system", "memory_used_bytes", ONLY_ROW);
    add_known(&run->missed_ticks, run_summary_number(run, "system", "missed_ticks", ONLY_ROW));
    read_links(run, use);
}

/* Finds the peak CPU use over whole seconds. CPU clocks are too coarse for shorter times. */
static void note_busiest_second(struct run_summary *run, double percent, double seconds)
{
    mean_add(&run->second_of_cpu, percent, seconds);
    if (run->second_of_cpu.weight < 0.95)
        return;
    run->busiest_second = fmax(run->busiest_second, mean_of(run->second_of_cpu));
    run->second_of_cpu = (struct mean){0};
}

static bool job_had_begun(const struct snapshot *snapshot)
{
    const struct field *wall = schema_field(snapshot->schema, "job", "wall_seconds");
    const struct table *before = wall ? snapshot->before[wall->slot] : NULL;
    return table_size(before) &&
           field_value(snapshot, wall, (struct row_pair){before->rows.items[0]}).known;
}

static void advance(struct run_summary *run, const struct snapshot *snapshot)
{
    const struct filter *filter = run->filter;
    struct snapshot *filtered = snapshot_filter(snapshot, filter, run->last);
    /*
     * Restore the on-request tables. The filter drops them in a replay, where nothing is requested.
     */
    for (int slot = 0; slot < snapshot->slot_count; slot++)
        if (!filtered->now[slot] && snapshot->now[slot]) {
            filtered->now[slot] = table_ref(snapshot->now[slot]);
            filtered->before[slot] = table_ref(snapshot->before[slot]);
        }
    snapshot_unref(run->previous);
    run->previous = run->last;
    run->last = filtered;

    double interval = to_seconds(snapshot->interval_ns);
    if (!run->samples++) {
        run->began_ns = snapshot->wall_ns - snapshot->interval_ns;
        run->subject = filter->ancestor                              ? OF_JOB
                       : filter_picks_processes(filter)              ? OF_PROCESSES
                       : filter->scopes.count                        ? OF_CGROUPS
                       : table_size(snapshot_table(filtered, "job")) ? OF_JOB
                                                                     : OF_MACHINE;
    }
    bool has_gap = run->previous && !snapshot_follows(run->previous, snapshot);
    run->lacks_part_of_job |= run->previous ? has_gap : job_had_begun(snapshot);
    run->clock +=
        has_gap ? fmax(to_seconds(snapshot->wall_ns - run->ended_ns), interval) : interval;
    run->seconds += interval;
    run->ended_ns = snapshot->wall_ns;
    while (run->clock > run->point_seconds * PLOT_POINTS)
        widen_points(run);
}

void run_summary_add(struct run_summary *run, const struct snapshot *snapshot)
{
    double use[MEASURES], seconds[MEASURES];
    if (!run->accumulator)
        run->accumulator = accumulator_new(
            snapshot->schema,
            (struct accumulator_config){run->filter, interval_slots(snapshot->schema)});
    accumulator_add(run->accumulator, snapshot);
    advance(run, snapshot);
    for (int i = 0; i < MEASURES; i++) {
        use[i] = NAN;
        seconds[i] = to_seconds(snapshot->interval_ns);
    }
    run_summary_processes(run, use);
    read_subject(run, use, seconds);
    read_machine(run, use, to_seconds(snapshot->interval_ns));
    run_summary_cards(run, use);
    run_summary_counts(run);
    run_summary_annotations(run);
    for (int i = 0; i < MEASURES; i++)
        add_reading(run, &run->series[i], use[i], seconds[i]);
    note_busiest_second(run, use[USE_CPU], seconds[USE_CPU]);
}

void run_summary_close(struct run_summary *run)
{
    run->totals = run->accumulator ? accumulator_result(run->accumulator, BY_NOTHING) : NULL;
    array_each(series, run->series)
        vector_sort(&series->nonzero, compare_floats);
    vector_each(process, &run->processes) {
        update_mean_sizes(process, run->samples + 1);
        process->last_at = isnan(process->last_at) ? run->clock : process->last_at;
    }
    run->busiest_second = fmax(run->busiest_second, mean_of(run->series[USE_CPU].over_time));
}

static void free_texts(struct text *a, struct text *b, struct text *c)
{
    text_unref(a);
    text_unref(b);
    text_unref(c);
}

void run_summary_free(struct run_summary *run)
{
    if (!run)
        return;
    array_each(series, run->series)
        vector_free(&series->nonzero);
    vector_each(process, &run->processes) {
        free_texts(process->name, process->command, process->user);
        text_unref(process->title);
    }
    vector_each(card, &run->cards)
        free_texts(card->bus_id, card->name, NULL);
    vector_each(user, &run->device_users)
        free_texts(user->user, user->container, NULL);
    vector_each(count, &run->counts)
        free_texts(count->event, count->unit, count->note);
    vector_each(annotation, &run->annotations) {
        free_texts(annotation->kind, annotation->severity, annotation->text);
        text_unref(annotation->explained_by);
    }
    vector_free(&run->processes);
    vector_free(&run->cards);
    vector_free(&run->device_users);
    vector_free(&run->counts);
    vector_free(&run->annotations);
    vector_free(&run->cpus_seen);
    accumulator_free(run->accumulator);
    snapshot_unref(run->totals);
    snapshot_unref(run->last);
    snapshot_unref(run->previous);
    free(run);
}
