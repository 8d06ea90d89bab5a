/* Rules about more runnable threads than there are CPUs for them. */
#include "findings/rule_api.h"
#include "util/parse.h"

#define SATURATED_PERCENT 90
#define LEAST_WAIT_PERCENT 25 /* of one thread's time */
#define IDLE_CPU_PERCENT 75   /* this much of one CPU, unused, could have ended a wait */
#define NEIGHBOUR_SHARE 0.25  /* of the CPU time that a job would get if it were alone */
#define MAIN_USER_SHARE 0.6
/* A build runs one or two more tasks than there are CPUs on purpose, to keep the CPUs full. */
#define OWN_FAULT_FACTOR 1.5
#define LEAST_RUNNABLE_THREADS 4
#define OFTEN_THROTTLED_PERCENT 25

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
    if (!(cpu_wait_share(*process) > 0))
        return 0;
    double waited = rule_number(*process, "cpu_wait_percent");
    *ran = or_zero(rule_number(*process, "cpu_percent"));
    *process = job_leader(*process);
    return waited;
}

static double measure_cpu(struct rule_row *process, double *unused)
{
    double used = rule_number(*process, "cpu_percent") +
                  or_zero(rule_number(*process, "exited_children_cpu_percent"));
    if (used > 0)
        *process = job_leader(*process);
    return used;
}

static bool has_saturated_cpu(struct rule_row machine)
{
    vector_each(cpu, rule_changed_rows(machine, "cpus"))
        if (rule_number(*cpu, "busy_percent") >= SATURATED_PERCENT)
            return true;
    return false;
}

/* The CPUs that a job may use. */
struct allowance {
    double percent;
    const char *pinned; /* the list of CPUs; NULL if it may use all of the machine's */
};

/* A job that uses more than one process's affinity allows has threads on other CPUs too. */
static struct allowance allowance_of(struct rule_row process, double used)
{
    double pinned = 100 * rule_number(process, "pinned_cpu_count");
    if (used <= pinned * 1.2)
        return (struct allowance){pinned, rule_text(process, "pinned_cpus")};
    return (struct allowance){100 * rule_number(machine_of(process), "cpu_count")};
}

static struct short_string pinned_text(struct allowance allowance)
{
    return short_format("CPU%s %.60s", allowance.percent > 100 ? "s" : "", allowance.pinned);
}

static bool ran_within(struct rule_row process, const char *cpus)
{
    double cpu = rule_number(process, "last_cpu");
    for (uint64_t first, last; scan_range(&cpus, &first, &last);)
        if (cpu >= (double)first && cpu <= (double)last)
            return true;
    return false;
}

static struct short_string describe_neighbour(const struct process_group *waiter,
                                              struct allowance allowance)
{
    struct rule_row machine = machine_of(waiter->largest);
    rule_row_vector others = {0};
    char used[NUMBER_SIZE];
    vector_each(process, rule_changed_rows(machine, "processes"))
        if ((!allowance.pinned || ran_within(*process, allowance.pinned)) &&
            group_identity(job_leader(*process)) != waiter->identity)
            vector_push(&others, *process);
    struct process_group largest = largest_group(&others, measure_cpu, NULL);
    vector_free(&others);

    if (!(largest.amount >= allowance.percent / 5))
        return short_format("the cause is other work, which fills %s",
                            allowance.pinned ? pinned_text(allowance).text : "the machine's CPUs");
    format_exact(used, fmin(largest.amount, allowance.percent) / 100, largest.amount < 995);
    return short_format("the cause is a neighbour: %s uses %s of %s %s", group_label(&largest).text,
                        used, allowance.pinned ? "the same" : "the machine's",
                        cpus_text(allowance.percent).text);
}

