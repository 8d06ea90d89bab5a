/*
 * Derives figures such as IPC from the counts: for the system, each CPU and socket, and each
 * counted process and cgroup.
 */
#include <errno.h>
#include <math.h>

#include "backends/pmu/internal.h"

/*
 * Without APERF, clock speed is cycles divided by busy time. Busy time is counted in ticks, so this
 * is accurate only on a busy CPU.
 */
#define MIN_BUSY_PERCENT 90
#define MIN_BUSY_SECONDS 0.2

/* For each group: the first cell that its counts go to, and the columns that depend on it. */
static const struct {
    int first_cell, first_column, last_column;
} group_columns[] = {
    [GROUP_CACHE] = {TERM_CACHE_REFERENCES, FIGURE_CACHE_MISS, FIGURE_CACHE_MPKI},
    [GROUP_BRANCH] = {TERM_BRANCHES, FIGURE_BRANCH_MISS, FIGURE_BRANCH_MISS},
    [GROUP_FRONTEND] = {TERM_FRONTEND_CYCLES, FIGURE_FRONTEND, FIGURE_FRONTEND},
    [GROUP_BACKEND] = {TERM_BACKEND_CYCLES, FIGURE_BACKEND, FIGURE_BACKEND},
};

/* One row being filled. */
struct row_builder {
    const struct pmu_state *state;
    const struct snapshot *snapshot;
    const struct counter_group *groups;
    struct cpu_subset subset;
    struct table *table;
    struct row *row;
};

static void set(const struct row_builder *builder, int column, double number)
{
    row_set(builder->row, column, llround(number));
}

/*
 * Sums a group. If the group was wanted and its sum is unknown, gives the reason to the columns
 * from `first` to `last`.
 */
static struct group_sum sum_or_explain(const struct row_builder *builder, int group, int first,
                                       int last)
{
    const struct counter_group *counters = &builder->groups[group];
    struct group_sum sum = counter_group_sum(counters, builder->subset);
    if (!sum.known && counters->events) {
        struct reason reason;
        explain_missing_count(builder->state, counters, &reason);
        table_set_reason(builder->table, first, last, &reason);
    }
    return sum;
}

static void note_running(const struct row_builder *builder, const struct group_sum *sum)
{
    double share = sum->running_share * 100 * HUNDREDTHS;
    if (!row_has(builder->row, FIGURE_RUNNING) ||
        share < (double)row_number(builder->row, FIGURE_RUNNING))
        set(builder, FIGURE_RUNNING, share);
}

static bool is_in(struct cpu_subset subset, const struct cpu_location *online)
{
    return subset.kind == SUBSET_ALL ||
           subset.id == (subset.kind == SUBSET_CPU ? online->cpu : online->socket);
}

static void add_clock(const struct row_builder *builder, double cycles, double ns)
{
    row_add(builder->row, TERM_CLOCK_CYCLES, (uint64_t)cycles);
    row_add(builder->row, TERM_CLOCK_NS, (uint64_t)ns);
}

static void clock_from_busy_cpus(const struct row_builder *builder)
{
    const struct snapshot *snapshot = builder->snapshot;
    const struct field *busy = schema_field(snapshot->schema, "cpus", "busy_percent");
    const struct field *steal = relation_field(busy->relation, "steal_percent");
    vector_each(online, &builder->state->cpus) {
        if (!is_in(builder->subset, online))
            continue;
        struct row_pair cpu = row_pair_find_id(snapshot, busy->slot, (uint64_t)online->cpu);
        struct group_sum ipc = counter_group_sum(&builder->groups[GROUP_IPC],
                                                 (struct cpu_subset){SUBSET_CPU, online->cpu});
        double percent =
            field_value(snapshot, busy, cpu).number - field_value(snapshot, steal, cpu).number;
        if (ipc.known && percent >= MIN_BUSY_PERCENT && ipc.seconds >= MIN_BUSY_SECONDS)
            add_clock(builder, ipc.counts[0], ipc.enabled_ns * percent / 100);
    }
    if (!row_has(builder->row, TERM_CLOCK_NS))
        table_set_missing(
            builder->table, FIGURE_CLOCK, REASON_UNSUPPORTED,
            "without APERF, the clock speed is measured only on CPUs that are %d%% busy for %.1f s",
            MIN_BUSY_PERCENT, MIN_BUSY_SECONDS);
}

static void explain_missing_clock(const struct row_builder *builder)
{
    struct reason reason;
    explain_user_mode_only(builder->state, &reason);
    table_set_reason(builder->table, FIGURE_CLOCK, FIGURE_CLOCK, &reason);
}

static void fill_clock(const struct row_builder *builder, const struct group_sum *ipc)
{
    const struct counter_group *cycles = &builder->groups[GROUP_IPC],
                               *msr = &builder->groups[GROUP_CLOCK];
    struct group_sum clock = counter_group_sum(msr, builder->subset);
    if (clock.known && clock.counts[2] > 0) /* MPERF runs like the TSC, but stops in idle */
        add_clock(builder, clock.counts[0], clock.enabled_ns * clock.counts[1] / clock.counts[2]);
    else if (!ipc->known)
        sum_or_explain(builder, GROUP_IPC, FIGURE_CLOCK, FIGURE_CLOCK);
    else if (cycles->user_only)
        explain_missing_clock(builder);
    else if (cycles->kind != TARGET_SYSTEM)
        add_clock(builder, ipc->counts[0], ipc->enabled_ns);
    else if (msr->events)
        clock_from_busy_cpus(builder);
}

