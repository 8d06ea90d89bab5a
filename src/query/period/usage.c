/*
 * The groups of the table `usage`. In each sample, the other usage_ files say what has changed in
 * a group, and this file then brings the changed groups up to date.
 */
#include "query/period/usage.h"

#include "util/clock.h"

/* A cgroup's counter runs ahead of its pages by a batch for each CPU. */
#define MARK_TOLERANCE(mark) (0.01 * (mark) + (1 << 20))

struct usage_totals *usage_totals_new(const struct schema *schema, unsigned groupings)
{
    struct usage_totals *usage = xcalloc(1, sizeof *usage);
    usage->wanted = groupings;
    usage_processes_init(usage, schema);
    usage_cgroups_init(usage, schema);
    usage_cards_init(usage, schema);
    return usage;
}

static void group_free(struct group *group)
{
    row_unref(group->row);
    free(group);
}

void usage_totals_free(struct usage_totals *usage)
{
    if (!usage)
        return;
    array_each(groups, usage->by) {
        key_map_each(item, &groups->by_key)
            group_free(item->value);
        key_map_free(&groups->by_key);
    }
    key_map_free_values(&usage->members);
    key_map_free_values(&usage->containers);
    vector_free(&usage->changed);
    free(usage);
}

static bool has_ended(const struct group *group)
{
    return !group->members && !group->cgroups;
}

struct group *usage_group_with_key(struct usage_totals *usage, enum grouping grouping,
                                   struct key key)
{
    struct groups *groups = &usage->by[grouping];
    struct group *group = key_map_get(&groups->by_key, key);
    if (group)
        return group;
    group = xcalloc(1, sizeof *group);
    group->row = row_new(&usage_spec, key);
    group->grouping = grouping;
    for (int flow = 0; flow < FLOWS; flow++)
        group->totals[flow] = group->by_processes[flow] = group->by_cgroups[flow] = NAN;
    group->memory = group->peak = group->limit_at_peak = group->busy_ns = group->joules = NAN;
    group->cpu_limit = group->next_cpu_limit = group->memory_limit = NAN;
    group->process_mark = group->cgroup_mark = NAN;
    group->process_ceiling = group->cgroup_ceiling = NAN;
    key_map_put(&groups->by_key, key, group);
    groups->ended++;
    return group;
}

struct group *usage_group(struct usage_totals *usage, enum grouping grouping, const char *name,
                          const char *container)
{
    bool by_both = grouping == BY_USERS_IN_CONTAINERS;
    struct group *group = usage_group_with_key(
        usage, grouping,
        (struct key){hash_string(name), by_both && container ? hash_string(container) : 0});
    if (row_has(group->row, USAGE_NAME))
        return group;
    row_set_string(group->row, USAGE_NAME, name);
    row_set_string(group->row, USAGE_CONTAINER, by_both ? container : NULL);
    return group;
}

/* Adds the time for which the group has been as it is. */
static void pass_time(struct group *group, int64_t until_ns)
{
    int64_t elapsed_ns = until_ns - group->since_ns;
    group->since_ns = until_ns;
    if (!group->is_alive)
        return;
    group->active_ns += elapsed_ns;
    mean_add(&group->mean_memory, group->memory, (double)elapsed_ns);
    if (!isnan(group->cpu_limit))
        group->cpu_allowed_ns += group->cpu_limit / 1e5 * (double)elapsed_ns;
}

void usage_touch(struct usage_totals *usage, struct group *group)
{
    if (group->is_changed)
        return;
    group->is_changed = true;
    usage->by[group->grouping].ended -= has_ended(group);
    vector_push(&usage->changed, group);
}

static void settle_flows(struct group *group)
{
    group->has_cgroup_traffic |= !isnan(group->by_cgroups[FLOW_SENT]);
    for (int flow = 0; flow < FLOWS; flow++) {
        double amount = group->by_cgroups[flow];
        if ((group->lost_flows & BIT(flow) || !group->cgroups) &&
            (flow < STORAGE_FLOWS || !group->has_cgroup_traffic))
            amount = fmax(amount, group->by_processes[flow]);
        if (isnan(amount))
            continue;
        add_known(&group->totals[flow], amount);
        if (flow == FLOW_CPU && !isnan(group->cpu_limit))
            group->cpu_while_limited_ns += amount;
        group->by_cgroups[flow] = group->by_processes[flow] = NAN;
    }
    group->lost_flows = 0;
}

