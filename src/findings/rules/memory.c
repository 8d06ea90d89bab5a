/* Memory that is running out. */
#include "findings/rule_api.h"
#include "util/path.h"

#define SWAPPING_BYTES_PER_SECOND (4 << 20)
#define CRITICAL_PERCENT 97
#define IMMINENT_SECONDS 300

/* What the kernel cannot give back. The working set has active cache too, which it can. */
static double unreclaimable(struct rule_row cgroup)
{
    double working = rule_number(cgroup, "memory_bytes");
    double private =
        rule_number(cgroup, "anonymous_bytes") + or_zero(rule_number(cgroup, "shm_bytes"));
    return isnan(working)
               ? NAN
               : fmin(working,
                      fmax(private, working - or_zero(rule_number(cgroup, "cache_bytes"))));
}

static double percent_of_limit(struct rule_row cgroup)
{
    double limit = rule_number(cgroup, "memory_limit_bytes");
    return limit > 0 ? 100 * unreclaimable(cgroup) / limit : NAN;
}

static double measure_size(struct rule_row *process, double *secondary)
{
    return rule_number(*process, "rss_bytes") + or_zero(rule_number(*process, "swap_bytes"));
}

static double measure_growth(struct rule_row *process, double *secondary)
{
    return measure_size(process, secondary) - or_zero(rule_previous_number(*process, "rss_bytes")) -
           or_zero(rule_previous_number(*process, "swap_bytes"));
}

/* Of the processes that ran, the one in the cgroup with the most of something, if it stands out. */
static struct short_string describe_member(struct rule_row cgroup, measure_fn *measure,
                                           double least, const char *role)
{
    struct rule_row most = {0};
    const char *path = rule_text(cgroup, "path");
    vector_each(process, rule_changed_rows(cgroup, "processes")) {
        double amount = measure(process, NULL);
        const char *place = amount > least ? rule_text(*process, "cgroup") : NULL;
        if (path && place && path_within(place, path) && rule_text(*process, "name")) {
            most = *process;
            least = amount;
        }
    }
    return most.pair.now ? short_format("; %s is %s (%.0f)", role, rule_text(most, "name"),
                                        rule_number(most, "pid"))
                         : (struct short_string){""};
}

static bool is_near_limit(struct rule_row cgroup)
{
    return percent_of_limit(cgroup) >= rule_threshold(cgroup);
}

void memory_near_limit(struct rule_row cgroup)
{
    if (is_limit_owner(cgroup, "memory_limit_bytes", is_near_limit) && rule_condition_met(cgroup))
        rule_report(
            cgroup,
            percent_of_limit(cgroup) >= CRITICAL_PERCENT ? SEVERITY_CRITICAL : SEVERITY_WARNING,
            "%s is at %.0f%% of its memory limit of %s%s", rule_label(cgroup).text,
            percent_of_limit(cgroup), bytes_text(rule_number(cgroup, "memory_limit_bytes")).text,
            describe_member(cgroup, measure_size, unreclaimable(cgroup) / 2, "most of it").text);
}

/* In bytes a second, if it grew in every part of the window and has not fallen since; else 0. */
static double steady_growth(const struct sample_window *window, double now)
{
    const int last = WINDOW_SAMPLES - 1;
    double grown = window->values[last] - window->values[0];
    for (int i = 0; i < last; i++)
        if (!(window->values[i + 1] - window->values[i] > grown / last / 3))
            return 0;
    return grown > 0 && now > window->values[last - 1]
               ? grown / to_seconds(window->times_ns[last] - window->times_ns[0])
               : 0;
}

/* Seconds until it is full, or 0 if that is no finding. Filling the first half is starting up. */
static double time_left(struct rule_row row, double used, double limit, double *growth)
{
    const struct sample_window *window = used > 0 && limit > 0 ? rule_track(row, used) : NULL;
    *growth = window && used >= limit / 2 ? steady_growth(window, used) : 0;
    double seconds = *growth > 0 ? fmax((limit - used) / *growth, 1) : 0;
    return seconds <= rule_threshold(row) ? seconds : 0;
}

static bool is_a_tenth_full(struct rule_row cgroup)
{
    return percent_of_limit(cgroup) >= 10;
}

static bool is_half_full(struct rule_row cgroup)
{
    return percent_of_limit(cgroup) >= 50;
}

