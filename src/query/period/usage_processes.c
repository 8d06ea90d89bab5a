/* Adds each process that has changed to its group in `usage`. */
#include "query/period/usage.h"

#define MAX_UNPLACED_ANCESTORS 16

/* A process of the latest sample. */
struct member {
    struct group *group; /* NULL while the process fails the filter */
    double resident;
    double share;  /* of its resident memory, with shared pages divided; NAN if unknown */
    double shared; /* the files and shared memory in its last known resident memory */
    bool is_living;
};

struct scan {
    struct usage_totals *usage;
    const struct snapshot *sample;
    struct reading processes, traffic, memory;
    struct compiled_filter filter;
    bool counts_children, is_memory_new;
};

void usage_processes_init(struct usage_totals *usage, const struct schema *schema)
{
    const struct relation *processes = schema_relation(schema, "processes");
#define FIELD(name) relation_field(processes, name)
    usage->process = (struct process_fields){
        .title = FIELD("title"),
        .user = FIELD("user"),
        .container = FIELD("container"),
        .command = FIELD("command"),
        .state = FIELD("state"),
        .parent = FIELD("ppid"),
        .kernel_thread = FIELD("kernel_thread"),
        .start = FIELD("age_seconds"),
        .rss = FIELD("rss_bytes"),
        .shared = FIELD("shared_bytes"),
        .pss = FIELD("estimated_pss_bytes"),
        .mark = FIELD("peak_rss_bytes"),
        .flows = {FIELD("cpu_percent"), FIELD("read_bytes_per_second"),
                  FIELD("write_bytes_per_second"), FIELD("receive_bytes_per_second"),
                  FIELD("transmit_bytes_per_second")},
        .children = {FIELD("exited_children_cpu_percent"),
                     FIELD("exited_children_read_bytes_per_second"),
                     FIELD("exited_children_write_bytes_per_second")},
    };
#undef FIELD
}

static struct text *text_of(const struct scan *scan, const struct row *process,
                            const struct field *field)
{
    return (struct text *)field_value(scan->sample, field, (struct row_pair){process}).text;
}

/* Cgroups are read at most once a second. Until then, a new process is where its parent is. */
static struct text *container_of(const struct scan *scan, const struct row *process)
{
    const struct process_fields *fields = &scan->usage->process;
    const struct table *places = scan->sample->now[fields->container->slot];
    for (int i = 0; places && process && i < MAX_UNPLACED_ANCESTORS; i++) {
        const struct row *place = table_find(places, process->key);
        if (place)
            return row_text(place, fields->container->index);
        uint64_t parent = row_counter(process, fields->parent->index);
        process = parent > 1 ? table_find_id(scan->processes.now, parent) : NULL;
    }
    return NULL;
}

static struct group *group_named(const struct scan *scan, struct group *current, const char *name)
{
    return current && equals(row_string(current->row, USAGE_NAME), name)
               ? current
               : usage_group(scan->usage, name, NULL);
}

/* Kernel threads such as kworker/3:1 and ksoftirqd/0 are one program for each kind. */
static struct group *group_of_program(const struct scan *scan, struct group *current,
                                      const struct row *process)
{
    const char *title = text_or(text_of(scan, process, scan->usage->process.title), "?");
    char kind[64];
    if (row_number(process, scan->usage->process.kernel_thread->index) && strchr(title, '/'))
        title = FORMAT(kind, "%.*s", (int)strcspn(title, "/"), title);
    return group_named(scan, current, title);
}

static struct group *group_of_process(const struct scan *scan, struct group *group,
                                      const struct row *process)
{
    struct usage_totals *usage = scan->usage;
    if (!group)
        group = usage_group_with_key(usage, key_in_period(usage->step->period, process->key));
    row_set_counter(group->row, USAGE_PID, process->key.id);
    const struct {
        int column;
        struct text *text;
    } texts[] = {{USAGE_NAME, text_of(scan, process, usage->process.title)},
                 {USAGE_USER, text_of(scan, process, usage->process.user)},
                 {USAGE_COMMAND, text_of(scan, process, usage->process.command)},
                 {USAGE_CONTAINER, container_of(scan, process)}};
    array_each(cell, texts)
        if (cell->text && cell->text != row_text(group->row, cell->column))
            row_set_text(group->row, cell->column, cell->text);
    return group;
}