static void check_waiter(const struct process_group *waiter, double used)
{
    struct rule_row row = group_row(waiter), machine = machine_of(row);
    struct allowance allowance = allowance_of(waiter->member, used);
    double share = 100 * waiter->amount / (waiter->amount + waiter->secondary);
    double busy = rule_number(machine, "cpu_percent"), wanted = used + waiter->amount;
    bool has_idle_cpus = busy < SATURATED_PERCENT &&
                         (100 - busy) * rule_number(machine, "cpu_count") >= IDLE_CPU_PERCENT;
    bool by_neighbours = used < fmin(wanted, allowance.percent) * (1 - NEIGHBOUR_SHARE);
    bool is_main_user = !by_neighbours || used > allowance.percent * MAIN_USER_SHARE;
    if ((is_main_user && share < rule_threshold(machine) * OWN_FAULT_FACTOR) ||
        !rule_condition_met(row))
        return;

    struct short_string cause, affinity = NO_TEXT;
    if (has_idle_cpus && allowance.pinned)
        affinity = short_format("allows only %s, while the machine is %.0f%% busy",
                                pinned_text(allowance).text, busy);
    if (has_idle_cpus && !allowance.pinned)
        cause = short_format("the likely cause is its CPU affinity: the CPUs that it runs on are "
                             "full, but the machine is %.0f%% busy",
                             busy);
    else if (by_neighbours)
        cause = short_format("%s%s%s", describe_neighbour(waiter, allowance).text,
                             has_idle_cpus ? "; its CPU affinity " : "", affinity.text);
    else if (has_idle_cpus)
        cause = short_format("the cause is its CPU affinity, which %s", affinity.text);
    else
        cause = short_format("the cause is the job itself: it has work for %s, and %s %s",
                             cpus_text(100 * round(wanted / 100)).text,
                             allowance.pinned ? "may use" : "the machine has",
                             cpus_text(allowance.percent).text);
    /* A job that fills the CPUs itself is listed after those that it delays. */
    bool is_fixable = has_idle_cpus && !by_neighbours;
    rule_report(row, is_main_user && !is_fixable ? SEVERITY_NOTICE : SEVERITY_WARNING,
                "%s waits for a CPU %.0f%% of the time that it wants to run; %s",
                group_label(waiter).text, share, cause.text);
}

RULE_CHECK(cpu_contention, machine)
{
    if (!has_saturated_cpu(machine) || !(rule_number(machine, "cpu_count") > 0))
        return;
    const rule_row_vector *processes = rule_changed_rows(machine, "processes");
    process_group_vector waiters = {0}, users = {0};
    group_processes(processes, measure_waiting, &waiters);
    vector_each(waiter, &waiters) {
        double share = 100 * waiter->amount / (waiter->amount + waiter->secondary);
        if (waiter->amount < LEAST_WAIT_PERCENT || share < rule_threshold(machine))
            continue;
        if (!users.count)
            group_processes(processes, measure_cpu, &users);
        const struct process_group *own = vector_search(&users, &waiter->identity, compare_u64s);
        check_waiter(waiter, own ? own->amount : 0);
    }
    vector_free(&waiters);
    vector_free(&users);
}

/* The threads of some processes that want to run. */
struct demand {
    double used, waited;     /* in percent of one CPU */
    double threads;          /* that ran in this interval */
    double pools;            /* processes that ran many threads */
    struct rule_row largest; /* the process that ran the most threads */
    double largest_threads;
};

static void add_demand(struct demand *demand, struct rule_row process)
{
    double used = or_zero(rule_number(process, "cpu_percent"));
    double waited = or_zero(rule_number(process, "cpu_wait_percent"));
    double active = rule_number(process, "active_threads");
    demand->used += used;
    demand->waited += waited;
    if (used + waited < 1 || rule_text_is(process, "state", "X"))
        return;
    double threads = active > 0 ? active : ceil((used + waited) / 100);
    demand->threads += threads;
    demand->pools += threads >= LEAST_RUNNABLE_THREADS;
    if (threads > demand->largest_threads) {
        demand->largest = process;
        demand->largest_threads = threads;
    }
}

