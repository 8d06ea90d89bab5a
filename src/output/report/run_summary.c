#include "output/report/run_summary.h"

#include "query/snapshot_filter.h"

#define MOST_KEPT_SAMPLES 131072

struct tally *tally_new(const struct filter *filter)
{
    struct tally *tally = xcalloc(1, sizeof *tally);
    tally->filter = filter;
    tally->point_seconds = 0.02;
    tally->link_speed = tally->missed_ticks = NAN;
    array_each(course, tally->courses) {
        course->now = course->peak = NAN;
        course->stride = 1;
    }
    return tally;
}

static struct value value_of(const struct tally *tally, const char *table, const char *name,
                             const struct row *row)
{
    const struct field *field = schema_field(tally->last->schema, table, name);
    return field ? field_value(tally->last, field,
                               row_pair_find(tally->last, field->relation->slot,
                                             row ? row->key : (struct key){0}))
                 : (struct value){0};
}

double tally_figure(const struct tally *tally, const char *table, const char *name,
                    const struct row *row)
{
    return value_or(value_of(tally, table, name, row), NAN);
}

const struct text *tally_text(const struct tally *tally, const char *table, const char *name,
                              const struct row *row)
{
    return value_of(tally, table, name, row).text;
}

double tally_job_total(const struct tally *tally, const char *name)
{
    return tally->subject == OF_JOB && !tally->lacks_part_of_job
               ? tally_figure(tally, "job", name, ONLY_ROW)
               : NAN;
}

double tally_new_seconds(const struct tally *tally, const char *table)
{
    int slot = schema_slot(tally->last->schema, table);
    const struct table *now = slot < 0 ? NULL : tally->last->now[slot];
    const struct table *earlier = now && tally->previous ? tally->previous->now[slot] : NULL;
    if (!now || !tally->last->before[slot] || (earlier && earlier->time_ns == now->time_ns))
        return 0;
    return fmax(to_seconds(now->time_ns - tally->last->before[slot]->time_ns), 0);
}

static void keep_sample(struct course *course, double value)
{
    if (course->seen++ % course->stride)
        return;
    vector_push(&course->nonzero, (float)value);
    if (course->nonzero.count < MOST_KEPT_SAMPLES)
        return;
    course->nonzero.count /= 2;
    for (size_t i = 0; i < course->nonzero.count; i++)
        course->nonzero.items[i] = course->nonzero.items[2 * i];
    course->stride *= 2;
}

static int compare_floats(const void *a, const void *b)
{
    return COMPARE(*(const float *)a, *(const float *)b);
}

double course_percentile(const struct course *course, double share)
{
    if (!course->nonzero.count)
        return isnan(course->peak) ? NAN : 0;
    return course->nonzero.items[(size_t)ceil(share * (double)(course->nonzero.count - 1))];
}

static void widen_points(struct tally *tally)
{
    array_each(course, tally->courses) {
        for (size_t to = 0; to < PLOT_POINTS; to++) {
            struct mean both = {0};
            float high = 0;
            for (size_t from = 2 * to; from < MIN(2 * to + 2, PLOT_POINTS); from++) {
                mean_add(&both, mean_of(course->points[from]), course->points[from].weight);
                high = fmaxf(high, course->highs[from]);
            }
            course->points[to] = both;
            course->highs[to] = high;
        }
    }
    tally->point_seconds *= 2;
}

/* A reading that covers the last `seconds`. */
static void add_reading(struct tally *tally, struct course *course, double value, double seconds)
{
    if (!(seconds > 0))
        return;
    course->now = value;
    if (isnan(value))
        return;
    course->peak = fmax(course->peak, value);
    mean_add(&course->over_time, value, seconds);
    if (value > 0)
        keep_sample(course, value);
    double from = fmax(tally->clock - seconds, 0) / tally->point_seconds;
    double to = tally->clock / tally->point_seconds;
    for (size_t i = (size_t)from; i < PLOT_POINTS && (double)i < to; i++) {
        double overlap = fmin(to, (double)i + 1) - fmax(from, (double)i);
        mean_add(&course->points[i], value, overlap * tally->point_seconds);
        course->highs[i] = fmaxf(course->highs[i], (float)value);
    }
}

