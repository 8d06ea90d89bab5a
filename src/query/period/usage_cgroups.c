/*
 * Adds each container's cgroup to its group in `usage`. The cgroup's counters include processes
 * that hwtop cannot see, and its memory counts each page once. A container that restarts gets a
 * new cgroup, which joins the same group by its name.
 */
#include "query/period/usage.h"

struct container {
    struct group *group;
    struct last_count last[FLOWS];
    double memory; /* its part of the group's, or NAN */
    double cache, mark;
};

struct scan {
    struct usage_totals *usage;
    struct reading cgroups, traffic, marks;
    struct compiled_filter filter;
};

void usage_cgroups_init(struct usage_totals *usage, const struct schema *schema)
{
    const struct relation *cgroups = schema_relation(schema, "cgroups");
#define FIELD(name) relation_field(cgroups, name)
    usage->cgroup = (struct cgroup_fields){
        .container = FIELD("container"),
        .memory = FIELD("memory_bytes"),
        .cache = FIELD("cache_bytes"),
        .mark = FIELD("peak_charged_bytes"),
        .cpu_limit = FIELD("cpu_limit_percent"),
        .memory_limit = FIELD("memory_limit_bytes"),
        .flows = {FIELD("cpu_percent"), FIELD("read_bytes_per_second"),
                  FIELD("write_bytes_per_second"), FIELD("receive_bytes_per_second"),
                  FIELD("transmit_bytes_per_second")},
    };
#undef FIELD
}

static void set_memory(struct container *container, double memory)
{
    struct group *group = container->group;
    group->cgroups_with_memory += !isnan(memory) - !isnan(container->memory);
    group->cgroup_memory += fmax(memory, 0) - fmax(container->memory, 0);
    container->memory = memory;
}

static void remove_container(struct usage_totals *usage, struct key key)
{
    struct container *container = key_map_remove(&usage->containers, key);
    if (!container)
        return;
    usage_touch(usage, container->group);
    set_memory(container, NAN);
    container->group->cgroups--;
    container->group->lost_flows = BIT(FLOWS) - 1;
    free(container);
}

static struct container *add_container(const struct scan *scan, struct row_pair pair,
                                       const struct text *name)
{
    struct usage_totals *usage = scan->usage;
    struct container *container = xcalloc(1, sizeof *container);
    bool is_born = !pair.before && reading_has_birth(&scan->cgroups, pair.now);
    *container =
        (struct container){usage_group(usage, BY_CONTAINERS, name->bytes, NULL), .memory = NAN};
    container->cache = cell_or_nan(pair.before, usage->cgroup.cache);
    container->mark =
        is_born ? 0
                : cell_or_nan(table_find(scan->marks.before, pair.now->key), usage->cgroup.mark);
    array_each(last, container->last)
        last->known = is_born;
    usage_touch(usage, container->group);
    container->group->cgroups++;
    key_map_put(&usage->containers, pair.now->key, container);
    return container;
}

static void add_rises(const struct scan *scan, const struct reading *reading,
                      struct container *container, struct row_pair pair, int first, int last)
{
    for (int flow = first; flow <= last; flow++) {
        int cell = scan->usage->cgroup.flows[flow]->index;
        uint64_t amount;
        if (reading_rise(reading, pair, cell, &container->last[flow], &amount))
            add_known(&container->group->by_cgroups[flow], (double)amount);
        else if (reading->new_ns)
            container->group->lost_flows |= 1U << flow;
    }
}

/*
 * The kernel's mark includes the page cache, and does not say how much of that there was. So the
 * larger of the amounts before and after is taken off.
 */
static void note_mark(const struct scan *scan, struct container *container, const struct row *now)
{
    const struct cgroup_fields *fields = &scan->usage->cgroup;
    struct group *group = container->group;
    double mark = cell_or_nan(table_find(scan->marks.now, now->key), fields->mark);
    double cache = cell_or_nan(now, fields->cache);
    if (mark > container->mark && (scan->usage->step->follows || scan->usage->step->is_first))
        group->cgroup_mark = fmax(group->cgroup_mark, mark - fmax(cache, container->cache));
    if (!isnan(container->memory))
        group->cgroup_ceiling = fmax(group->cgroup_ceiling, isnan(mark) ? INFINITY : mark);
    container->mark = isnan(mark) ? container->mark : mark;
    container->cache = cache;
}

static void note_cgroup(void *context, const struct row *seen, const struct row *now)
{
    const struct scan *scan = context;
    struct usage_totals *usage = scan->usage;
    const struct cgroup_fields *fields = &usage->cgroup;
    if (!now) {
        remove_container(usage, seen->key);
        return;
    }
    const struct text *name = row_text(now, fields->container->index);
    struct container *container = key_map_get(&usage->containers, now->key);
    if (!name && !container)
        return;
    struct row_pair pair = {now, reading_base(&scan->cgroups, seen, now)};
    if (container && name && !text_equal(name, row_text(container->group->row, USAGE_NAME))) {
        remove_container(usage, now->key);
        container = NULL;
    }
    if (!container && usage->step->filter && !filter_keeps_owner(&scan->filter, pair))
        return;
    container = container ? container : add_container(scan, pair, name);

    struct group *group = container->group;
    usage_touch(usage, group);
    add_rises(scan, &scan->cgroups, container, pair, FLOW_CPU, FLOW_WRITTEN);
    set_memory(container, cell_or_nan(now, fields->memory));
    note_mark(scan, container, now);
    if (row_has(now, fields->flows[FLOW_CPU]->index) && name) {
        group->next_cpu_limit = cell_or_nan(now, fields->cpu_limit);
        group->memory_limit = cell_or_nan(now, fields->memory_limit);
    }
    /* The cgroup of a stopped container can stay for a while, without a name. */
    if (!name)
        remove_container(usage, now->key);
}

static void note_traffic(void *context, const struct row *seen, const struct row *now)
{
    const struct scan *scan = context;
    struct container *container = now ? key_map_get(&scan->usage->containers, now->key) : NULL;
    if (!container)
        return;
    usage_touch(scan->usage, container->group);
    add_rises(scan, &scan->traffic, container,
              (struct row_pair){now, reading_base(&scan->traffic, seen, now)}, FLOW_RECEIVED,
              FLOW_SENT);
}

void usage_cgroups_add(struct usage_totals *usage)
{
    const struct step *step = usage->step;
    const struct cgroup_fields *fields = &usage->cgroup;
    /* A cgroup's figures cannot be split by process. */
    if (!(usage->wanted & BIT(BY_CONTAINERS)) ||
        (step->filter && filter_picks_processes(step->filter)))
        return;
    struct scan scan = {usage, reading_of(step, fields->memory->slot),
                        reading_of(step, fields->flows[FLOW_SENT]->slot),
                        reading_of(step, fields->mark->slot)};
    if (step->filter)
        filter_compile(&scan.filter, step->filter, step->sample, fields->memory->relation);
    reading_diff(&scan.cgroups, note_cgroup, &scan);
    reading_diff(&scan.traffic, note_traffic, &scan);
    if (step->filter)
        compiled_filter_free(&scan.filter);
}