static struct short_string suggest_threads(const struct demand *demand, double capacity)
{
    double omp = rule_number(demand->largest, "omp_num_threads");
    double fitting = fmax(floor(capacity / 100 / fmax(demand->pools, 1)), 1);
    if (demand->pools == 0)
        return short_format("try fewer workers");
    if (omp > fitting)
        return short_format("OMP_NUM_THREADS is %.0f, so try %.0f", omp, fitting);
    const char *title = rule_text(demand->largest, "title");
    return short_format("try fewer threads in %s%s", title ? title : "it",
                        isnan(omp) ? short_format(" (if it uses OpenMP or BLAS, with "
                                                  "OMP_NUM_THREADS=%.0f)",
                                                  fitting)
                                         .text
                                   : "");
}

static void check_demand(struct rule_row row, const char *label, const struct demand *demand,
                         double capacity, const char *cpus)
{
    double runnable = fmin((demand->used + demand->waited) / 100, demand->threads);
    if (!(runnable >= fmax(LEAST_RUNNABLE_THREADS, rule_threshold(row) * capacity / 100)) ||
        !rule_condition_met(row))
        return;
    rule_report(row, SEVERITY_WARNING, "%s is oversubscribed: %s compete for %s; %s", label,
                count_text(demand->threads, "thread").text, cpus,
                suggest_threads(demand, capacity).text);
    if (demand->pools > 0)
        rule_set_evidence(row, demand->largest);
}

static bool is_often_throttled(struct rule_row cgroup)
{
    return is_throttled(cgroup, OFTEN_THROTTLED_PERCENT);
}

RULE_CHECK(quota_oversubscribed, cgroup)
{
    double limit = rule_number(cgroup, "cpu_limit_percent");
    if (!(limit > 0) || !is_limit_owner(cgroup, "cpu_limit_percent", is_often_throttled))
        return;
    struct demand demand = {0};
    vector_each(process, rule_changed_rows(cgroup, "processes"))
        if (is_member(*process, cgroup))
            add_demand(&demand, *process);
    /* Since Linux 6.18, a thread's wait no longer includes the time in which it is throttled. */
    demand.waited = fmax(demand.waited, rule_number(cgroup, "throttled_time_percent"));
    check_demand(cgroup, rule_label(cgroup).text, &demand, limit,
                 short_format("a limit of %s", cpus_text(limit).text).text);
}

/* Many single-threaded processes only queue. The threads of a pool also spin for each other. */
static bool has_waiting_pool(struct rule_row process)
{
    return runnable_percent(process) >= 100 * LEAST_RUNNABLE_THREADS && cpu_wait_share(process) > 0;
}

static double measure_pools(struct rule_row *process, double *unused)
{
    if (!has_waiting_pool(*process))
        return 0;
    *process = job_leader(*process);
    return 1;
}

RULE_CHECK(cpus_oversubscribed, machine)
{
    if (!has_saturated_cpu(machine) || !(rule_number(machine, "cpu_count") > 0))
        return;
    const rule_row_vector *processes = rule_changed_rows(machine, "processes");
    process_group_vector groups = {0};
    group_processes(processes, measure_pools, &groups);
    vector_each(group, &groups) {
        struct demand demand = {0};
        vector_each(process, processes)
            if (has_waiting_pool(*process) &&
                group_identity(job_leader(*process)) == group->identity)
                add_demand(&demand, *process);
        struct allowance allowance = allowance_of(group->member, demand.used);
        struct short_string cpus = cpus_text(allowance.percent);
        check_demand(group_row(group), group_label(group).text, &demand, allowance.percent,
                     allowance.pinned
                         ? short_format("the %s that its affinity allows", cpus.text).text
                         : short_format("the machine's %s", cpus.text).text);
    }
    vector_free(&groups);
}
