#include "output/period_totals.h"

void period_totals_init(struct period_totals *totals, const struct schema *schema,
                        const struct filter *filter, struct slot_set slots, enum grouping grouping)
{
    struct accumulator_config config = {filter, slots};
    if (slots_have(&slots, schema_slot(schema, usage_spec.name)))
        config.groupings =
            (unsigned)(grouping == BY_WHAT_FITS ? BIT(BY_CONTAINERS) | BIT(BY_PROGRAMS)
                                                : BIT(grouping));
    *totals = (struct period_totals){schema, filter, grouping, accumulator_new(schema, config)};
    if (slots_have(&slots, schema_slot(schema, incident_spec.name)))
        totals->incidents = incidents_new(schema, filter);
}

void period_totals_free(struct period_totals *totals)
{
    accumulator_free(totals->accumulator);
    if (totals->incidents)
        incidents_free(totals->incidents);
    *totals = (struct period_totals){0};
}

void period_totals_add(struct period_totals *totals, const struct snapshot *sample)
{
    accumulator_add(totals->accumulator, sample);
    if (totals->incidents)
        incidents_add(totals->incidents, 0, sample);
}

void period_totals_restart(struct period_totals *totals)
{
    accumulator_restart(totals->accumulator);
    if (!totals->incidents)
        return;
    incidents_free(totals->incidents);
    totals->incidents = incidents_new(totals->schema, totals->filter);
}

enum grouping period_totals_grouping(const struct period_totals *totals)
{
    if (totals->grouping != BY_WHAT_FITS)
        return totals->grouping;
    struct snapshot *result = accumulator_result(totals->accumulator, BY_CONTAINERS);
    const struct table *usage = result ? snapshot_table(result, usage_spec.name) : NULL;
    bool has_container = false;
    for (size_t i = 0; i < table_size(usage); i++)
        has_container |= !equals(row_string(usage->rows.items[i], USAGE_NAME), NO_CONTAINER_NAME);
    snapshot_unref(result);
    return has_container ? BY_CONTAINERS : BY_PROGRAMS;
}

struct snapshot *period_totals_result(const struct period_totals *totals, enum grouping grouping)
{
    struct snapshot *result = accumulator_result(totals->accumulator, grouping);
    if (result && totals->incidents)
        snapshot_put(result, schema_slot(totals->schema, incident_spec.name),
                     incidents_table(totals->incidents));
    return result;
}

struct slot_set printed_slots(const struct printer *printer, const struct schema *schema)
{
    struct slot_set slots = {0};
    vector_each(section, &printer->sections) {
        const char *name = section->relation->spec->name;
        slots_add_all(&slots, relation_slots(schema, name));
        /* The filter looks up a row's process and cgroups, which may have ended. */
        if (filter_has_scope(printer->filter) && filter_can_narrow(section->relation)) {
            slots_add_all(&slots, relation_slots(schema, "processes"));
            slots_add_all(&slots, relation_slots(schema, "cgroups"));
        }
    }
    return slots;
}

void request_for_period(const struct printer *printer, const struct schema *schema,
                        struct request *request)
{
    printer_request(printer, request);
    /* A live summary must equal the summary of a recording of the same time. */
    vector_each(section, &printer->sections)
        if (section->relation->spec->of_period)
            slots_add_all(&request->slots, recorded_slots(schema));
}
