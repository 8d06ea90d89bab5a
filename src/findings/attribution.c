/* Finds whom a finding should name: the largest process group, or the cgroup that owns a limit. */
#include "findings/rule_api.h"
#include "util/path.h"

static bool is_build_tool(struct rule_row process)
{
    static const char *const names[] = {"make", "gmake", "ninja", "cmake",    "cargo",
                                        "go",   "scons", "xargs", "parallel", "samu"};
    const char *title = rule_text(process, "title");
    array_each(name, names)
        if (title && equals(title, *name))
            return true;
    return false;
}

struct rule_row job_leader(struct rule_row process)
{
    if (rule_text(process, "container_path")) /* a container is one group already */
        return process;
    const char *command = rule_text(process, "command");
    struct rule_row leader = process, above = process;
    /*
     * A forked worker, such as pt_data_worker, has its parent's command line. A bare name proves
     * nothing, because --redact cuts every command line down to that.
     */
    struct rule_row parent = parent_of(process);
    if (command && rule_text_is(parent, "command", command) &&
        !rule_text_is(process, "name", command))
        leader = parent;
    for (int depth = 0; depth < MAX_ANCESTORS && (above = parent_of(above)).pair.now; depth++)
        if (is_build_tool(above))
            leader = above;
    return leader;
}

uint64_t group_identity(struct rule_row process)
{
    const char *container = rule_text(process, "container_path"),
               *name = rule_text(process, "title");
    return hash_string(container ? container : name ? name : "") | 1;
}

static int compare_members(const void *left, const void *right)
{
    const struct process_group *a = left, *b = right;
    return a->identity != b->identity
               ? COMPARE(a->identity, b->identity)
               : key_compare(a->largest.pair.now->key, b->largest.pair.now->key);
}

void group_processes(const rule_row_vector *processes, measure_fn *measure,
                     process_group_vector *groups)
{
    groups->count = 0;
    vector_each(each, processes) {
        struct rule_row process = *each;
        double secondary = 0, amount = measure(&process, &secondary);
        if (amount > 0 && process.pair.now)
            vector_push(groups, (struct process_group){group_identity(process), process, amount,
                                                       amount, secondary, 1, *each});
    }
    vector_sort(groups, compare_members);

    size_t count = 0;
    const struct row *previous = NULL;
    vector_each(each, groups) {
        struct process_group member = *each, *group = count ? &groups->items[count - 1] : NULL;
        if (!group || group->identity != member.identity) {
            groups->items[count++] = member;
        } else {
            group->amount += member.amount;
            group->secondary += member.secondary;
            group->processes += member.largest.pair.now != previous;
            if (member.amount > group->largest_amount) {
                group->largest = member.largest;
                group->member = member.member;
                group->largest_amount = member.amount;
            }
        }
        previous = member.largest.pair.now;
    }
    groups->count = count;
}

struct process_group largest_group(const rule_row_vector *processes, measure_fn *measure,
                                   double *total)
{
    process_group_vector groups = {0};
    struct process_group largest = {0};
    double sum = 0;
    if (processes->count && !rule_has_missing_reason(machine_of(processes->items[0]), "processes"))
        group_processes(processes, measure, &groups);
    vector_each(group, &groups) {
        sum += group->amount;
        if (group->amount > largest.amount)
            largest = *group;
    }
    vector_free(&groups);
    if (total)
        *total = sum;
    return largest;
}

struct short_string group_label(const struct process_group *group)
{
    const char *container = rule_text(group->largest, "container"),
               *name = rule_text(group->largest, "title");
    struct rule_row cgroup = container_of(group->largest);
    if (container)
        return cgroup.pair.now ? rule_label(cgroup) : short_format("%s", container);
    return group->processes > 1 && name ? short_format("%s (%d processes)", name, group->processes)
                                        : rule_label(group->largest);
}

struct rule_row group_row(const struct process_group *group)
{
    struct rule_row container = container_of(group->largest), process = group->largest;
    process.identity = group->identity;
    return container.pair.now ? container : process;
}

bool is_limit_owner(struct rule_row cgroup, const char *limit,
                    bool (*is_near)(struct rule_row cgroup))
{
    if (!is_near(cgroup))
        return false;
    if (rule_text(cgroup, "container"))
        return true;
    struct rule_row parent = parent_of(cgroup);
    const char *path = rule_text(cgroup, "path");
    if (!path || (rule_number(parent, limit) == rule_number(cgroup, limit) && is_near(parent)))
        return false;
    vector_each(other, rule_all_rows(cgroup, "cgroups"))
        if (rule_number(*other, limit) == rule_number(cgroup, limit) &&
            rule_text(*other, "container") && rule_text(*other, "path") &&
            path_within(rule_text(*other, "path"), path) && is_near(*other))
            return false;
    return true;
}

double runnable_percent(struct rule_row process)
{
    return rule_number(process, "cpu_percent") + rule_number(process, "cpu_wait_percent");
}
