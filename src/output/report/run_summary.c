#include "output/report/run_summary.h"

#include "findings/incidents/incidents.h"
#include "query/snapshot_filter.h"

#define MAX_KEPT_SAMPLES 131072

struct run_summary *run_summary_new(const struct filter *filter)
{
    struct run_summary *run = xcalloc(1, sizeof *run);
    run->filter = filter;
    run->link_speed = NAN;
    for (int i = 0; i < MEASURES; i++) {
        period_series_init(&run->series[i]);
        period_series_init(&run->limits[i]);
        run->kept[i].stride = 1;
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

struct value run_summary_total(const struct snapshot *result, const char *table, const char *name,
                               struct key key)
{
    const struct field *field = schema_field(result->schema, table, name);
    return field_value(result, field, row_pair_find(result, field->relation->slot, key));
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

static void keep_sample(struct kept_samples *kept, double value)
{
    if (kept->seen++ % kept->stride)
        return;
    vector_push(&kept->nonzero, (float)value);
    if (kept->nonzero.count < MAX_KEPT_SAMPLES)
        return;
    kept->nonzero.count /= 2;
    for (size_t i = 0; i < kept->nonzero.count; i++)
        kept->nonzero.items[i] = kept->nonzero.items[2 * i];
    kept->stride *= 2;
}

static int compare_floats(const void *a, const void *b)
{
    return COMPARE(*(const float *)a, *(const float *)b);
}

double run_summary_percentile(const struct run_summary *run, enum measure measure, double share)
{
    const struct kept_samples *kept = &run->kept[measure];
    if (!kept->nonzero.count)
        return isnan(run->series[measure].peak) ? NAN : 0;
    return kept->nonzero.items[(size_t)ceil(share * (double)(kept->nonzero.count - 1))];
}

/*
 * The columns that hold each subject's USE_ measures. processes.c gives the measures that have no
 * column here.
 */
static const struct subject_columns {
    const char *table, *columns[USE_TRANSMIT + 1];
} subject_columns[] = {
    [OF_MACHINE] = {"system",
                    {"cpu_percent", "memory_used_bytes", "disk_read_bytes_per_second",
                     "disk_write_bytes_per_second", "network_receive_bytes_per_second",
                     "network_transmit_bytes_per_second"}},
    [OF_JOB] = {"job", {"cpu_percent", NULL, "read_bytes_per_second", "write_bytes_per_second"}},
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
bool is_topmost_row(const struct table *cgroups, const struct row *row)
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
            if (is_topmost_row(table, table->rows.items[i]))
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

static void read_machine(struct run_summary *run, double use[MEASURES])
{
    use[MACHINE_CPU] = run_summary_number(run, "system", "cpu_percent", ONLY_ROW);
    use[MACHINE_MEMORY] = run_summary_number(run, "system", "memory_used_bytes", ONLY_ROW);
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

void run_summary_set_recorded_filter(struct run_summary *run, const char *description)
{
    if (run->period)
        run->has_several_filters |=
            !equals(description, run->recorded_filter ? run->recorded_filter : "");
    else if (*description && !run->recorded_filter)
        run->recorded_filter = xstrdup(description);
}

/* A narrowed recording has the machine's totals too, but they are not about its processes. */
static enum run_summary_subject choose_subject(const struct run_summary *run,
                                               const struct snapshot *first)
{
    const struct filter *filter = run->filter;
    const char *recorded = run->recorded_filter;
    bool is_of_job =
        table_size(snapshot_table(first, "job")) && !filter_has_scope(filter) &&
        (!recorded || (strstr(recorded, "-- COMMAND") && !strstr(recorded, " within ")));
    if (filter->ancestor || is_of_job)
        return OF_JOB;
    if (filter_picks_processes(filter) || (recorded && description_picks_processes(recorded)))
        return OF_PROCESSES;
    return filter->scopes.count || recorded ? OF_CGROUPS : OF_MACHINE;
}

static void begin_run(struct run_summary *run, const struct snapshot *first)
{
    const struct filter *filter = run->filter;
    struct accumulator_config config = {filter, interval_slots(first->schema),
                                        BIT(GROUPINGS) - 1 - BIT(BY_PROGRAMS), MAX_PROCESSES};
    slots_add_all(&config.slots, relation_slots(first->schema, "system"));
    slots_add(&config.slots, schema_slot(first->schema, "processes"));
    run->accumulator = accumulator_new(first->schema, config);
    run->period = accumulator_period(run->accumulator);
    run->lacks_part_of_job = job_had_begun(first);
    run->incidents = incidents_new(first->schema, filter);
    run->subject = choose_subject(run, first);
}

void run_summary_add(struct run_summary *run, const struct snapshot *snapshot)
{
    double use[MEASURES], seconds[MEASURES];
    snapshot_unref(run->previous);
    run->previous = run->last;
    run->last = snapshot_narrow(snapshot, run->filter, run->previous);
    if (!run->previous)
        begin_run(run, snapshot);
    accumulator_add(run->accumulator, run->last);
    incidents_add(run->incidents, 0, snapshot);
    run->lacks_part_of_job |= run->period->gaps > 0;
    for (int i = 0; i < MEASURES; i++) {
        use[i] = NAN;
        seconds[i] = to_seconds(snapshot->interval_ns);
    }
    run_summary_processes(run, use);
    read_subject(run, use, seconds);
    read_machine(run, use);
    run_summary_cards(run, use);
    run_summary_counts(run);
    run_summary_annotations(run);
    run_summary_limits(run);
    for (int i = 0; i < MEASURES; i++) {
        period_series_add(&run->series[i], use[i], seconds[i], run->period->clock,
                          snapshot->wall_ns);
        if (use[i] > 0 && seconds[i] > 0)
            keep_sample(&run->kept[i], use[i]);
    }
    note_busiest_second(run, use[USE_CPU], seconds[USE_CPU]);
}

void run_summary_close(struct run_summary *run)
{
    if (!run->period)
        return;
    run->totals = accumulator_result(run->accumulator, BY_NOTHING);
    snapshot_put(run->totals, schema_slot(run->totals->schema, incident_spec.name),
                 incidents_table(run->incidents));
    for (enum grouping grouping = 0; grouping < GROUPINGS; grouping++)
        run->results[grouping] = accumulator_with_usage(run->accumulator, run->totals, grouping);
    run_summary_list_processes(run);
    run_summary_find_peak(run);
    run_summary_list_device_users(run);
    array_each(kept, run->kept)
        vector_sort(&kept->nonzero, compare_floats);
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
    array_each(kept, run->kept)
        vector_free(&kept->nonzero);
    vector_each(card, &run->cards)
        free_texts(card->bus_id, card->name, NULL);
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
    if (run->incidents)
        incidents_free(run->incidents);
    free(run->recorded_filter);
    snapshot_unref(run->totals);
    array_each(result, run->results)
        snapshot_unref(*result);
    snapshot_unref(run->last);
    snapshot_unref(run->previous);
    free(run);
}
