/* The figures of the system, each CPU and socket, and the processes and cgroups being counted. */
#include <errno.h>
#include <math.h>

#include "backends/pmu/internal.h"

/* Without APERF a CPU's speed is its cycles over its busy ticks, which takes a busy CPU. */
#define LEAST_BUSY_PERCENT 90
#define LEAST_BUSY_SECONDS 0.2

#define AMD_CACHE "of level 2 on AMD, whose level 3 is outside the cores"

/* The cells that a group's events go to, and the columns that depend on it. */
static const struct {
    int first_cell, first_column, last_column;
} uses[] = {
    [GROUP_CACHE] = {TERM_CACHE_REFERENCES, FIGURE_CACHE_MISS, FIGURE_CACHE_MPKI},
    [GROUP_BRANCH] = {TERM_BRANCHES, FIGURE_BRANCH_MISS, FIGURE_BRANCH_MISS},
    [GROUP_FRONTEND] = {TERM_FRONTEND_CYCLES, FIGURE_FRONTEND, FIGURE_FRONTEND},
    [GROUP_BACKEND] = {TERM_BACKEND_CYCLES, FIGURE_BACKEND, FIGURE_BACKEND},
};

/* One row being filled. */
struct filling {
    const struct counting *counting;
    const struct snapshot *snapshot;
    const struct meter *meters;
    struct part part;
    struct table *table;
    struct row *row;
};

static void set(const struct filling *filling, int column, double number)
{
    row_set(filling->row, column, llround(number));
}

/* If it is unknown although it was wanted, the columns get the reason. */
static struct reading take(const struct filling *filling, int group, int first, int last)
{
    char reason[REASON_SIZE];
    const struct meter *meter = &filling->meters[group];
    struct reading reading = meter_sum(meter, filling->part);
    if (!reading.known && meter->group && first <= last)
        table_set_missing_range(filling->table, first, last,
                                explain_meter(filling->counting, meter, reason));
    return reading;
}

static void note_running(const struct filling *filling, const struct reading *reading)
{
    double share = reading->running_share * 100 * HUNDREDTHS;
    if (!row_has(filling->row, FIGURE_RUNNING) ||
        share < (double)row_number(filling->row, FIGURE_RUNNING))
        set(filling, FIGURE_RUNNING, share);
}

static bool is_in(struct part part, const struct cpu_place *place)
{
    return part.kind == EVERYWHERE || part.id == (part.kind == ON_CPU ? place->cpu : place->socket);
}

static void add_clock(const struct filling *filling, double cycles, double ns)
{
    row_add(filling->row, TERM_CLOCK_CYCLES, (uint64_t)cycles);
    row_add(filling->row, TERM_CLOCK_NS, (uint64_t)ns);
}

static void clock_from_busy_cpus(const struct filling *filling)
{
    const struct snapshot *snapshot = filling->snapshot;
    const struct field *busy = schema_field(snapshot->schema, "cpus", "busy_percent");
    const struct field *steal = relation_field(busy->relation, "steal_percent");
    vector_each(place, &filling->counting->cpus) {
        if (!is_in(filling->part, place))
            continue;
        struct row_pair cpu = row_pair_find_id(snapshot, busy->slot, (uint64_t)place->cpu);
        struct reading ipc =
            meter_sum(&filling->meters[GROUP_IPC], (struct part){ON_CPU, place->cpu});
        double percent =
            field_value(snapshot, busy, cpu).number - field_value(snapshot, steal, cpu).number;
        if (ipc.known && percent >= LEAST_BUSY_PERCENT && ipc.seconds >= LEAST_BUSY_SECONDS)
            add_clock(filling, ipc.counts[0], ipc.enabled_ns * percent / 100);
    }
    if (!row_has(filling->row, TERM_CLOCK_NS))
        table_set_missing(filling->table, FIGURE_CLOCK, REASON_UNCLASSIFIED,
                          "without APERF it is measured only on CPUs that are %d%% busy for %.1f s",
                          LEAST_BUSY_PERCENT, LEAST_BUSY_SECONDS);
}

