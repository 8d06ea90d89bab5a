/* Adds each process that has changed to its group in `usage`. */
#include "query/period/usage.h"

#include "query/placement.h"

/* A process of the latest sample. */
struct member {
    const struct row *row;           /* the sample keeps it alive */
    struct group *groups[GROUPINGS]; /* all NULL while the process fails the filter */
    uint64_t grouped_in;             /* the number of the sample */

    /* What it adds to its groups. */
    double resident;
    double share; /* of its resident memory, with shared pages divided; NAN if unknown */
    bool is_living, lacks_io;

    double pss;    /* as process_memory has it, or NAN */
    double shared; /* the files and shared memory in its last known resident memory */
};

// NOLINTBEGIN(bugprone-macro-parentheses): `group` is a name being declared
#define groups_each(group, member)      \
    array_each(group, (member)->groups) \
        if (*group)
// NOLINTEND(bugprone-macro-parentheses)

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
        .paths = FIELD("cgroup_paths"),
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

static struct text *container_of(const struct scan *scan, const struct row *process)
{
    const struct process_fields *fields = &scan->usage->process;
    const struct row *placed = placed_process(scan->sample, fields->paths, fields->parent, process);
    return text_of(scan, placed, fields->container);
}

/* What decides a process's groups. */
struct names {
    struct text *title, *user, *container;
};

static struct group *group_named(const struct scan *scan, enum grouping grouping,
                                 struct group *current, const char *name)
{
    return current && equals(row_string(current->row, USAGE_NAME), name)
               ? current
               : usage_group(scan->usage, grouping, name, NULL);
}

/* Kernel threads such as kworker/3:1 and ksoftirqd/0 are one program for each kind. */
static struct group *group_of_program(const struct scan *scan, const struct member *member,
                                      const char *title)
{
    char kind[64];
    if (row_number(member->row, scan->usage->process.kernel_thread->index) && strchr(title, '/'))
        title = FORMAT(kind, "%.*s", (int)strcspn(title, "/"), title);
    return group_named(scan, BY_PROGRAMS, member->groups[BY_PROGRAMS], title);
}

static struct group *group_of_process(const struct scan *scan, const struct member *member,
                                      struct names names)
{
    struct usage_totals *usage = scan->usage;
    struct key key = member->row->key;
    struct group *group =
        usage_group_with_key(usage, BY_PROCESSES, key_in_period(usage->step->period, key));
    row_set_counter(group->row, USAGE_PID, key.id);
    const struct {
        int column;
        struct text *text;
    } texts[] = {{USAGE_NAME, names.title},
                 {USAGE_USER, names.user},
                 {USAGE_COMMAND, text_of(scan, member->row, usage->process.command)},
                 {USAGE_CONTAINER, names.container}};
    array_each(cell, texts)
        if (cell->text)
            row_set_text(group->row, cell->column, cell->text);
    return group;
}

static struct group *group_of(const struct scan *scan, const struct member *member,
                              enum grouping grouping, struct names names)
{
    struct group *current = member->groups[grouping];
    switch (grouping) {
    case BY_CONTAINERS:
        return group_named(scan, grouping, current, text_or(names.container, NO_CONTAINER_NAME));
    case BY_USERS:
        return group_named(scan, grouping, current, text_or(names.user, "?"));
    case BY_PROGRAMS:
        return group_of_program(scan, member, text_or(names.title, "?"));
    case BY_PROCESSES:
        return group_of_process(scan, member, names);
    case BY_USERS_IN_CONTAINERS:
        return usage_group(scan->usage, grouping, text_or(names.user, ""),
                           text_or(names.container, NULL));
    default:
        return group_named(scan, grouping, current, "");
    }
}

static void choose_groups(const struct scan *scan, struct member *member)
{
    struct usage_totals *usage = scan->usage;
    const struct row *process = member->row;
    bool passes =
        !usage->step->filter || filter_keeps_owner(&scan->filter, (struct row_pair){process});
    struct names names = {text_of(scan, process, usage->process.title),
                          text_of(scan, process, usage->process.user), container_of(scan, process)};
    member->grouped_in = usage->step->period->samples;
    groupings_each(grouping, usage) {
        struct group *group = passes ? group_of(scan, member, grouping, names) : NULL;
        if (group && group != member->groups[grouping])
            group->processes_seen++;
        member->groups[grouping] = group;
    }
}

/* `sign` is 1 to add the member to its groups' sums, and -1 to take it out. */
static void count_in_groups(struct usage_totals *usage, const struct member *member, int sign)
{
    bool lacks_share = isnan(member->share);
    groups_each(each, member) {
        struct group *group = *each;
        usage_touch(usage, group);
        group->members += sign;
        group->living += sign * member->is_living;
        group->resident_memory += sign * member->resident;
        group->process_memory += sign * (lacks_share ? member->resident : member->share);
        group->without_share += sign * lacks_share;
        group->without_io += sign * member->lacks_io;
    }
}

static void update_member(const struct scan *scan, struct member *member, bool may_have_moved)
{
    struct usage_totals *usage = scan->usage;
    const struct process_fields *fields = &usage->process;
    const struct row *process = member->row;
    count_in_groups(usage, member, -1);
    if ((may_have_moved || usage->step->filter) &&
        member->grouped_in != usage->step->period->samples)
        choose_groups(scan, member);

    member->resident = (double)row_number(process, fields->rss->index);
    member->share =
        member->resident == 0 || member->pss > member->resident ? member->resident : member->pss;
    member->is_living =
        member->resident > 0 || !strpbrk(row_string(process, fields->state->index), "XZ");
    member->lacks_io = member->resident > 0 && !row_has(process, fields->flows[FLOW_READ]->index);
    if (member->is_living)
        member->shared = (double)row_number(process, fields->shared->index);
    count_in_groups(usage, member, 1);
}

