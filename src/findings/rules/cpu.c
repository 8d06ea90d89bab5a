/* Work that cannot get a CPU. */
#include "findings/rule_api.h"

#define SATURATED_PERCENT 90
#define LEAST_WAIT_PERCENT 25 /* of one thread's time */
#define LEAST_LOST_PERCENT 5

/*
 * Periods are counted only while it runs, so one burst can be half of them. And a job with as many
 * threads as its quota runs out a moment early in most periods, at no cost.
 */
bool is_throttled(struct rule_row cgroup, double least_percent)
{
    double lost = rule_number(cgroup, "throttled_time_percent");
    return rule_number(cgroup, "throttled_percent") >= least_percent &&
           !(rule_number(cgroup, "cpu_percent") < rule_number(cgroup, "cpu_limit_percent") / 10) &&
           !(lost > 0 && lost < LEAST_LOST_PERCENT);
}

static bool is_often_throttled(struct rule_row cgroup)
{
    return is_throttled(cgroup, rule_threshold(cgroup));
}

void cpu_throttled(struct rule_row cgroup)
{
    if (!is_limit_owner(cgroup, "cpu_limit_percent", is_often_throttled) ||
        !rule_condition_met(cgroup))
        return;
    struct rule_row parent = parent_of(cgroup);
    double limit = rule_number(cgroup, "cpu_limit_percent");
    bool shared = rule_number(parent, "cpu_limit_percent") == limit &&
                  rule_number(parent, "cpu_percent") > rule_number(cgroup, "cpu_percent") * 1.1;
    struct short_string quota =
        isnan(limit)
            ? short_format("its CPU quota")
            : short_format("%s limit of %s", shared ? "a shared" : "its", cpus_text(limit).text);
    rule_report(cgroup, SEVERITY_WARNING, "%s is throttled in %.0f%% of periods by %s",
                rule_label(cgroup).text, rule_number(cgroup, "throttled_percent"), quota.text);
}

/* Of the time that it had work to do, in percent. Waiting out a quota is not contention. */
double cpu_wait_share(struct rule_row process)
{
    double waited = rule_number(process, "cpu_wait_percent"),
           place = rule_number(process, "last_cpu");
    if (!(waited > 0) || !(place >= 0 && place <= INT32_MAX) || rule_number(process, "nice") > 0 ||
        rule_number(process, "kernel_thread") == 1 ||
        !(rule_number(rule_find(process, "cpus", (uint64_t)place), "busy_percent") >=
          SATURATED_PERCENT) ||
        rule_number(cgroup_of(process), "throttled_percent") >= 10)
        return 0;
    return 100 * waited / (waited + or_zero(rule_number(process, "cpu_percent")));
}

static double measure_waiting(struct rule_row *process, double *ran)
{
    *ran = or_zero(rule_number(*process, "cpu_percent"));
    return cpu_wait_share(*process) > 0 ? rule_number(*process, "cpu_wait_percent") : 0;
}

static double measure_cpu(struct rule_row *process, double *secondary)
{
    return rule_number(*process, "cpu_percent") +
           or_zero(rule_number(*process, "exited_children_cpu_percent"));
}

static bool has_saturated_cpu(struct rule_row machine)
{
    vector_each(cpu, rule_changed_rows(machine, "cpus"))
        if (rule_number(*cpu, "busy_percent") >= SATURATED_PERCENT)
            return true;
    return false;
}

static struct short_string describe_cpu_users(struct rule_row machine,
                                              const struct process_group *largest,
                                              const struct process_group *waiter)
{
    char used[NUMBER_SIZE];
    double cpus = rule_number(machine, "cpu_count");
    if (!(rule_number(machine, "cpu_percent") >= SATURATED_PERCENT))
        return short_format("; it runs on CPUs that are full, while the machine is %.0f%% busy",
                            or_zero(rule_number(machine, "cpu_percent")));
    if (!(largest->amount >= 20 * cpus))
        return short_format("; all %.0f CPUs are busy", cpus);
    return short_format(
        "; %s uses %s of %.0f",
        largest->identity == waiter->identity ? "it alone" : group_label(largest).text,
        format_exact(used, fmin(largest->amount / 100, cpus), largest->amount < 995), cpus);
}

void cpu_contention(struct rule_row machine)
{
    if (!has_saturated_cpu(machine))
        return;
    const rule_row_vector *processes = rule_changed_rows(machine, "processes");
    process_group_vector waiters = {0};
    struct process_group largest = {0};
    group_processes(processes, measure_waiting, &waiters);
    vector_each(waiter, &waiters) {
        double share = 100 * waiter->amount / (waiter->amount + waiter->secondary);
        if (waiter->amount < LEAST_WAIT_PERCENT || share < rule_threshold(machine) ||
            !rule_condition_met(group_row(waiter)))
            continue;
        largest = largest.amount > 0 ? largest : largest_group(processes, measure_cpu, NULL);
        /* Whoever crowds the others out comes after them. */
        rule_report(group_row(waiter),
                    largest.identity == waiter->identity ? SEVERITY_NOTICE : SEVERITY_WARNING,
                    "%s waits for a CPU %.0f%% of the time%s", group_label(waiter).text, share,
                    describe_cpu_users(machine, &largest, waiter).text);
    }
    vector_free(&waiters);
}

void cpu_steal(struct rule_row machine)
{
    double stolen = rule_number(machine, "cpu_steal_percent");
    if (stolen >= rule_threshold(machine) && rule_condition_met(machine))
        rule_report(machine, SEVERITY_WARNING, "the hypervisor takes %.0f%% of CPU time", stolen);
}
