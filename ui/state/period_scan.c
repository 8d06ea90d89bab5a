#include "ui/state/period_scan.h"

#include "query/period/accumulator.h"

#define LEAST_DISK_SCALE (1 << 20)

static uint64_t revisions;

struct period_scan *period_scan_new(const struct schema *schema, struct timeline *timeline,
                                    const struct filter *filter, uint64_t first, uint64_t last)
{
    struct period_scan *scan = xcalloc(1, sizeof *scan);
    *scan = (struct period_scan){timeline, .first = first, .last = last, .next = first,
                                 .revision = ++revisions};
    filter_copy(&scan->filter, filter);
    struct accumulator_config config = {&scan->filter, relation_slots(schema, machine_spec.name),
                                        BIT(BY_CONTAINERS) | BIT(BY_USERS) | BIT(BY_PROGRAMS) |
                                            BIT(BY_PROCESSES)};
    scan->accumulator = accumulator_new(schema, config);
    scan->incidents = incidents_new(schema, &scan->filter);
    scan->memory_total = schema_field(schema, "system", "memory_total_bytes");
    return scan;
}

void period_scan_free(struct period_scan *scan)
{
    if (!scan)
        return;
    accumulator_free(scan->accumulator);
    incidents_free(scan->incidents);
    table_unref(scan->incident_table);
    filter_free(&scan->filter);
    free(scan);
}

/* One past the last position that can be read now. */
static uint64_t end_of(const struct period_scan *scan)
{
    struct time_range range = scan->timeline->range(scan->timeline);
    return range.empty ? 0 : MIN(scan->last, range.last) + 1;
}

double period_scan_unread(const struct period_scan *scan)
{
    uint64_t end = end_of(scan);
    return scan->next < end ? (double)(end - scan->next) / (double)(end - scan->first) : 0;
}

struct scan_step {
    struct period_scan *scan;
    int64_t until_ns;
    bool was_interrupted;
};

static bool add_sample(void *context, uint64_t position, struct snapshot *sample)
{
    struct scan_step *step = context;
    struct period_scan *scan = step->scan;
    if (position > scan->last)
        return false;
    accumulator_add(scan->accumulator, sample);
    incidents_add(scan->incidents, position, sample);
    const struct row *memory = table_find_id(sample->now[scan->memory_total->slot], 0);
    if (memory)
        scan->memory_bytes =
            fmax(scan->memory_bytes, (double)row_number(memory, scan->memory_total->index));
    scan->has_clock_step |= sample->wall_ns < scan->read_ns;
    scan->from_ns = scan->from_ns ? scan->from_ns : sample->wall_ns;
    scan->read_ns = sample->wall_ns;
    scan->next = position + 1;
    step->was_interrupted = monotonic_ns() >= step->until_ns;
    return !step->was_interrupted;
}

bool period_scan_step(struct period_scan *scan, int64_t until_ns)
{
    struct scan_step step = {scan, until_ns};
    uint64_t end = end_of(scan);
    if (scan->next >= end)
        return false;
    scan->timeline->read(scan->timeline, scan->next, add_sample, &step);
    if (!step.was_interrupted) /* any samples that are left are damaged */
        scan->next = MAX(scan->next, end);
    table_unref(scan->incident_table);
    scan->incident_table = NULL;
    scan->revision = ++revisions;
    return true;
}

struct table *period_scan_incidents(struct period_scan *scan)
{
    if (!scan->incident_table)
        scan->incident_table = incidents_table(scan->incidents);
    return scan->incident_table;
}

struct snapshot *period_scan_summary(struct period_scan *scan, enum grouping grouping)
{
    struct snapshot *summary = accumulator_result(scan->accumulator, grouping);
    if (summary)
        snapshot_put(summary, schema_slot(summary->schema, incident_spec.name),
                     table_ref(period_scan_incidents(scan)));
    return summary;
}

/* The disks' load is the sum of two series. */
static const struct period_series *series_of(const struct period_scan *scan, enum load_kind kind)
{
    static const enum machine_measure measures[LOAD_KINDS] = {MEASURE_CPU, MEASURE_MEMORY,
                                                              MEASURE_READ, MEASURE_CARD_BUSY};
    return accumulator_series(scan->accumulator, measures[kind]);
}

static const struct period_series *writes_of(const struct period_scan *scan)
{
    return accumulator_series(scan->accumulator, MEASURE_WRITE);
}

struct load_figures period_scan_figures(const struct period_scan *scan, enum load_kind kind)
{
    const struct period_series *series = series_of(scan, kind), *writes = writes_of(scan);
    struct load_figures figures = {mean_of(series->over_time), series->peak, series->peak_ns,
                                   kind == LOAD_MEMORY ? scan->memory_bytes : 100};
    if (kind != LOAD_DISK)
        return figures;
    figures.mean += mean_of(writes->over_time);
    figures.peak = fmax(series->peak, writes->peak);
    figures.peak_ns = writes->peak > series->peak ? writes->peak_ns : series->peak_ns;
    figures.full = LEAST_DISK_SCALE;
    return figures;
}

static double mean_between(const struct period_series *series, double from, double to)
{
    struct mean mean = {0};
    double first = floor(from / series->point_seconds);
    double end = fmin(fmax(ceil(to / series->point_seconds - 0.01), first + 1), PERIOD_POINTS);
    for (int point = (int)fmin(first, PERIOD_POINTS); point < end; point++) {
        mean.sum += series->points[point].sum;
        mean.weight += series->points[point].weight;
    }
    return mean_of(mean);
}

void period_scan_loads(const struct period_scan *scan, enum load_kind kind, double *loads,
                       size_t count)
{
    struct time_range range = scan->timeline->range(scan->timeline);
    double unread = period_scan_unread(scan) > 0 ? to_seconds(range.last_ns - scan->read_ns) : 0;
    double each = (accumulator_period(scan->accumulator)->clock + fmax(unread, 0)) / (double)count;
    for (size_t i = 0; i < count; i++) {
        double from = each * (double)i;
        loads[i] = scan->read_ns ? mean_between(series_of(scan, kind), from, from + each) : NAN;
        if (kind == LOAD_DISK && scan->read_ns)
            loads[i] += mean_between(writes_of(scan), from, from + each);
    }
}