/* Gives 0 for a counter that is known but has no rise yet, because its row may never change. */
static double rise_of(const struct reading *reading, struct row_pair pair,
                      const struct field *field, bool is_born)
{
    uint64_t amount = 0;
    struct last_count last = {0, is_born};
    return reading_rise(reading, pair, field->index, &last, &amount) ||
                   row_has(pair.now, field->index)
               ? (double)amount
               : NAN;
}

static void add_to_groups(const struct member *member, int flow, double amount)
{
    groups_each(group, member)
        add_known(&(*group)->by_processes[flow], amount);
}

/* It compares only pointers, so it may be true for equal texts. */
static bool has_other_texts(const struct row *seen, const struct row *now, int state_column)
{
    for (uint64_t rest = (seen->texts | now->texts) & ~BIT(state_column); rest; rest &= rest - 1)
        if (row_text(seen, __builtin_ctzll(rest)) != row_text(now, __builtin_ctzll(rest)))
            return true;
    return false;
}

static void note_process(void *context, const struct row *seen, const struct row *now)
{
    const struct scan *scan = context;
    struct usage_totals *usage = scan->usage;
    const struct process_fields *fields = &usage->process;
    if (!now) {
        struct member *gone = key_map_remove(&usage->members, seen->key);
        if (gone)
            count_in_groups(usage, gone, -1);
        free(gone);
        return;
    }
    struct member *member = key_map_get(&usage->members, now->key);
    bool is_new = !member;
    if (is_new) {
        key_map_put(&usage->members, now->key, member = xcalloc(1, sizeof *member));
        member->pss = NAN;
    }
    member->row = now;
    update_member(scan, member,
                  is_new || !seen || has_other_texts(seen, now, fields->state->index));

    const struct reading *reading = &scan->processes;
    struct row_pair pair = {now, reading_base(reading, seen, now)};
    bool is_born = !pair.before && reading_has_birth(reading, now);
    for (int flow = 0; flow < STORAGE_FLOWS; flow++) {
        double amount = rise_of(reading, pair, fields->flows[flow], is_born);
        if (scan->counts_children)
            add_known(&amount, rise_of(reading, pair, fields->children[flow], is_born));
        add_to_groups(member, flow, amount);
    }
}

/* `row` is from an extension of `processes`, and may be NULL. */
static struct member *member_of(const struct scan *scan, const struct row *row)
{
    return row ? key_map_get(&scan->usage->members, row->key) : NULL;
}

/* A process can be moved to another cgroup while it sleeps. */
static void note_place(void *context, const struct row *seen, const struct row *now)
{
    const struct scan *scan = context;
    struct member *member = member_of(scan, now);
    if (member && member->grouped_in != scan->usage->step->period->samples)
        update_member(scan, member, true);
}

/* A mark that has changed was reached since the last reading. An old mark may be from long ago. */
static bool is_mark_new(const struct scan *scan, const struct member *member,
                        const struct row *seen, const struct row *now)
{
    const struct process_fields *fields = &scan->usage->process;
    double earlier = cell_or_nan(reading_base(&scan->memory, seen, now), fields->mark);
    if (!isnan(earlier) && scan->is_memory_new)
        return cell_or_nan(now, fields->mark) != earlier;
    return row_number(member->row, fields->start->index) >=
           scan->usage->step->run_uptime_ns - START_TIME_TOLERANCE;
}

static void note_memory(void *context, const struct row *seen, const struct row *now)
{
    const struct scan *scan = context;
    struct member *member = member_of(scan, now ? now : seen);
    if (!member)
        return;
    member->pss = cell_or_nan(now, scan->usage->process.pss);
    update_member(scan, member, false);
    double mark = cell_or_nan(now, scan->usage->process.mark);
    if (isnan(mark))
        return;
    bool is_new = is_mark_new(scan, member, seen, now);
    groups_each(each, member) {
        struct group *group = *each;
        group->process_ceiling = fmax(group->process_ceiling, mark);
        /* Mapped files may be charged to another cgroup. */
        if (is_new)
            group->process_mark =
                fmax(group->process_mark,
                     group->grouping == BY_CONTAINERS ? mark - member->shared : mark);
    }
}

static void note_traffic(void *context, const struct row *seen, const struct row *now)
{
    const struct scan *scan = context;
    const struct member *member = member_of(scan, now);
    if (!member)
        return;
    struct row_pair pair = {now, reading_base(&scan->traffic, seen, now)};
    bool is_born = !pair.before && reading_has_birth(&scan->traffic, now);
    groups_each(group, member)
        usage_touch(scan->usage, *group);
    for (int flow = FLOW_RECEIVED; flow <= FLOW_SENT; flow++)
        add_to_groups(member, flow,
                      rise_of(&scan->traffic, pair, scan->usage->process.flows[flow], is_born));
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
    reading_diff(&places, note_place, &scan);
    reading_diff(&scan.memory, note_memory, &scan);
    reading_diff(&scan.traffic, note_traffic, &scan);
    if (filter)
        compiled_filter_free(&scan.filter);
}

struct group *usage_group_of_pid(const struct usage_totals *usage, enum grouping grouping, int pid,
                                 bool *exists)
{
    const struct row *process =
        table_find_id(usage->step->sample->now[usage->process.rss->slot], (uint64_t)pid);
    const struct member *member = process ? key_map_get(&usage->members, process->key) : NULL;
    *exists = member != NULL;
    return member ? member->groups[grouping] : NULL;
}