/* One process has its RSS. In a group of several, a shared page must count only once. */
static void settle_memory(struct group *group, int64_t wall_ns)
{
    group->memory = group->cgroups_with_memory ? group->cgroup_memory
                    : group->living == 1       ? group->resident_memory
                    : group->living            ? group->process_memory
                                               : NAN;
    /* A process's mark includes files that are charged elsewhere, so the cgroup's is an upper
     * bound. */
    double mark = group->process_mark;
    if (group->cgroups_with_memory && mark > group->cgroup_ceiling)
        mark = group->cgroup_ceiling;
    if (mark > group->memory_limit)
        mark = group->memory_limit;
    double highest = fmax(group->memory, fmax(mark, group->cgroup_mark));
    if (highest > group->peak || (isnan(group->peak) && !isnan(highest))) {
        group->peak = highest;
        group->peak_ns = wall_ns;
        group->limit_at_peak = group->memory_limit;
    }
    group->process_mark = group->cgroup_mark = NAN;
}

/* A sample's values stand for the interval before it. */
static void settle(struct group *group, const struct step *step)
{
    pass_time(group, step->period->covered_ns - step->sample->interval_ns);
    group->is_alive = group->living || group->cgroups_with_memory;
    group->cpu_limit = group->next_cpu_limit;
    settle_flows(group);
    settle_memory(group, step->sample->wall_ns);
    group->is_changed = false;
}

struct ranked_group {
    double rank;
    struct group *group;
};

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE(((const struct ranked_group *)a)->rank, ((const struct ranked_group *)b)->rank);
}

/* Roughly in seconds of a CPU: 100 MB of memory or of I/O are worth one. */
static double rank_of(const struct group *group)
{
    double rank = fmax(group->totals[FLOW_CPU], group->held_ns) / 1e9;
    for (int flow = FLOW_READ; flow < FLOWS; flow++)
        rank = fmax(rank, group->totals[flow] / 1e8);
    return fmax(rank, group->peak / 1e8);
}

static void add_to_others(struct group *others, const struct group *group)
{
    for (int flow = 0; flow < FLOWS; flow++)
        add_known(&others->totals[flow], group->totals[flow]);
    others->processes_seen += group->processes_seen;
    others->held_ns += group->held_ns;
    add_known(&others->busy_ns, group->busy_ns);
    add_known(&others->joules, group->joules);
}

/* Keeps memory bounded, and the totals right. */
static void merge_smallest(struct usage_totals *usage, enum grouping grouping)
{
    struct groups *groups = &usage->by[grouping];
    struct group *others = usage_group(usage, grouping, OTHERS_NAME, NULL);
    VECTOR(struct ranked_group) ended = {0};
    key_map_each(item, &groups->by_key)
        if (item->value != others && has_ended(item->value))
            vector_push(&ended, (struct ranked_group){rank_of(item->value), item->value});
    vector_sort(&ended, compare_ranks);
    for (size_t i = 0; i + usage->step->ended_row_limit / 2 < ended.count; i++) {
        struct group *group = ended.items[i].group;
        add_to_others(others, group);
        group_free(key_map_remove(&groups->by_key, group->row->key));
        groups->ended--;
    }
    vector_free(&ended);
}

void usage_totals_add(struct usage_totals *usage, const struct step *step)
{
    usage->step = step;
    usage_processes_add(usage);
    usage_cgroups_add(usage);
    usage_cards_add(usage);
    if (step->sample->now[usage->process.flows[FLOW_SENT]->slot])
        usage->traffic_ns += step->sample->interval_ns;
    array_each(amount, usage->latest_amounts)
        *amount = 0;
    vector_each(each, &usage->changed) {
        struct group *group = *each;
        struct groups *groups = &usage->by[group->grouping];
        if (group->grouping == BY_NOTHING)
            for (int flow = 0; flow < FLOWS; flow++)
                add_known(&usage->latest_amounts[flow], group->by_processes[flow]);
        settle(group, step);
        groups->sums_resident_memory |=
            group->without_share && group->living > 1 && !group->cgroups_with_memory;
        groups->lacks_io |= group->without_io && !group->cgroups;
        groups->ended += has_ended(group);
    }
    usage->changed.count = 0;
    groupings_each(grouping, usage)
        if (usage->by[grouping].ended > step->ended_row_limit)
            merge_smallest(usage, grouping);
}

struct sample_usage usage_totals_latest(const struct usage_totals *usage)
{
    const struct group *all =
        key_map_get(&usage->by[BY_NOTHING].by_key, (struct key){hash_string("")});
    struct sample_usage latest = {.memory = all ? fmax(all->memory, 0) : 0};
    for (int flow = 0; flow < FLOWS; flow++)
        latest.amounts[flow] = all && !isnan(all->totals[flow]) ? usage->latest_amounts[flow] : NAN;
    return latest;
}

static void set_number(struct row *row, int column, double number)
{
    if (!isnan(number))
        row_set(row, column, to_cell(number));
}