void cgroup_memory_growing(struct rule_row cgroup)
{
    double limit = rule_number(cgroup, "memory_limit_bytes"), growth = 0;
    double left =
        is_a_tenth_full(cgroup) ? time_left(cgroup, unreclaimable(cgroup), limit, &growth) : 0;
    if (left > 0 && is_limit_owner(cgroup, "memory_limit_bytes", is_half_full) &&
        rule_condition_met(cgroup))
        rule_report(
            cgroup, left <= IMMINENT_SECONDS ? SEVERITY_CRITICAL : SEVERITY_WARNING,
            "%s is at %.0f%% of its memory limit of %s, and at %s/s reaches it in about %s%s",
            rule_label(cgroup).text, percent_of_limit(cgroup), bytes_text(limit).text,
            bytes_text(growth).text, duration_text(left).text,
            describe_member(cgroup, measure_growth, growth / 2, "the grower").text);
}

static struct short_string describe_memory_users(struct rule_row machine)
{
    struct process_group group =
        largest_group(rule_changed_rows(machine, "processes"), measure_growth, NULL);
    if (group.amount >= 1 << 20)
        return short_format("; the largest grower is %s", group_label(&group).text);
    group = largest_group(rule_all_rows(machine, "processes"), measure_size, NULL);
    return group.amount >= rule_number(machine, "memory_total_bytes") / 4
               ? short_format("; the largest is %s", group_label(&group).text)
               : (struct short_string){""};
}

void machine_memory_growing(struct rule_row machine)
{
    double total = rule_number(machine, "memory_total_bytes"), growth;
    double available = rule_number(machine, "memory_available_bytes");
    double left = time_left(machine, total - available, total, &growth);
    if (left > 0 && available < total / 4 && rule_condition_met(machine))
        rule_report(machine, left <= IMMINENT_SECONDS ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                    "the machine has %s of memory left, and at %s/s runs out in about %s%s",
                    bytes_text(available).text, bytes_text(growth).text, duration_text(left).text,
                    describe_memory_users(machine).text);
}

/* Reading through more cache than fits also reclaims, which is what a cache is for. */
static bool is_thrashing(struct rule_row cgroup)
{
    return rule_number(cgroup, "memory_pressure_percent") >= rule_threshold(cgroup) &&
           is_half_full(cgroup);
}

void cgroup_memory_pressure(struct rule_row cgroup)
{
    if (is_limit_owner(cgroup, "memory_limit_bytes", is_thrashing) && rule_condition_met(cgroup))
        rule_report(cgroup, SEVERITY_WARNING,
                    "%s waits for memory %.0f%% of the time, under its limit of %s",
                    rule_label(cgroup).text, rule_number(cgroup, "memory_pressure_percent"),
                    bytes_text(rule_number(cgroup, "memory_limit_bytes")).text);
}

/* The machine's pressure includes that of a cgroup which reclaims against its own limit. */
static bool is_caused_by_cgroup_limit(struct rule_row machine, double pressure)
{
    if (!(rule_number(machine, "memory_available_bytes") >
          rule_number(machine, "memory_total_bytes") / 4))
        return false;
    vector_each(cgroup, rule_changed_rows(machine, "cgroups"))
        if (rule_number(*cgroup, "memory_bytes") + or_zero(rule_number(*cgroup, "cache_bytes")) >=
                rule_number(*cgroup, "memory_limit_bytes") * 0.8 &&
            !(rule_number(*cgroup, "memory_pressure_percent") < pressure / 4))
            return true;
    return false;
}

void machine_memory_pressure(struct rule_row machine)
{
    double pressure = or_zero(rule_number(machine, "memory_pressure_percent"));
    double out = rule_number(machine, "swap_out_bytes_per_second");
    double swapped = out + rule_number(machine, "swap_in_bytes_per_second");
    bool swaps = swapped >= SWAPPING_BYTES_PER_SECOND && out > 0;
    if (!(swaps || pressure >= rule_threshold(machine)) ||
        is_caused_by_cgroup_limit(machine, pressure) || !rule_condition_met(machine))
        return;
    rule_report(
        machine,
        rule_number(machine, "memory_pressure_full_percent") >= 25 ? SEVERITY_CRITICAL
                                                                   : SEVERITY_WARNING,
        "the machine is %s%s%s",
        swaps ? short_format("swapping %s/s", bytes_text(swapped).text).text : "reclaiming memory",
        pressure >= 1 ? short_format(", and tasks wait for it %.0f%% of the time", pressure).text
                      : "",
        describe_memory_users(machine).text);
}

void shm_near_full(struct rule_row cgroup)
{
    double percent = rule_number(cgroup, "shm_percent");
    if (percent >= rule_threshold(cgroup) && rule_condition_met(cgroup))
        rule_report(cgroup, percent >= 99.5 ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                    "%s has filled %.0f%% of its %s /dev/shm", rule_label(cgroup).text, percent,
                    bytes_text(rule_number(cgroup, "shm_size_bytes")).text);
}
