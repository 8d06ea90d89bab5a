/* Processes that are stuck, or too many. */
#include "findings/rule_api.h"

/* A large machine may well start more. */
#define CPUS_AT_THE_THRESHOLD 16

void process_stuck(struct rule_row process)
{
    const char *state = rule_text(process, "state");
    /* Some kernel threads sleep like that whenever they are idle. */
    if (!state || state[0] != 'D' || rule_number(process, "kernel_thread") == 1)
        return;
    rule_check_again(process);
    if ((rule_number(process, "threads") <= 1 ? rule_number(process, "cpu_percent") > 0
                                              : rule_number(process, "cpu_percent") >= 1) ||
        !rule_condition_met(process))
        return;
    const char *place = rule_text(process, "blocked_in");
    if (place && strstr(place, "refrigerator"))
        rule_report(process, SEVERITY_NOTICE, "%s has been frozen for %s", rule_label(process).text,
                    duration_text(rule_held_seconds(process)).text);
    else
        rule_report(process, SEVERITY_WARNING, "%s has been in uninterruptible sleep for %s%s%s",
                    rule_label(process).text, duration_text(rule_held_seconds(process)).text,
                    place ? ", in " : "", place ? place : "");
}

static double measure_new_children(struct rule_row *process, double *secondary)
{
    bool is_new = !process->pair.before;
    if (is_new)
        *process = parent_of(*process);
    return is_new;
}

static double measure_reaped(struct rule_row *process, double *secondary)
{
    return rule_number(*process, "exited_children_cpu_percent");
}

/* Without exit records, few of the children are ever seen; their CPU time still is. */
static struct process_group busiest_parent(struct rule_row machine)
{
    const rule_row_vector *processes = rule_changed_rows(machine, "processes");
    double total;
    struct process_group group = largest_group(processes, measure_new_children, &total);
    if (group.amount >= fmax(total / 2, 50))
        return group;
    group = largest_group(processes, measure_reaped, &total);
    return group.amount >= fmax(total / 2, 10) ? group : (struct process_group){0};
}

void fork_storm(struct rule_row machine)
{
    char count[NUMBER_SIZE];
    double rate = rule_number(machine, "forks_per_second");
    double scale = fmax(rule_number(machine, "cpu_count") / CPUS_AT_THE_THRESHOLD, 1);
    if (!(rate >= rule_threshold(machine) * scale) || !rule_condition_met(machine))
        return;
    struct process_group parent = busiest_parent(machine);
    rule_report(machine, SEVERITY_WARNING, "%s processes and threads start each second%s",
                format_grouped(count, rate),
                parent.amount > 0
                    ? short_format("; the busiest parent is %s", group_label(&parent).text).text
                    : "");
    const char *container = rule_text(parent.largest, "container");
    if (container || rule_text(parent.largest, "name"))
        rule_set_subject(machine, container ? container : rule_text(parent.largest, "name"));
}

static bool is_near_task_limit(struct rule_row cgroup)
{
    double limit = rule_number(cgroup, "task_limit");
    return limit > 1 && 100 * rule_number(cgroup, "tasks") / limit >= rule_threshold(cgroup);
}

void pids_near_limit(struct rule_row cgroup)
{
    if (!is_limit_owner(cgroup, "task_limit", is_near_task_limit) || !rule_condition_met(cgroup))
        return;
    double tasks = rule_number(cgroup, "tasks"), limit = rule_number(cgroup, "task_limit");
    rule_report(cgroup, tasks >= limit ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                "%s has %.0f of the %.0f processes and threads that it may have%s",
                rule_label(cgroup).text, tasks, limit,
                tasks >= limit ? ", and can start no more" : "");
}