/* The four classes add up to all slots, also on a core that has no event for the slots. */
static void fill_top_down(const struct row_builder *builder)
{
    struct group_sum sum = sum_or_explain(builder, GROUP_FRONTEND, FIGURE_FRONTEND, FIGURE_BACKEND);
    if (sum.known || sum.enabled_ns > 0)
        note_running(builder, &sum);
    if (!sum.known)
        return;
    double slots = 0;
    for (int i = TOP_DOWN_RETIRING; i < TOP_DOWN_EVENTS; i++)
        slots += sum.counts[i];
    set(builder, TERM_FRONTEND_CYCLES, slots);
    set(builder, TERM_FRONTEND_STALLS, sum.counts[TOP_DOWN_FRONTEND]);
    set(builder, TERM_BACKEND_CYCLES, slots);
    set(builder, TERM_BACKEND_STALLS, sum.counts[TOP_DOWN_BACKEND]);
}

static void fill_figures(const struct row_builder *builder)
{
    struct group_sum ipc = sum_or_explain(builder, GROUP_IPC, FIGURE_INSTRUCTIONS, FIGURE_CYCLES);
    if (ipc.known) {
        set(builder, FIGURE_CYCLES, ipc.counts[0] / ipc.seconds);
        set(builder, FIGURE_INSTRUCTIONS, ipc.counts[1] / ipc.seconds);
        note_running(builder, &ipc);
    } else {
        sum_or_explain(builder, GROUP_IPC, FIGURE_IPC, FIGURE_IPC);
        sum_or_explain(builder, GROUP_IPC, FIGURE_RUNNING, FIGURE_RUNNING);
        if (ipc.enabled_ns > 0)
            note_running(builder, &ipc);
    }
    fill_clock(builder, &ipc);
    bool top_down = is_top_down(builder->groups[GROUP_FRONTEND].events);
    if (top_down)
        fill_top_down(builder);
    for (int group = GROUP_CACHE; group <= (top_down ? GROUP_BRANCH : GROUP_BACKEND); group++) {
        struct group_sum sum = sum_or_explain(builder, group, group_columns[group].first_column,
                                              group_columns[group].last_column);
        if (sum.known || sum.enabled_ns > 0)
            note_running(builder, &sum);
        for (size_t i = 0; sum.known && i < builder->groups[group].events->count; i++)
            set(builder, group_columns[group].first_cell + (int)i, sum.counts[i]);
    }
    if (row_has(builder->row, TERM_CACHE_MISSES) && builder->state->processor.is_amd)
        for (int column = FIGURE_CACHE_MISS; column <= FIGURE_CACHE_MPKI; column++)
            table_set_missing(
                builder->table, column, REASON_UNSUPPORTED,
                "on AMD these are level 2 misses, because level 3 is outside the cores");
}

static void fill_cpu(const struct row_builder *builder)
{
    const struct devices *devices = &builder->state->devices;
    row_set(builder->row, FIGURE_LABEL, builder->subset.id);
    vector_each(device, &devices->all)
        if (devices->core_types > 1 && device->is_core &&
            vector_search(&device->cpus, &builder->subset.id, compare_ints))
            row_set_string(builder->row, CORE_TYPE, device->name);
    for (int group = GROUP_SWITCHES; group <= GROUP_FAULTS; group++) {
        int column = group == GROUP_SWITCHES ? CORE_SWITCHES : CORE_FAULTS;
        struct group_sum sum = sum_or_explain(builder, group, column, column + 1);
        for (int i = 0; sum.known && i < 2; i++)
            set(builder, column + i, sum.counts[i] / sum.seconds * HUNDREDTHS);
    }
}

static void fill_uncore(const struct row_builder *builder, int column, const struct group_sum *tsc)
{
    struct group_sum sum =
        sum_or_explain(builder, GROUP_UNCORE + column - SOCKET_MEMORY, column, column);
    if (!sum.known)
        return;
    double rate = sum.counts[0] / sum.seconds;
    note_running(builder, &sum);
    if (column < SOCKET_POWER)
        set(builder, column, rate);
    else if (column < SOCKET_CORE_C1)
        set(builder, column, rate * MILLIONTHS);
    else if (tsc->known && tsc->counts[0] > 0) /* a residency counter runs at the TSC's rate */
        set(builder, column,
            MIN(rate / (double)sum.instances / (tsc->counts[0] / tsc->seconds), 1) * 100 *
                HUNDREDTHS);
    else
        table_set_missing(builder->table, column, REASON_UNSUPPORTED,
                          "sleep time is measured against the event msr/tsc/, which is missing");
}