static bool peak_is_sampled(const struct group *group)
{
    double ceiling = !isnan(group->cgroup_ceiling) ? group->cgroup_ceiling
                     : group->processes_seen == 1  ? group->process_ceiling
                                                   : INFINITY;
    return !isfinite(ceiling) || group->peak < ceiling - MARK_TOLERANCE(ceiling);
}

static void set_peak(struct row *row, const struct group *group, const struct period *period)
{
    char time[TIME_TEXT_SIZE];
    if (isnan(group->peak))
        return;
    set_number(row, USAGE_PEAK_MEMORY, group->peak);
    set_number(row, USAGE_MEMORY_LIMIT, group->limit_at_peak);
    row_set(row, USAGE_PEAK_SAMPLED, peak_is_sampled(group));
    row_set(row, USAGE_PEAK_NS, group->peak_ns);
    row_set_string(row, USAGE_PEAK_TIME, format_utc(time, group->peak_ns));
    row_set_string(row, USAGE_PEAK_AT, format_in_period(time, period, group->peak_ns));
}

static struct row *row_of(struct group group, const struct period *period, bool has_cards)
{
    static const int flow_columns[FLOWS] = {USAGE_CPU, USAGE_READ_BYTES, USAGE_WRITTEN_BYTES,
                                            USAGE_RECEIVED, USAGE_SENT};
    struct row *row = row_copy(group.row);
    pass_time(&group, period->covered_ns);
    group.lost_flows = BIT(FLOWS) - 1;
    settle_flows(&group);
    for (int flow = 0; flow < FLOWS; flow++)
        set_number(row, flow_columns[flow], group.totals[flow]);
    set_number(row, USAGE_MEAN_MEMORY, mean_of(group.mean_memory));
    set_peak(row, &group, period);
    set_number(row, USAGE_CPU_LIMIT, group.cpu_limit);
    if (group.cpu_allowed_ns > 0)
        set_number(row, USAGE_CPU_OF_LIMIT,
                   1e5 * group.cpu_while_limited_ns / group.cpu_allowed_ns);
    if (has_cards) {
        set_number(row, USAGE_CARDS_HELD, group.held_ns);
        set_number(row, USAGE_CARDS_BUSY, group.held_ns > 0 ? group.busy_ns : 0);
        set_number(row, USAGE_CARDS_ENERGY, group.held_ns > 0 ? group.joules * 1e3 : 0);
    }
    row_set_counter(row, USAGE_PROCESSES, group.processes_seen);
    row_set(row, USAGE_ACTIVE, group.active_ns);
    return row;
}

static void set_reasons(const struct usage_totals *usage, const struct groups *groups,
                        struct table *table, const struct snapshot *latest)
{
    const struct table *processes = latest->now[usage->process.rss->slot];
    if (processes)
        table_copy_reason(table, WHOLE_TABLE, WHOLE_TABLE, table_reason(processes, WHOLE_TABLE));
    for (int column = USAGE_READ_BYTES; groups->lacks_io && column <= USAGE_WRITTEN_BYTES; column++)
        table_set_missing(table, column, REASON_NEEDS_ROOT,
                          "processes whose I/O could not be read are left out: %s",
                          field_reason(latest, usage->process.flows[FLOW_READ]));
    for (int column = USAGE_MEAN_MEMORY;
         groups->sums_resident_memory && column <= USAGE_PEAK_MEMORY; column++)
        table_set_missing(table, column, REASON_UNREADABLE,
                          "the samples lack the PSS of some processes, so outside containers a "
                          "page that those share counts once for each of them");
}

/* The rewind buffer has TCP traffic only for the times when the screen showed it. */
static bool has_partial_traffic(const struct usage_totals *usage, const struct period *period)
{
    return usage->traffic_ns && usage->traffic_ns < period->covered_ns / 100 * 99;
}

struct table *usage_totals_table(const struct usage_totals *usage, enum grouping grouping,
                                 const struct period *period, const struct snapshot *latest)
{
    struct table *table = table_new(&usage_spec, latest->time_ns, -1);
    bool has_cards = table_size(latest->now[usage->client.card_busy->slot]);
    bool is_partial = has_partial_traffic(usage, period);
    key_map_each(item, &usage->by[grouping].by_key) {
        const struct group *group = item->value;
        struct row *row = row_of(*group, period, has_cards || group->held_ns > 0);
        for (int column = USAGE_RECEIVED; is_partial && column <= USAGE_SENT; column++)
            row_unset(row, column);
        table_take(table, row);
    }
    table_seal(table);
    for (int column = USAGE_RECEIVED; is_partial && column <= USAGE_SENT; column++)
        table_set_missing(table, column, REASON_NOT_REQUESTED,
                          "traffic was collected for only a part of this period");
    set_reasons(usage, &usage->by[grouping], table, latest);
    return table;
}
