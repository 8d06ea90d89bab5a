#include "query/period/accumulator.h"

#include "query/period/parts.h"

struct accumulator {
    const struct schema *schema;
    struct accumulator_config config;
    struct period period;
    struct snapshot *latest; /* outlives a restart, to tell which readings are new */
    int64_t run_uptime_ns;

    struct slot_total {
        struct state_totals *state;
        struct table *rows;
    } * slots;
    struct usage_totals *usage;
    struct machine_totals *machine;
};

static void start_parts(struct accumulator *accumulator)
{
    const struct schema *schema = accumulator->schema;
    accumulator->period = (struct period){0};
    accumulator->slots = xcalloc(schema->specs.count, sizeof *accumulator->slots);
    slots_each(slot, &accumulator->config.slots) {
        const struct table_spec *spec = schema->specs.items[slot];
        if (equals(spec->name, machine_spec.name))
            accumulator->machine = machine_totals_new(schema);
        else if (spec->kind == TABLE_STATE && !spec->of_period)
            accumulator->slots[slot].state = state_totals_new(schema, slot);
    }
    if (accumulator->config.groupings)
        accumulator->usage = usage_totals_new(schema, accumulator->config.groupings);
}

static void free_parts(struct accumulator *accumulator)
{
    slots_each(slot, &accumulator->config.slots) {
        state_totals_free(accumulator->slots[slot].state);
        table_unref(accumulator->slots[slot].rows);
    }
    usage_totals_free(accumulator->usage);
    free(accumulator->slots);
    free(accumulator->machine);
}

struct accumulator *accumulator_new(const struct schema *schema, struct accumulator_config config)
{
    struct accumulator *accumulator = xcalloc(1, sizeof *accumulator);
    config.ended_row_limit = config.ended_row_limit ? config.ended_row_limit : ENDED_ROW_LIMIT;
    *accumulator = (struct accumulator){schema, config};
    start_parts(accumulator);
    return accumulator;
}

void accumulator_restart(struct accumulator *accumulator)
{
    free_parts(accumulator);
    start_parts(accumulator);
}

void accumulator_free(struct accumulator *accumulator)
{
    if (!accumulator)
        return;
    free_parts(accumulator);
    snapshot_unref(accumulator->latest);
    free(accumulator);
}

/* The boot clock at the start of a sample's interval. */
static int64_t uptime_before(const struct snapshot *sample)
{
    int slot = schema_find_slot(sample->schema, "processes");
    const struct table *table = slot < 0               ? NULL
                                : sample->before[slot] ? sample->before[slot]
                                                       : sample->now[slot];
    return table ? table->uptime_ns : -1;
}

static struct step begin_step(struct accumulator *accumulator, const struct snapshot *sample)
{
    const struct snapshot *previous = accumulator->latest;
    const struct filter *filter = accumulator->config.filter;
    struct period *period = &accumulator->period;
    struct step step = {sample, previous, period, .is_first = !period->samples++};
    step.filter = filter && filter_has_scope(filter) ? filter : NULL;
    step.ended_row_limit = accumulator->config.ended_row_limit;
    step.follows = previous && snapshot_follows(previous, sample);

    double seconds = to_seconds(sample->interval_ns);
    if (step.is_first) {
        period->from_ns = sample->wall_ns - sample->interval_ns;
    } else if (previous && !step.follows) {
        step.after_reboot = !text_equal(previous->boot_id, sample->boot_id);
        period->gaps++;
        period->reboots += step.after_reboot;
        seconds = MAX(seconds, to_seconds(sample->wall_ns - period->to_ns));
    }
    if (step.is_first || !step.follows)
        accumulator->run_uptime_ns = uptime_before(sample);
    step.run_uptime_ns = accumulator->run_uptime_ns;
    period->clock += seconds;
    period->covered_ns = MIN(period->covered_ns + sample->interval_ns, TIME_LIMIT);
    period->to_ns = sample->wall_ns;
    return step;
}