static struct group *group_of(const struct scan *scan, struct group *current,
                              const struct row *process)
{
    struct usage_totals *usage = scan->usage;
    if (usage->step->filter && !filter_keeps_owner(&scan->filter, (struct row_pair){process}))
        return NULL;
    switch (usage->grouping) {
    case BY_CONTAINERS:
        return group_named(scan, current, text_or(container_of(scan, process), NO_CONTAINER_NAME));
    case BY_USERS:
        return group_named(scan, current,
                           text_or(text_of(scan, process, usage->process.user), "?"));
    case BY_PROGRAMS:
        return group_of_program(scan, current, process);
    case BY_PROCESSES:
        return group_of_process(scan, current, process);
    case BY_USERS_IN_CONTAINERS:
        return usage_group(usage, text_or(text_of(scan, process, usage->process.user), ""),
                           text_or(container_of(scan, process), NULL));
    default:
        return group_named(scan, current, "");
    }
}

static void leave_group(struct usage_totals *usage, struct member *member)
{
    struct group *group = member->group;
    if (!group)
        return;
    usage_touch(usage, group);
    group->members--;
    group->living -= member->is_living;
    group->resident_memory -= member->resident;
    group->process_memory -= fmin(member->share, member->resident);
    group->without_share -= isnan(member->share);
}

static double share_of(const struct scan *scan, const struct row *process)
{
    const struct field *pss = scan->usage->process.pss;
    return cell_or_nan(table_find(scan->sample->now[pss->slot], process->key), pss);
}

static struct member *update_member(const struct scan *scan, const struct row *process)
{
    struct usage_totals *usage = scan->usage;
    struct member *member = key_map_get(&usage->members, process->key);
    if (!member)
        key_map_put(&usage->members, process->key, member = xcalloc(1, sizeof *member));
    struct group *group = group_of(scan, member->group, process);
    leave_group(usage, member);
    bool joins = group != member->group;
    member->group = group;
    if (!group)
        return member;

    char state = row_string(process, usage->process.state->index)[0];
    member->resident = (double)row_number(process, usage->process.rss->index);
    member->share = member->resident > 0 ? share_of(scan, process) : 0;
    member->is_living = (state != 'X' && state != 'Z') || member->resident > 0;
    if (member->is_living)
        member->shared = (double)row_number(process, usage->process.shared->index);
    usage_touch(usage, group);
    group->processes_seen += joins;
    group->members++;
    group->living += member->is_living;
    group->resident_memory += member->resident;
    group->process_memory += fmin(member->share, member->resident);
    group->without_share += isnan(member->share);
    return member;
}

/* Adds 0 for a counter that is known but has no rise yet, because its row may never change. */
static void add_rise(const struct reading *reading, struct row_pair pair, const struct field *field,
                     bool is_born, double *sum)
{
    uint64_t amount = 0;
    struct last_count last = {0, is_born};
    if (reading_rise(reading, pair, field->index, &last, &amount) ||
        row_has(pair.now, field->index))
        add_known(sum, (double)amount);
}

static void note_process(void *context, const struct row *seen, const struct row *now)
{
    const struct scan *scan = context;
    struct usage_totals *usage = scan->usage;
    if (!now) {
        struct member *gone = key_map_remove(&usage->members, seen->key);
        if (gone)
            leave_group(usage, gone);
        free(gone);
        return;
    }
    const struct member *member = update_member(scan, now);
    if (!member->group)
        return;
    const struct reading *reading = &scan->processes;
    struct row_pair pair = {now, reading_base(reading, seen, now)};
    bool is_born = !pair.before && reading_has_birth(reading, now);
    for (int flow = 0; flow < STORAGE_FLOWS; flow++) {
        double *sum = &member->group->by_processes[flow];
        add_rise(reading, pair, usage->process.flows[flow], is_born, sum);
        if (scan->counts_children)
            add_rise(reading, pair, usage->process.children[flow], is_born, sum);
    }
    usage->lacks_io |=
        member->resident > 0 && !row_has(now, usage->process.flows[FLOW_READ]->index);
}

