/* Work that cannot get a CPU. */
#include "findings/rule_api.h"

#define SATURATED_PERCENT 90
#define LEAST_WAIT_PERCENT 25 /* of one thread's time */
#define LEAST_LOST_PERCENT 5

/*
 * Periods are counted only while it runs, so one burst can be half of them. And a job with as many
 * threads as its quota runs out a moment early in most periods, at no cost.
 */
bool is_throttled(struct item cgroup, double least_percent)
{
    double lost = figure(cgroup, "throttled_time_percent");
    return figure(cgroup, "throttled_percent") >= least_percent &&
           !(figure(cgroup, "cpu_percent") < figure(cgroup, "cpu_limit_percent") / 10) &&
           !(lost > 0 && lost < LEAST_LOST_PERCENT);
}

static bool is_often_throttled(struct item cgroup)
{
    return is_throttled(cgroup, level(cgroup));
}

void cpu_throttled(struct item cgroup)
{
    if (!answers_for(cgroup, "cpu_limit_percent", is_often_throttled) || !holds(cgroup))
        return;
    struct item parent = parent_of(cgroup);
    double limit = figure(cgroup, "cpu_limit_percent");
    bool shared = figure(parent, "cpu_limit_percent") == limit &&
                  figure(parent, "cpu_percent") > figure(cgroup, "cpu_percent") * 1.1;
    struct phrase quota =
        isnan(limit) ? phrase("its CPU quota")
                     : phrase("%s limit of %s", shared ? "a shared" : "its", in_cpus(limit).text);
    say(cgroup, SEVERITY_WARNING, "%s is throttled in %.0f%% of periods by %s", label(cgroup).text,
        figure(cgroup, "throttled_percent"), quota.text);
}

/* Of the time that it had work to do, in percent. Waiting out a quota is not contention. */
double waiting_share(struct item process)
{
    double waited = figure(process, "cpu_wait_percent"), place = figure(process, "last_cpu");
    if (!(waited > 0) || !(place >= 0 && place <= INT32_MAX) || figure(process, "nice") > 0 ||
        figure(process, "kernel_thread") == 1 ||
        !(figure(item_find(process, "cpus", (uint64_t)place), "busy_percent") >=
          SATURATED_PERCENT) ||
        figure(cgroup_of(process), "throttled_percent") >= 10)
        return 0;
    return 100 * waited / (waited + or_zero(figure(process, "cpu_percent")));
}

static double measure_waiting(struct item *process, double *ran)
{
    *ran = or_zero(figure(*process, "cpu_percent"));
    return waiting_share(*process) > 0 ? figure(*process, "cpu_wait_percent") : 0;
}

static double measure_cpu(struct item *process, double *besides)
{
    return figure(*process, "cpu_percent") +
           or_zero(figure(*process, "exited_children_cpu_percent"));
}

static bool has_saturated_cpu(struct item machine)
{
    vector_each(cpu, changed_items(machine, "cpus"))
        if (figure(*cpu, "busy_percent") >= SATURATED_PERCENT)
            return true;
    return false;
}

static struct phrase name_the_hog(struct item machine, const struct party *hog,
                                  const struct party *waiter)
{
    char used[NUMBER_SIZE];
    double cpus = figure(machine, "cpu_count");
    if (!(figure(machine, "cpu_percent") >= SATURATED_PERCENT))
        return phrase("; it runs on CPUs that are full, while the machine is %.0f%% busy",
                      or_zero(figure(machine, "cpu_percent")));
    if (!(hog->amount >= 20 * cpus))
        return phrase("; all %.0f CPUs are busy", cpus);
    return phrase("; %s uses %s of %.0f",
                  hog->identity == waiter->identity ? "it alone" : party_label(hog).text,
                  format_exact(used, fmin(hog->amount / 100, cpus), hog->amount < 995), cpus);
}

void cpu_contention(struct item machine)
{
    if (!has_saturated_cpu(machine))
        return;
    const item_vector *processes = changed_items(machine, "processes");
    party_vector waiters = {0};
    struct party hog = {0};
    gather_parties(processes, measure_waiting, &waiters);
    vector_each(waiter, &waiters) {
        double share = 100 * waiter->amount / (waiter->amount + waiter->besides);
        if (waiter->amount < LEAST_WAIT_PERCENT || share < level(machine) ||
            !holds(party_item(waiter)))
            continue;
        hog = hog.amount > 0 ? hog : largest_party(processes, measure_cpu, NULL);
        /* Whoever crowds the others out comes after them. */
        say(party_item(waiter),
            hog.identity == waiter->identity ? SEVERITY_NOTICE : SEVERITY_WARNING,
            "%s waits for a CPU %.0f%% of the time%s", party_label(waiter).text, share,
            name_the_hog(machine, &hog, waiter).text);
    }
    vector_free(&waiters);
}

void cpu_steal(struct item machine)
{
    double stolen = figure(machine, "cpu_steal_percent");
    if (stolen >= level(machine) && holds(machine))
        say(machine, SEVERITY_WARNING, "the hypervisor takes %.0f%% of CPU time", stolen);
}