void accumulator_add(struct accumulator *accumulator, const struct snapshot *sample)
{
    struct snapshot *previous = accumulator->latest;
    bool is_repeated = previous && snapshot_same_sample(previous, sample);
    /* An update of the same sample can bring the first reading of a trace, but covers no time. */
    struct step step = is_repeated ? (struct step){sample, previous, &accumulator->period,
                                                   accumulator->config.filter, .follows = true}
                                   : begin_step(accumulator, sample);
    slots_each(slot, &accumulator->config.slots) {
        struct slot_total *total = &accumulator->slots[slot];
        enum table_kind kind = accumulator->schema->specs.items[slot]->kind;
        if (total->state && !is_repeated)
            state_totals_add(total->state, &step);
        else if (kind == TABLE_INTERVAL || (kind != TABLE_STATE && !is_repeated))
            row_totals_add(&total->rows, &step, slot);
    }
    if (is_repeated)
        return;
    if (accumulator->usage)
        usage_totals_add(accumulator->usage, &step);
    if (accumulator->machine)
        machine_totals_add(accumulator->machine, &step);
    accumulator->latest = snapshot_ref((struct snapshot *)sample);
    snapshot_unref(previous);
}

static void replace_table(struct snapshot *result, int slot, struct table *table)
{
    snapshot_drop(result, slot);
    result->now[slot] = table;
}

static void put_usage(const struct accumulator *accumulator, struct snapshot *result,
                      enum grouping grouping)
{
    struct table *usage = accumulator->config.groupings & BIT(grouping)
                              ? usage_totals_table(accumulator->usage, grouping,
                                                   &accumulator->period, accumulator->latest)
                              : NULL;
    replace_table(result, schema_slot(result->schema, usage_spec.name), usage);
}

struct snapshot *accumulator_with_usage(const struct accumulator *accumulator,
                                        const struct snapshot *result, enum grouping grouping)
{
    struct snapshot *copy = snapshot_copy(result);
    put_usage(accumulator, copy, grouping);
    return copy;
}

struct snapshot *accumulator_result(const struct accumulator *accumulator, enum grouping grouping)
{
    const struct snapshot *latest = accumulator->latest;
    const struct schema *schema = accumulator->schema;
    if (!accumulator->period.samples)
        return NULL;
    struct snapshot *result = snapshot_copy(latest);
    result->interval_ns = accumulator->period.covered_ns;
    slots_each(slot, &accumulator->config.slots) {
        const struct slot_total *total = &accumulator->slots[slot];
        if (total->state)
            state_totals_put(total->state, result);
        else if (total->rows)
            replace_table(result, slot, table_ref(total->rows));
    }
    put_usage(accumulator, result, grouping);
    if (accumulator->machine)
        replace_table(result, schema_slot(schema, machine_spec.name),
                      machine_totals_table(accumulator->machine, latest));
    return result;
}

const struct period *accumulator_period(const struct accumulator *accumulator)
{
    return &accumulator->period;
}

const struct period_series *accumulator_series(const struct accumulator *accumulator,
                                               enum machine_measure measure)
{
    return accumulator->machine ? &accumulator->machine->series[measure] : NULL;
}

struct sample_usage accumulator_latest_usage(const struct accumulator *accumulator)
{
    return usage_totals_latest(accumulator->usage);
}

struct slot_set relation_slots(const struct schema *schema, const char *table)
{
    struct slot_set slots = {0};
    vector_each(field, &schema_relation(schema, table)->fields)
        slots_add(&slots, field->slot);
    return slots;
}

struct slot_set interval_slots(const struct schema *schema)
{
    struct slot_set slots = {0};
    vector_each(relation, &schema->relations)
        if (relation->spec->kind == TABLE_INTERVAL && !relation->spec->of_period)
            slots_add(&slots, relation->slot);
    return slots;
}

char *format_in_period(char out[TIME_TEXT_SIZE], const struct period *period, int64_t wall_ns)
{
    if (period->clock > 20 * 3600)
        return format_local(out, "%m-%d %H:%M", wall_ns);
    return format_local(out, "%T", wall_ns);
}