static void fill_clock(const struct filling *filling, const struct reading *ipc)
{
    const struct meter *cycles = &filling->meters[GROUP_IPC], *msr = &filling->meters[GROUP_CLOCK];
    struct reading clock = meter_sum(msr, filling->part);
    if (clock.known && clock.counts[2] > 0) /* MPERF is the TSC, but stands still in idle */
        add_clock(filling, clock.counts[0], clock.enabled_ns * clock.counts[1] / clock.counts[2]);
    else if (!ipc->known)
        take(filling, GROUP_IPC, FIGURE_CLOCK, FIGURE_CLOCK);
    else if (cycles->user_only)
        table_set_missing(filling->table, FIGURE_CLOCK, REASON_UNCLASSIFIED,
                          "it needs the cycles of kernel mode too");
    else if (cycles->reach != MACHINE)
        add_clock(filling, ipc->counts[0], ipc->enabled_ns);
    else if (msr->group)
        clock_from_busy_cpus(filling);
}

static void fill_figures(const struct filling *filling)
{
    struct reading ipc = take(filling, GROUP_IPC, FIGURE_INSTRUCTIONS, FIGURE_CYCLES);
    if (ipc.known) {
        set(filling, FIGURE_CYCLES, ipc.counts[0] / ipc.seconds);
        set(filling, FIGURE_INSTRUCTIONS, ipc.counts[1] / ipc.seconds);
        note_running(filling, &ipc);
    } else {
        take(filling, GROUP_IPC, FIGURE_IPC, FIGURE_IPC);
        take(filling, GROUP_IPC, FIGURE_RUNNING, FIGURE_RUNNING);
        if (ipc.enabled_ns > 0)
            note_running(filling, &ipc);
    }
    fill_clock(filling, &ipc);
    for (int group = GROUP_CACHE; group <= GROUP_BACKEND; group++) {
        struct reading reading =
            take(filling, group, uses[group].first_column, uses[group].last_column);
        if (reading.known || reading.enabled_ns > 0)
            note_running(filling, &reading);
        for (size_t i = 0; reading.known && i < filling->meters[group].group->count; i++)
            set(filling, uses[group].first_cell + (int)i, reading.counts[i]);
    }
    if (row_has(filling->row, TERM_CACHE_MISSES) && filling->counting->processor.is_amd)
        table_set_missing_range(filling->table, FIGURE_CACHE_MISS, FIGURE_CACHE_MPKI, AMD_CACHE);
}

static void fill_cpu(const struct filling *filling)
{
    const struct devices *devices = &filling->counting->devices;
    row_set(filling->row, FIGURE_LABEL, filling->part.id);
    vector_each(device, &devices->all)
        if (devices->core_types > 1 && device->is_core &&
            vector_search(&device->cpus, &filling->part.id, compare_ints))
            row_set_string(filling->row, CORE_TYPE, device->name);
    for (int group = GROUP_SWITCHES; group <= GROUP_FAULTS; group++) {
        int column = group == GROUP_SWITCHES ? CORE_SWITCHES : CORE_FAULTS;
        struct reading reading = take(filling, group, column, column + 1);
        for (int i = 0; reading.known && i < 2; i++)
            set(filling, column + i, reading.counts[i] / reading.seconds * HUNDREDTHS);
    }
}

static void fill_uncore(const struct filling *filling, int column, const struct reading *tsc)
{
    struct reading reading = take(filling, GROUP_UNCORE + column - SOCKET_MEMORY, column, column);
    if (!reading.known)
        return;
    double rate = reading.counts[0] / reading.seconds;
    note_running(filling, &reading);
    if (column < SOCKET_POWER)
        set(filling, column, rate);
    else if (column < SOCKET_CORE_C1)
        set(filling, column, rate * MILLIONTHS);
    else if (tsc->known && tsc->counts[0] > 0) /* each core or die counts the TSC while it sleeps */
        set(filling, column,
            MIN(rate / (double)reading.probes / (tsc->counts[0] / tsc->seconds), 1) * 100 *
                HUNDREDTHS);
    else
        table_set_missing(filling->table, column, REASON_UNCLASSIFIED,
                          "it is measured against msr/tsc/, which is missing");
}

