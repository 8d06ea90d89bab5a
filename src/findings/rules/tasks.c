/* Rules about processes that are stuck, or too many. */
#include "findings/rule_api.h"

/* On a machine with more CPUs than this, the threshold of fork_storm grows in proportion. */
#define CPUS_AT_THE_THRESHOLD 16

RULE_CHECK(process_stuck, process)
{
    const char *state = rule_text(process, "state");
    /* Some kernel threads are in state D whenever they are idle. */
    if (!state || state[0] != 'D' || rule_number(process, "kernel_thread") == 1)
        return;
    rule_check_again(process);
    double cpu = rule_number(process, "cpu_percent");
    double thread = rule_number(process, "blocked_thread"); /* known only while it does not run */
    bool runs = !(thread > 0) && (rule_number(process, "threads") <= 1 ? cpu > 0 : cpu >= 1);
    /* container_paused speaks for all processes of its container, unless one was stuck before. */
    if (runs || (!rule_has_finding(process) && is_paused(process)) || !rule_condition_met(process))
        return;
    const char *function = rule_text(process, "blocked_in");
    struct short_string time = duration_text(rule_held_seconds(process));
    struct short_string label = rule_label(process);
    if (function &&
        strstr(function, "refrigerator")) { /* where the kernel's freezer holds a task */
        rule_report(process, SEVERITY_NOTICE, "%s has been frozen for %s", label.text, time.text);
        rule_set_closing_text(process, SEVERITY_NOTICE, "%s was frozen for %s", label.text,
                              time.text);
        return;
    }
    if (thread > 0 && thread != rule_number(process, "pid"))
        label = short_format("thread %.0f of %s", thread, label.text);
    struct short_string sleep =
        short_format("in uninterruptible sleep for %s%s%s", time.text,
                     function ? ", in the kernel function " : "", function ? function : "");
    rule_report(process, SEVERITY_WARNING, "%s has been %s", label.text, sleep.text);
    rule_set_closing_text(process, SEVERITY_WARNING, "%s was %s", label.text, sleep.text);
}

/* Counts each new process for its parent. */
static double measure_new_children(struct rule_row *process, double *unused)
{
    bool is_new = !process->pair.before;
    if (is_new)
        *process = parent_of(*process);
    return is_new;
}

static double measure_reaped(struct rule_row *process, double *unused)
{
    return rule_number(*process, "exited_children_cpu_percent");
}

/* Without exit records, most short-lived children are never seen, but their CPU time still is. */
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

RULE_CHECK(fork_storm, machine)
{
    char count[NUMBER_SIZE];
    double rate = rule_number(machine, "forks_per_second");
    double scale = fmax(rule_number(machine, "cpu_count") / CPUS_AT_THE_THRESHOLD, 1);
    if (!(rate >= rule_threshold(machine) * scale) || !rule_condition_met(machine))
        return;
    struct process_group parent = busiest_parent(machine);
    bool known = parent.amount > 0;
    rule_report(machine, SEVERITY_WARNING,
                "the machine starts %s processes and threads per second%s%s",
                format_grouped(count, rate), known ? "; the busiest parent is " : "",
                known ? group_label(&parent).text : "");
    rule_set_evidence(machine, parent.largest);
    const char *container = rule_text(parent.largest, "container");
    if (container || rule_text(parent.largest, "name"))
        rule_set_subject(machine, container ? container : rule_text(parent.largest, "name"));
}

static bool is_near_task_limit(struct rule_row cgroup)
{
    double limit = rule_number(cgroup, "task_limit");
    return limit > 1 && 100 * rule_number(cgroup, "tasks") / limit >= rule_threshold(cgroup);
}

RULE_CHECK(pids_near_limit, cgroup)
{
    if (!is_limit_owner(cgroup, "task_limit", is_near_task_limit) || !rule_condition_met(cgroup))
        return;
    double tasks = rule_number(cgroup, "tasks"), limit = rule_number(cgroup, "task_limit");
    rule_report(cgroup, tasks >= limit ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                "%s has %.0f of the %.0f processes and threads that its limit allows%s",
                rule_label(cgroup).text, tasks, limit,
                tasks >= limit ? ", and can start no more" : "");
}