/* Where each subject's own figures are. Those of processes are summed elsewhere. */
static const struct source {
    const char *table, *columns[USE_TRANSMIT + 1];
} sources[] = {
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

/* A cgroup's figures include those below it. */
static bool is_topmost(const struct tally *tally, const struct table *cgroups,
                       const struct row *row)
{
    int parent = spec_column(cgroups->spec, cgroups->spec->parent);
    const struct row *above = parent < 0 ? NULL : table_find_id(cgroups, row_counter(row, parent));
    return !above || above == row;
}

static void read_subject(struct tally *tally, double use[MEASURES], double seconds[MEASURES])
{
    const struct source *source = &sources[tally->subject];
    const struct schema *schema = tally->last->schema;
    const struct table *table = snapshot_table(tally->last, source->table);
    for (int measure = 0; measure <= USE_TRANSMIT; measure++) {
        const char *name = source->columns[measure];
        const struct field *field = schema_field(schema, source->table, name);
        const char *timed_by = field                   ? schema->specs.items[field->slot]->name
                               : measure < USE_RECEIVE ? "processes"
                                                       : "process_tcp";
        seconds[measure] = measure == USE_MEMORY ? to_seconds(tally->last->interval_ns)
                                                 : tally_new_seconds(tally, timed_by);
        use[measure] = name ? NAN : use[measure];
        for (size_t i = 0; name && i < table_size(table); i++)
            if (is_topmost(tally, table, table->rows.items[i]))
                add_known(&use[measure],
                          tally_figure(tally, source->table, name, table->rows.items[i]));
    }
    if (tally->subject == OF_MACHINE)
        use[USE_CPU] *= tally_figure(tally, "system", "cpu_count", ONLY_ROW);
}

static void read_links(struct tally *tally, double use[MEASURES])
{
    const struct table *links = snapshot_table(tally->last, "interfaces");
    double speed = NAN;
    for (size_t i = 0; i < table_size(links); i++) {
        const struct row *link = links->rows.items[i];
        double bits = tally_figure(tally, "interfaces", "speed_bits_per_second", link);
        if (!(bits > 0) || tally_figure(tally, "interfaces", "physical", link) != 1)
            continue;
        add_known(&speed, bits / 8);
        add_known(&use[MACHINE_LINKS],
                  tally_figure(tally, "interfaces", "receive_bytes_per_second", link) +
                      tally_figure(tally, "interfaces", "transmit_bytes_per_second", link));
    }
    tally->link_speed = fmax(tally->link_speed, speed);
}

static void read_machine(struct tally *tally, double use[MEASURES], double seconds)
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
    /* A short interval has few ticks, and not always as many. */
    double ticks = tally_figure(tally, "system", "ticks", ONLY_ROW) * seconds;
    for (int i = 0; i < MACHINE_MEANS; i++)
        mean_add(&tally->machine[i], tally_figure(tally, "system", names[i], ONLY_ROW),
                 i <= TICKS_BUSY ? ticks : 1);
    use[MACHINE_CPU] = tally_figure(tally, "system", "cpu_percent", ONLY_ROW);
    use[MACHINE_MEMORY] = tally_figure(tally, "system", "memory_used_bytes", ONLY_ROW);
    add_known(&tally->missed_ticks, tally_figure(tally, "system", "missed_ticks", ONLY_ROW));
    read_links(tally, use);
}

/* Over less than a second, a CPU clock is too coarse to have a peak. */
static void note_busiest_second(struct tally *tally, double percent, double seconds)
{
    mean_add(&tally->second_of_cpu, percent, seconds);
    if (tally->second_of_cpu.weight < 0.95)
        return;
    tally->busiest_second = fmax(tally->busiest_second, mean_of(tally->second_of_cpu));
    tally->second_of_cpu = (struct mean){0};
}

