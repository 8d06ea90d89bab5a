#include "query/period/card_energy.h"

#include <math.h>

#include "util/clock.h"

struct card_energy card_energy_fields(const struct schema *schema)
{
    return (struct card_energy){schema_field(schema, "accelerators", "energy_joules"),
                                schema_field(schema, "accelerators", "power_watts")};
}

static double number_of(const struct snapshot *sample, const struct field *field,
                        const struct row *row)
{
    return row ? value_or(field_value(sample, field, (struct row_pair){row}), NAN) : NAN;
}

/* Cards can be read less often than samples are taken, so the counter's rise becomes a power. */
double card_joules(const struct card_energy *fields, const struct snapshot *sample,
                   const struct row *card)
{
    const struct table *now = sample->now[fields->counter->slot];
    const struct table *before = sample->before[fields->counter->slot];
    double risen = number_of(sample, fields->counter, card) -
                   number_of(sample, fields->counter, table_find(before, card->key));
    double watts = risen >= 0 && now->time_ns > before->time_ns
                       ? risen / to_seconds(now->time_ns - before->time_ns)
                       : number_of(sample, fields->power, card);
    return watts * to_seconds(sample->interval_ns);
}