static void fill_socket(const struct row_builder *builder)
{
    struct group_sum tsc =
        counter_group_sum(&builder->groups[GROUP_TSC], (struct cpu_subset){SUBSET_ALL});
    struct row *row = builder->row;
    row_set(row, FIGURE_LABEL, builder->subset.id);
    for (int column = SOCKET_READ; column <= SOCKET_C10; column++)
        if (!powercap_fill(&builder->state->powercap, builder->subset.id, column, builder->table,
                           row))
            fill_uncore(builder, column, &tsc);
    if (row_has(row, SOCKET_READ) && row_has(row, SOCKET_WRITE))
        row_set(row, SOCKET_MEMORY, row_number(row, SOCKET_READ) + row_number(row, SOCKET_WRITE));
    else if (builder->groups[GROUP_UNCORE + SOCKET_READ - SOCKET_MEMORY].error != -ENOENT)
        sum_or_explain(builder, GROUP_UNCORE + SOCKET_READ - SOCKET_MEMORY, SOCKET_MEMORY,
                       SOCKET_MEMORY);
    else
        fill_uncore(builder, SOCKET_MEMORY, &tsc);
    resctrl_fill(&builder->state->resctrl, builder->subset.id, builder->table, row);
}

static void fill_note(const struct row_builder *builder)
{
    const struct counter_group *counters = &builder->groups[GROUP_IPC];
    const char *note = counter_group_caveat(counters);
    struct reason reason;
    if (counters->failure != FAILURE_NONE) {
        explain_missing_count(builder->state, counters, &reason);
        note = reason.sentence;
    } else if (!note && !has_core_pmu(builder->state)) {
        explain_no_pmu(builder->state, &reason);
        note = reason.sentence;
    }
    row_set_string(builder->row, FIGURE_LABEL, note);
}

static void add_row(struct row_builder *builder, struct sample_context *ctx, struct key key,
                    void (*fill_rest)(const struct row_builder *builder))
{
    builder->row = row_new(builder->table->spec, key);
    fill_figures(builder);
    fill_rest(builder);
    sample_take_row(ctx, builder->table, builder->row);
}

static struct row_builder begin(const struct pmu_state *state, struct sample_context *ctx,
                                const struct table_spec *spec)
{
    struct row_builder builder = {state, ctx->snapshot, state->targets.items->groups,
                                  .table = sample_begin(ctx, spec)};
    if (has_core_pmu(state))
        return builder;
    struct reason reason;
    explain_no_pmu(state, &reason);
    if (state->devices.fd < 0 && spec->on_request)
        table_set_reason(builder.table, WHOLE_TABLE, WHOLE_TABLE, &reason);
    else
        table_set_reason(builder.table, FIGURE_IPC, FIGURE_RUNNING, &reason);
    return builder;
}

static void publish_targets(const struct pmu_state *state, struct sample_context *ctx,
                            enum target_kind kind)
{
    struct row_builder builder =
        begin(state, ctx, kind == TARGET_PROCESS ? &process_figures_spec : &cgroup_figures_spec);
    vector_each(target, &state->targets) {
        builder.groups = target->groups;
        if (target->kind == kind && target->groups[GROUP_IPC].events)
            add_row(&builder, ctx, target->key, fill_note);
    }
    table_set_missing(builder.table, FIGURE_IPC, REASON_NOT_REQUESTED, NOT_A_TARGET);
}

static void publish_cpus(const struct pmu_state *state, struct sample_context *ctx)
{
    struct row_builder builder = begin(state, ctx, &cpu_figures_spec);
    vector_each(online, &state->cpus) {
        builder.subset = (struct cpu_subset){SUBSET_CPU, online->cpu};
        add_row(&builder, ctx, (struct key){(uint64_t)online->cpu}, fill_cpu);
    }
}

static void publish_sockets(struct pmu_state *state, struct sample_context *ctx)
{
    struct row_builder builder = begin(state, ctx, &socket_spec);
    resctrl_read(&state->resctrl, ctx, &state->cpus);
    if (!state->preset_events[GROUP_UNCORE + SOCKET_POWER - SOCKET_MEMORY].count)
        powercap_read(&state->powercap, state->root);
    vector_each(socket, &state->sockets) {
        builder.subset = (struct cpu_subset){SUBSET_SOCKET, *socket};
        add_row(&builder, ctx, (struct key){(uint64_t)*socket}, fill_socket);
    }
}

void publish_figures(struct pmu_state *state, struct sample_context *ctx)
{
    struct row_builder system = begin(state, ctx, &system_figures_spec);
    add_row(&system, ctx, (struct key){0}, fill_note);
    publish_targets(state, ctx, TARGET_PROCESS);
    publish_targets(state, ctx, TARGET_CGROUP);
    if (state->demand.cpus)
        publish_cpus(state, ctx);
    else
        sample_drop(ctx, &cpu_figures_spec);
    if (state->demand.sockets) {
        publish_sockets(state, ctx);
    } else {
        sample_drop(ctx, &socket_spec);
        resctrl_free(&state->resctrl);
        powercap_free(&state->powercap);
    }
}
