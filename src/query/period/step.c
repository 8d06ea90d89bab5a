#include "query/period/step.h"

struct reading reading_of(const struct step *step, int slot)
{
    struct reading reading = {step};
    if (slot < 0)
        return reading;
    const struct table *now = reading.now = step->sample->now[slot];
    const struct table *before = reading.before = step->sample->before[slot];
    const struct table *earlier = step->previous ? step->previous->now[slot] : NULL;
    reading.seen = step->is_first ? NULL : earlier;
    if (!now || !before)
        return reading;
    if (!earlier || earlier->time_ns != now->time_ns)
        reading.new_ns = MAX(now->time_ns - before->time_ns, 0);
    reading.continues = step->follows && reading.seen && reading.seen->time_ns == before->time_ns;
    return reading;
}

void reading_diff(const struct reading *reading, row_visitor *visit, void *context)
{
    if (reading->step->after_reboot) {
        table_diff(reading->seen, NULL, visit, context);
        table_diff(NULL, reading->now, visit, context);
    } else if (reading->seen != reading->now) {
        table_diff(reading->seen, reading->now, visit, context);
    }
}

const struct row *reading_base(const struct reading *reading, const struct row *seen,
                               const struct row *now)
{
    return reading->before == reading->seen ? seen : table_find(reading->before, now->key);
}

bool reading_has_birth(const struct reading *reading, const struct row *now)
{
    if (!reading->new_ns)
        return false;
    const struct table_spec *spec = reading->now->spec;
    if (!spec->path)
        return row_counts_from_zero(reading->before, spec_find_column(spec, spec->birth), now);
    /*
     * A cgroup may be found some samples after it was made. That would make one rate too high, but
     * a total is right as long as the cgroup is younger than the period.
     */
    int oldest = spec_find_column(spec, "age_seconds");
    return oldest < 0 || !row_has(now, oldest) ||
           row_number(now, oldest) >= reading->step->run_uptime_ns - START_TIME_TOLERANCE;
}

bool reading_rise(const struct reading *reading, struct row_pair pair, int cell,
                  struct last_count *last, uint64_t *amount)
{
    if (!reading->new_ns)
        return false;
    if (pair.before && row_has(pair.before, cell))
        *last = (struct last_count){row_counter(pair.before, cell), true};
    else if (pair.before && !reading->continues)
        last->known = false;
    if (!row_has(pair.now, cell))
        return false;
    struct last_count earlier = *last;
    *last = (struct last_count){row_counter(pair.now, cell), true};
    return earlier.known && counter_difference(&reading->now->spec->columns[cell], earlier.value,
                                               last->value, amount);
}
