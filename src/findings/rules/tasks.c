/* Processes that are stuck, or too many. */
#include "findings/rule_api.h"

/* A large machine may well start more. */
#define CPUS_AT_THE_THRESHOLD 16

void process_stuck(struct item process)
{
    const char *state = word(process, "state");
    /* Some kernel threads sleep like that whenever they are idle. */
    if (!state || state[0] != 'D' || figure(process, "kernel_thread") == 1)
        return;
    keep_watching(process);
    if ((figure(process, "threads") <= 1 ? figure(process, "cpu_percent") > 0
                                         : figure(process, "cpu_percent") >= 1) ||
        !holds(process))
        return;
    const char *place = word(process, "blocked_in");
    if (place && strstr(place, "refrigerator"))
        say(process, SEVERITY_NOTICE, "%s has been frozen for %s", label(process).text,
            in_time(held_for(process)).text);
    else
        say(process, SEVERITY_WARNING, "%s has been in uninterruptible sleep for %s%s%s",
            label(process).text, in_time(held_for(process)).text, place ? ", in " : "",
            place ? place : "");
}

static double measure_births(struct item *process, double *besides)
{
    bool is_new = !process->pair.before;
    if (is_new)
        *process = parent_of(*process);
    return is_new;
}

static double measure_reaped(struct item *process, double *besides)
{
    return figure(*process, "exited_children_cpu_percent");
}

/* Without exit records, few of the children are ever seen; their CPU time still is. */
static struct party find_the_parent(struct item machine)
{
    const item_vector *processes = changed_items(machine, "processes");
    double total;
    struct party party = largest_party(processes, measure_births, &total);
    if (party.amount >= fmax(total / 2, 50))
        return party;
    party = largest_party(processes, measure_reaped, &total);
    return party.amount >= fmax(total / 2, 10) ? party : (struct party){0};
}

void fork_storm(struct item machine)
{
    char count[NUMBER_SIZE];
    double rate = figure(machine, "forks_per_second");
    double scale = fmax(figure(machine, "cpu_count") / CPUS_AT_THE_THRESHOLD, 1);
    if (!(rate >= level(machine) * scale) || !holds(machine))
        return;
    struct party parent = find_the_parent(machine);
    say(machine, SEVERITY_WARNING, "%s processes and threads start each second%s",
        format_grouped(count, rate),
        parent.amount > 0 ? phrase("; the busiest parent is %s", party_label(&parent).text).text
                          : "");
    const char *container = word(parent.largest, "container");
    if (container || word(parent.largest, "name"))
        blame(machine, container ? container : word(parent.largest, "name"));
}

static bool is_near_task_limit(struct item cgroup)
{
    double limit = figure(cgroup, "task_limit");
    return limit > 1 && 100 * figure(cgroup, "tasks") / limit >= level(cgroup);
}

void pids_near_limit(struct item cgroup)
{
    if (!answers_for(cgroup, "task_limit", is_near_task_limit) || !holds(cgroup))
        return;
    double tasks = figure(cgroup, "tasks"), limit = figure(cgroup, "task_limit");
    say(cgroup, tasks >= limit ? SEVERITY_CRITICAL : SEVERITY_WARNING,
        "%s has %.0f of the %.0f processes and threads that it may have%s", label(cgroup).text,
        tasks, limit, tasks >= limit ? ", and can start no more" : "");
}
