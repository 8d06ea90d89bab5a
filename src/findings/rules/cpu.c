/* Rules about work that cannot get a CPU. */
#include "findings/rule_api.h"

#define SATURATED_PERCENT 90
#define LEAST_WAIT_PERCENT 25 /* of one thread's time */
#define LEAST_LOST_PERCENT 5  /* of one CPU's time */

/*
 * Two cases are throttled in many periods without harm. The kernel counts periods only while the
 * cgroup runs, so one burst of an almost idle cgroup can be half of them. And a job with as many
 * threads as its quota has CPUs uses up the quota just before most periods end.
 */
bool is_throttled(struct rule_row cgroup, double least_percent)
{
    double lost = rule_number(cgroup, "throttled_time_percent");
    return rule_number(cgroup, "throttled_percent") >= least_percent &&
           !(rule_number(cgroup, "cpu_percent") < rule_number(cgroup, "cpu_limit_percent") / 10) &&
           !(lost > 0 && lost < LEAST_LOST_PERCENT);
}

static struct short_string describe_cpu_limit(struct rule_row cgroup)
{
    struct rule_row parent = parent_of(cgroup);
    double limit = rule_number(cgroup, "cpu_limit_percent");
    if (!(limit > 0))
        return short_format("its CPU quota");
    if (rule_number(parent, "cpu_limit_percent") == limit &&
        rule_number(parent, "cpu_percent") > rule_number(cgroup, "cpu_percent") * 1.1)
        return short_format("a limit of %s that it shares with others", cpus_text(limit).text);
    return short_format("its limit of %s", cpus_text(limit).text);
}

struct short_string describe_throttling(struct rule_row cgroup)
{
    return short_format("is throttled in %.0f%% of scheduler periods by %s",
                        rule_number(cgroup, "throttled_percent"), describe_cpu_limit(cgroup).text);
}

static bool is_often_throttled(struct rule_row cgroup)
{
    return is_throttled(cgroup, rule_threshold(cgroup));
}

RULE_CHECK(cpu_throttled, cgroup)
{
    if (is_limit_owner(cgroup, "cpu_limit_percent", is_often_throttled) &&
        rule_condition_met(cgroup))
        rule_report(cgroup, SEVERITY_WARNING, "%s %s", rule_label(cgroup).text,
                    describe_throttling(cgroup).text);
}

static bool ran_on_saturated_cpu(struct rule_row process)
{
    double cpu = rule_number(process, "last_cpu");
    return cpu >= 0 && cpu <= INT32_MAX &&
           rule_number(rule_find(process, "cpus", (uint64_t)cpu), "busy_percent") >=
               SATURATED_PERCENT;
}

/* A niced process is meant to wait, and a throttled one waits for its quota, not for a CPU. */
double cpu_wait_share(struct rule_row process)
{
    double waited = rule_number(process, "cpu_wait_percent");
    if (!(waited > 0) || rule_number(process, "nice") > 0 ||
        rule_number(process, "kernel_thread") == 1 || !ran_on_saturated_cpu(process) ||
        rule_number(cgroup_of(process), "throttled_percent") >= 10)
        return 0;
    return 100 * waited / (waited + or_zero(rule_number(process, "cpu_percent")));
}

static double measure_waiting(struct rule_row *process, double *ran)
{
    *ran = or_zero(rule_number(*process, "cpu_percent"));
    return cpu_wait_share(*process) > 0 ? rule_number(*process, "cpu_wait_percent") : 0;
}

static double measure_cpu(struct rule_row *process, double *unused)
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
    double busy = rule_number(machine, "cpu_percent");
    double capacity = 100 * rule_number(machine, "cpu_count");
    if (isnan(busy))
        return short_format("the CPUs that it runs on are full");
    if (busy < SATURATED_PERCENT)
        return short_format("the CPUs that it runs on are full, but the machine is %.0f%% busy",
                            busy);
    if (!(largest->amount >= capacity / 5))
        return short_format("the machine's CPUs are %.0f%% busy", busy);
    format_exact(used, fmin(largest->amount, capacity) / 100, largest->amount < 995);
    if (largest->identity == waiter->identity)
        return short_format("it is itself the largest CPU user, with %s of the machine's %s", used,
                            cpus_text(capacity).text);
    return short_format("%s uses %s of the machine's %s", group_label(largest).text, used,
                        cpus_text(capacity).text);
}

RULE_CHECK(cpu_contention, machine)
{
    if (!has_saturated_cpu(machine))
        return;
    const rule_row_vector *processes = rule_changed_rows(machine, "processes");
    process_group_vector waiters = {0};
    struct process_group largest = {0};
    group_processes(processes, measure_waiting, &waiters);
    vector_each(waiter, &waiters) {
        struct rule_row row = group_row(waiter);
        double share = 100 * waiter->amount / (waiter->amount + waiter->secondary);
        if (waiter->amount < LEAST_WAIT_PERCENT || share < rule_threshold(machine) ||
            !rule_condition_met(row))
            continue;
        largest = largest.amount > 0 ? largest : largest_group(processes, measure_cpu, NULL);
        /* The largest CPU user gets a lower severity, so it is listed after those it delays. */
        rule_report(row, largest.identity == waiter->identity ? SEVERITY_NOTICE : SEVERITY_WARNING,
                    "%s waits for a CPU %.0f%% of the time that it wants to run; %s",
                    group_label(waiter).text, share,
                    describe_cpu_users(machine, &largest, waiter).text);
    }
    vector_free(&waiters);
}

RULE_CHECK(cpu_steal, machine)
{
    double stolen = rule_number(machine, "cpu_steal_percent");
    if (stolen >= rule_threshold(machine) && rule_condition_met(machine))
        rule_report(machine, SEVERITY_WARNING,
                    "the hypervisor takes %.0f%% of this machine's CPU time", stolen);
}
