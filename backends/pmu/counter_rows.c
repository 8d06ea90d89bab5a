/* The `counters` table: a row for each event of each thing that is counted. */
#include <math.h>

#include "backends/pmu/internal.h"

/* The top of a key's id, and so the order of the rows. A target's reach comes first. */
enum {
    SOCKETS = CGROUP + 1,
    CPUS,
    SCOPE_SHIFT = 60
};

static const char *const scope_names[] = {[MACHINE] = "system",
                                          [PROCESS] = "process",
                                          [CGROUP] = "cgroup",
                                          [SOCKETS] = "socket",
                                          [CPUS] = "cpu"};

struct listing {
    const struct counting *counting;
    struct sample_context *ctx;
    struct table *table;
    const struct target *target;
};

static void set_figures(const struct listing *listing, const struct meter *meter,
                        const struct reading *reading, size_t member, struct row *row)
{
    const struct pmu_event *event = &meter->group->items[member];
    double count = event->scale != 0 ? reading->counts[member] : round(reading->counts[member]);
    if (reading->enabled_ns > 0 || reading->known)
        row_set(row, COUNT_RUNNING, llround(reading->running_share * 100 * HUNDREDTHS));
    if (reading->known) {
        row_set(row, COUNT_RATE, llround(count / reading->seconds * HUNDREDTHS));
        if (meter->whole)
            row_set(row, COUNT_AMOUNT, llround(count * HUNDREDTHS));
        row_set_string(row, COUNT_NOTE, meter_caveat(meter));
        return;
    }
    char text[REASON_SIZE];
    const char *reason = explain_meter(listing->counting, meter, text);
    row_set_string(row, COUNT_NOTE, reason);
    table_set_missing_range(listing->table, COUNT_AMOUNT, COUNT_RATE, reason);
    table_set_missing(listing->table, COUNT_RUNNING, REASON_UNCLASSIFIED, "%s", reason);
}

static void add_rows(const struct listing *listing, size_t group, struct part part)
{
    const struct target *target = listing->target;
    const struct meter *meter = &target->meters[group];
    struct reading reading = meter_sum(meter, part);
    if (!meter->group || (part.kind != EVERYWHERE && !reading.probes))
        return;
    char number[NUMBER_SIZE];
    bool whole = part.kind == EVERYWHERE;
    uint64_t scope = whole ? target->reach : part.kind == ON_CPU ? CPUS : SOCKETS;
    uint64_t id = whole ? target->key.id % BIT(SCOPE_SHIFT) : (uint64_t)part.id;
    for (size_t i = 0; i < meter->group->count; i++) {
        const struct pmu_event *event = &meter->group->items[i];
        struct key key = {scope << SCOPE_SHIFT | id, group * GROUP_LIMIT + i};
        struct row *row = row_new(&counts_spec, key);
        row_set_string(row, COUNT_SCOPE, target->is_job ? "job" : scope_names[scope]);
        row_set_string(row, COUNT_TARGET,
                       whole ? target->label->bytes : FORMAT(number, "%d", part.id));
        row_set_text(row, COUNT_NAME, target->name);
        row_set_string(row, COUNT_EVENT, event->name);
        row_set_string(row, COUNT_UNIT, *event->unit ? event->unit : NULL);
        set_figures(listing, meter, &reading, i, row);
        sample_take_row(listing->ctx, listing->table, row);
    }
}

static void add_named(const struct listing *listing, size_t group)
{
    const struct counting *counting = listing->counting;
    add_rows(listing, group, (struct part){EVERYWHERE});
    if (listing->target->reach != MACHINE)
        return;
    vector_each(socket, &counting->sockets)
        add_rows(listing, group, (struct part){ON_SOCKET, *socket});
    if (!counting->named->items[group - OWN_GROUPS].items->of_socket)
        vector_each(place, &counting->cpus)
            add_rows(listing, group, (struct part){ON_CPU, place->cpu});
}

static bool was_typed(const struct counting *counting, const event_group *own)
{
    vector_each(group, counting->named)
        vector_each(typed, group)
            vector_each(event, own)
                if (equals(typed->name, event->name))
                    return true;
    return false;
}

/* What cannot be counted is left out, since nobody asked for it by name. */
static void add_software(const struct listing *listing)
{
    for (size_t group = GROUP_SWITCHES; group <= GROUP_FAULTS; group++) {
        const struct meter *meter = &listing->target->meters[group];
        if (meter->probes.count && !was_typed(listing->counting, meter->group))
            add_rows(listing, group, (struct part){EVERYWHERE});
    }
}

void publish_counts(const struct counting *counting, struct sample_context *ctx)
{
    struct listing listing = {counting, ctx, sample_begin(ctx, &counts_spec)};
    vector_each(target, &counting->targets) {
        listing.target = target;
        if (!counting->named->count && target->meters[GROUP_IPC].probes.count &&
            target->claim > BUSY)
            add_rows(&listing, GROUP_IPC, (struct part){EVERYWHERE});
        if (falls_back_on_software(counting))
            add_software(&listing);
        for (size_t group = OWN_GROUPS; group < group_count(counting); group++)
            add_named(&listing, group);
    }
    if (listing.table->rows.count)
        return;
    char reason[REASON_SIZE];
    const char *lack = lack_of_pmu(counting);
    table_set_missing(listing.table, WHOLE_TABLE, REASON_UNCLASSIFIED, "%s",
                      lack ? lack
                           : explain_meter(counting, machine_meter(counting, GROUP_IPC), reason));
}