static void fill_socket(const struct filling *filling)
{
    struct reading tsc = meter_sum(&filling->meters[GROUP_TSC], (struct part){EVERYWHERE});
    struct row *row = filling->row;
    row_set(row, FIGURE_LABEL, filling->part.id);
    for (int column = SOCKET_READ; column <= SOCKET_C10; column++)
        fill_uncore(filling, column, &tsc);
    if (row_has(row, SOCKET_READ) && row_has(row, SOCKET_WRITE))
        row_set(row, SOCKET_MEMORY, row_number(row, SOCKET_READ) + row_number(row, SOCKET_WRITE));
    else if (filling->meters[GROUP_UNCORE + SOCKET_READ - SOCKET_MEMORY].error != ENOENT)
        take(filling, GROUP_UNCORE + SOCKET_READ - SOCKET_MEMORY, SOCKET_MEMORY, SOCKET_MEMORY);
    else
        fill_uncore(filling, SOCKET_MEMORY, &tsc);
    resctrl_fill(&filling->counting->resctrl, filling->part.id, filling->table, row);
}

static void fill_note(const struct filling *filling)
{
    char reason[REASON_SIZE];
    const struct meter *meter = &filling->meters[GROUP_IPC];
    const char *note =
        meter->error ? explain_meter(filling->counting, meter, reason) : meter_caveat(meter);
    row_set_string(filling->row, FIGURE_LABEL, note ? note : lack_of_pmu(filling->counting));
}

static void add_row(struct filling *filling, struct sample_context *ctx, struct key key,
                    void (*fill_rest)(const struct filling *filling))
{
    filling->row = row_new(filling->table->spec, key);
    fill_figures(filling);
    fill_rest(filling);
    sample_take_row(ctx, filling->table, filling->row);
}

static struct filling begin(const struct counting *counting, struct sample_context *ctx,
                            const struct table_spec *spec)
{
    struct filling filling = {counting, ctx->snapshot, counting->targets.items->meters,
                              .table = sample_begin(ctx, spec)};
    if (counting->devices.fd < 0 && spec->on_request)
        table_set_missing(filling.table, WHOLE_TABLE, REASON_UNCLASSIFIED, "%s",
                          lack_of_pmu(counting));
    else if (lack_of_pmu(counting))
        table_set_missing_range(filling.table, FIGURE_IPC, FIGURE_RUNNING, lack_of_pmu(counting));
    return filling;
}

static void publish_targets(const struct counting *counting, struct sample_context *ctx,
                            enum reach reach)
{
    struct filling filling =
        begin(counting, ctx, reach == PROCESS ? &process_figures_spec : &cgroup_figures_spec);
    vector_each(target, &counting->targets) {
        filling.meters = target->meters;
        if (target->reach == reach && target->meters[GROUP_IPC].group)
            add_row(&filling, ctx, target->key, fill_note);
    }
    table_set_missing(filling.table, FIGURE_IPC, REASON_UNCLASSIFIED, ONLY_SOME);
}

static void publish_cpus(const struct counting *counting, struct sample_context *ctx)
{
    struct filling filling = begin(counting, ctx, &cpu_figures_spec);
    vector_each(place, &counting->cpus) {
        filling.part = (struct part){ON_CPU, place->cpu};
        add_row(&filling, ctx, (struct key){(uint64_t)place->cpu}, fill_cpu);
    }
}

static void publish_sockets(struct counting *counting, struct sample_context *ctx)
{
    struct filling filling = begin(counting, ctx, &socket_spec);
    resctrl_read(&counting->resctrl, ctx, &counting->cpus);
    vector_each(socket, &counting->sockets) {
        filling.part = (struct part){ON_SOCKET, *socket};
        add_row(&filling, ctx, (struct key){(uint64_t)*socket}, fill_socket);
    }
}

void publish_figures(struct counting *counting, struct sample_context *ctx)
{
    struct filling system = begin(counting, ctx, &system_figures_spec);
    add_row(&system, ctx, (struct key){0}, fill_note);
    publish_targets(counting, ctx, PROCESS);
    publish_targets(counting, ctx, CGROUP);
    if (counting->demand.cpus)
        publish_cpus(counting, ctx);
    else
        sample_drop(ctx, &cpu_figures_spec);
    if (counting->demand.sockets) {
        publish_sockets(counting, ctx);
    } else {
        sample_drop(ctx, &socket_spec);
        resctrl_free(&counting->resctrl);
    }
}
