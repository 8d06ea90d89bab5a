/* Rules about CPU time that a quota or a hypervisor withholds. */
#include "findings/rule_api.h"

#define LEAST_LOST_PERCENT 5 /* of one CPU's time */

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

RULE_CHECK(cpu_steal, machine)
{
    double stolen = rule_number(machine, "cpu_steal_percent");
    if (stolen >= rule_threshold(machine) && rule_condition_met(machine))
        rule_report(machine, SEVERITY_WARNING,
                    "the hypervisor takes %.0f%% of this machine's CPU time", stolen);
}