static bool job_had_begun(const struct snapshot *snapshot)
{
    const struct field *wall = schema_field(snapshot->schema, "job", "wall_seconds");
    const struct table *before = wall ? snapshot->before[wall->slot] : NULL;
    return table_size(before) &&
           field_value(snapshot, wall, (struct row_pair){before->rows.items[0]}).known;
}

static void advance(struct tally *tally, const struct snapshot *snapshot)
{
    const struct filter *filter = tally->filter;
    struct snapshot *extract = snapshot_filter(snapshot, filter, tally->last);
    for (int slot = 0; slot < SLOT_LIMIT; slot++) /* a replay's samples ask for nothing */
        if (!extract->now[slot] && snapshot->now[slot]) {
            extract->now[slot] = table_ref(snapshot->now[slot]);
            extract->before[slot] = table_ref(snapshot->before[slot]);
        }
    snapshot_unref(tally->previous);
    tally->previous = tally->last;
    tally->last = extract;

    double interval = to_seconds(snapshot->interval_ns);
    if (!tally->samples++) {
        tally->began_ns = snapshot->wall_ns - snapshot->interval_ns;
        tally->subject = filter->ancestor                             ? OF_JOB
                         : filter_picks_processes(filter)             ? OF_PROCESSES
                         : filter->scopes.count                       ? OF_CGROUPS
                         : table_size(snapshot_table(extract, "job")) ? OF_JOB
                                                                      : OF_MACHINE;
    }
    bool has_gap = tally->previous && !snapshot_follows(tally->previous, snapshot);
    tally->lacks_part_of_job |= tally->previous ? has_gap : job_had_begun(snapshot);
    tally->clock +=
        has_gap ? fmax(to_seconds(snapshot->wall_ns - tally->ended_ns), interval) : interval;
    tally->seconds += interval;
    tally->ended_ns = snapshot->wall_ns;
    while (tally->clock > tally->point_seconds * PLOT_POINTS)
        widen_points(tally);
}

void tally_add(struct tally *tally, const struct snapshot *snapshot)
{
    double use[MEASURES], seconds[MEASURES];
    advance(tally, snapshot);
    for (int i = 0; i < MEASURES; i++) {
        use[i] = NAN;
        seconds[i] = to_seconds(snapshot->interval_ns);
    }
    tally_processes(tally, use);
    read_subject(tally, use, seconds);
    read_machine(tally, use, to_seconds(snapshot->interval_ns));
    tally_cards(tally, use);
    tally_counts(tally);
    tally_remarks(tally);
    for (int i = 0; i < MEASURES; i++)
        add_reading(tally, &tally->courses[i], use[i], seconds[i]);
    note_busiest_second(tally, use[USE_CPU], seconds[USE_CPU]);
}

void tally_close(struct tally *tally)
{
    array_each(course, tally->courses)
        vector_sort(&course->nonzero, compare_floats);
    vector_each(process, &tally->processes) {
        settle_process_sizes(process, tally->samples + 1);
        process->last_at = isnan(process->last_at) ? tally->clock : process->last_at;
    }
    tally->busiest_second = fmax(tally->busiest_second, mean_of(tally->courses[USE_CPU].over_time));
}

static void free_texts(struct text *a, struct text *b, struct text *c)
{
    text_unref(a);
    text_unref(b);
    text_unref(c);
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    array_each(course, tally->courses)
        vector_free(&course->nonzero);
    vector_each(process, &tally->processes)
        free_texts(process->name, process->command, process->user);
    vector_each(card, &tally->cards)
        free_texts(card->bus_id, card->name, NULL);
    vector_each(tenant, &tally->tenants)
        free_texts(tenant->user, tenant->container, NULL);
    vector_each(count, &tally->counts)
        free_texts(count->event, count->unit, count->note);
    vector_each(remark, &tally->remarks)
        free_texts(remark->kind, remark->severity, remark->text);
    vector_free(&tally->processes);
    vector_free(&tally->cards);
    vector_free(&tally->tenants);
    vector_free(&tally->counts);
    vector_free(&tally->remarks);
    vector_free(&tally->cpus_seen);
    snapshot_unref(tally->last);
    snapshot_unref(tally->previous);
    free(tally);
}
