/* The `counters` table: one row for each event of each target, socket and CPU. */
#include <math.h>

#include "backends/pmu/internal.h"

/*
 * The scope is in the top bits of a key's id, so it orders the rows. The target kinds come first.
 */
enum {
    SOCKETS = TARGET_CGROUP + 1,
    CPUS,
    SCOPE_SHIFT = 60
};

static const char *const scope_names[] = {[TARGET_SYSTEM] = "system",
                                          [TARGET_PROCESS] = "process",
                                          [TARGET_CGROUP] = "cgroup",
                                          [SOCKETS] = "socket",
                                          [CPUS] = "cpu"};

struct counts_builder {
    const struct pmu_state *state;
    struct sample_context *ctx;
    struct table *table;
    const struct target *target;
};

static void set_figures(const struct counts_builder *builder, const struct counter_group *counters,
                        const struct group_sum *sum, size_t member, struct row *row)
{
    const struct pmu_event *event = &counters->events->items[member];
    double count = event->scale != 0 ? sum->counts[member] : round(sum->counts[member]);
    if (sum->enabled_ns > 0 || sum->known)
        row_set(row, COUNT_RUNNING, llround(sum->running_share * 100 * HUNDREDTHS));
    if (sum->known) {
        row_set(row, COUNT_RATE, llround(count / sum->seconds * HUNDREDTHS));
        if (counters->covers_interval)
            row_set(row, COUNT_AMOUNT, llround(count * HUNDREDTHS));
        row_set_string(row, COUNT_NOTE, counter_group_caveat(counters));
        return;
    }
    struct reason reason;
    explain_missing_count(builder->state, counters, &reason);
    row_set_string(row, COUNT_NOTE, reason.sentence);
    table_set_reason(builder->table, COUNT_AMOUNT, COUNT_RATE, &reason);
    table_set_reason(builder->table, COUNT_RUNNING, COUNT_RUNNING, &reason);
}

static void add_rows(const struct counts_builder *builder, size_t group, struct cpu_subset subset)
{
    const struct target *target = builder->target;
    const struct counter_group *counters = &target->groups[group];
    struct group_sum sum = counter_group_sum(counters, subset);
    if (!counters->events || (subset.kind != SUBSET_ALL && !sum.instances))
        return;
    char number[NUMBER_SIZE];
    bool whole = subset.kind == SUBSET_ALL;
    uint64_t scope = whole ? target->kind : subset.kind == SUBSET_CPU ? CPUS : SOCKETS;
    uint64_t id = whole ? target->key.id % BIT(SCOPE_SHIFT) : (uint64_t)subset.id;
    for (size_t i = 0; i < counters->events->count; i++) {
        const struct pmu_event *event = &counters->events->items[i];
        struct key key = {scope << SCOPE_SHIFT | id, group * GROUP_LIMIT + i};
        struct row *row = row_new(&counts_spec, key);
        row_set_string(row, COUNT_SCOPE, target->is_job ? "job" : scope_names[scope]);
        row_set_string(row, COUNT_TARGET,
                       whole ? target->label->bytes : FORMAT(number, "%d", subset.id));
        row_set_text(row, COUNT_NAME, target->name);
        row_set_string(row, COUNT_EVENT, event->name);
        row_set_string(row, COUNT_UNIT, *event->unit ? event->unit : NULL);
        set_figures(builder, counters, &sum, i, row);
        sample_take_row(builder->ctx, builder->table, row);
    }
}

static void add_user_group(const struct counts_builder *builder, size_t group)
{
    const struct pmu_state *state = builder->state;
    add_rows(builder, group, (struct cpu_subset){SUBSET_ALL});
    if (builder->target->kind != TARGET_SYSTEM)
        return;
    vector_each(socket, &state->sockets)
        add_rows(builder, group, (struct cpu_subset){SUBSET_SOCKET, *socket});
    if (!state->user_events->items[group - PRESET_GROUPS].items->is_uncore)
        vector_each(online, &state->cpus)
            add_rows(builder, group, (struct cpu_subset){SUBSET_CPU, online->cpu});
}

static bool is_user_event(const struct pmu_state *state, const event_group *own)
{
    vector_each(group, state->user_events)
        vector_each(typed, group)
            vector_each(event, own)
                if (equals(typed->name, event->name))
                    return true;
    return false;
}

/* A software event that cannot be counted gets no row, because the user did not ask for it. */
static void add_software(const struct counts_builder *builder)
{
    for (size_t group = GROUP_SWITCHES; group <= GROUP_FAULTS; group++) {
        const struct counter_group *counters = &builder->target->groups[group];
        if (counters->instances.count && !is_user_event(builder->state, counters->events))
            add_rows(builder, group, (struct cpu_subset){SUBSET_ALL});
    }
}

void publish_counts(const struct pmu_state *state, struct sample_context *ctx)
{
    struct counts_builder builder = {state, ctx, sample_begin(ctx, &counts_spec)};
    vector_each(target, &state->targets) {
        builder.target = target;
        if (!state->user_events->count && target->groups[GROUP_IPC].instances.count &&
            target->priority > PRIORITY_BUSIEST)
            add_rows(&builder, GROUP_IPC, (struct cpu_subset){SUBSET_ALL});
        if (falls_back_on_software(state))
            add_software(&builder);
        for (size_t group = PRESET_GROUPS; group < group_count(state); group++)
            add_user_group(&builder, group);
    }
    if (builder.table->rows.count)
        return;
    struct reason reason;
    if (has_core_pmu(state))
        explain_missing_count(state, system_group(state, GROUP_IPC), &reason);
    else
        explain_no_pmu(state, &reason);
    table_set_reason(builder.table, WHOLE_TABLE, WHOLE_TABLE, &reason);
}