/* A process can be moved to another cgroup while it sleeps. */
static void note_place(void *context, const struct row *seen, const struct row *now)
{
    const struct scan *scan = context;
    const struct row *process = now ? table_find(scan->processes.now, now->key) : NULL;
    if (process)
        update_member(scan, process);
}

/* A mark that has changed was reached since the last reading. An old mark may be from long ago. */
static void note_memory(void *context, const struct row *seen, const struct row *now)
{
    const struct scan *scan = context;
    const struct row *process = now ? table_find(scan->processes.now, now->key) : NULL;
    const struct member *member = process ? update_member(scan, process) : NULL;
    const struct field *field = scan->usage->process.mark;
    if (!member || !member->group || !row_has(now, field->index))
        return;
    struct group *group = member->group;
    double mark = cell_or_nan(now, field);
    double earlier = cell_or_nan(table_find(scan->memory.before, now->key), field);
    group->process_ceiling = fmax(group->process_ceiling, mark);
    bool is_young = row_number(process, scan->usage->process.start->index) >=
                    scan->usage->step->run_uptime_ns - START_TIME_TOLERANCE;
    if (isnan(earlier) || !scan->is_memory_new ? !is_young : mark == earlier)
        return;
    bool in_container = scan->usage->grouping == BY_CONTAINERS;
    group->process_mark = fmax(group->process_mark, in_container ? mark - member->shared : mark);
}

static void note_traffic(void *context, const struct row *seen, const struct row *now)
{
    const struct scan *scan = context;
    const struct member *member = now ? key_map_get(&scan->usage->members, now->key) : NULL;
    if (!member || !member->group)
        return;
    struct row_pair pair = {now, reading_base(&scan->traffic, seen, now)};
    bool is_born = !pair.before && reading_has_birth(&scan->traffic, now);
    usage_touch(scan->usage, member->group);
    for (int flow = FLOW_RECEIVED; flow <= FLOW_SENT; flow++)
        add_rise(&scan->traffic, pair, scan->usage->process.flows[flow], is_born,
                 &member->group->by_processes[flow]);
}

void usage_processes_add(struct usage_totals *usage)
{
    const struct step *step = usage->step;
    const struct filter *filter = step->filter;
    const struct process_fields *fields = &usage->process;
    struct scan scan = {usage, step->sample, reading_of(step, fields->rss->slot),
                        reading_of(step, fields->flows[FLOW_SENT]->slot),
                        reading_of(step, fields->mark->slot)};
    struct reading places = reading_of(step, fields->container->slot);
    /* The table keeps its reading while nothing changes, so the reading may be an old one. */
    scan.is_memory_new =
        scan.memory.new_ns &&
        scan.memory.now->time_ns > step->sample->time_ns - step->sample->interval_ns;
    /* With -p or --name, a child would otherwise count only if no sample had seen it. */
    scan.counts_children = !filter || (!filter->pids.count && !filter->names.count);
    if (filter)
        filter_compile(&scan.filter, filter, step->sample, fields->rss->relation);
    reading_diff(&scan.processes, note_process, &scan);
    if (filter || (usage->grouping != BY_USERS && usage->grouping != BY_PROGRAMS))
        reading_diff(&places, note_place, &scan);
    reading_diff(&scan.memory, note_memory, &scan);
    reading_diff(&scan.traffic, note_traffic, &scan);
    if (filter)
        compiled_filter_free(&scan.filter);
}

struct group *usage_group_of_pid(const struct usage_totals *usage, int pid, bool *exists)
{
    const struct row *process =
        table_find_id(usage->step->sample->now[usage->process.rss->slot], (uint64_t)pid);
    const struct member *member = process ? key_map_get(&usage->members, process->key) : NULL;
    *exists = member != NULL;
    return member ? member->group : NULL;
}
