/* Rules about memory that is running out. */
#include "findings/rule_api.h"

#define SWAPPING_BYTES_PER_SECOND (4 << 20)
#define CRITICAL_PERCENT 97  /* of a cgroup's limit */
#define CRITICAL_SECONDS 300 /* until memory runs out */

double reclaimable_bytes(struct rule_row cgroup)
{
    return or_zero(rule_number(cgroup, "cache_bytes")) +
           or_zero(rule_number(cgroup, "kernel_cache_bytes"));
}

/* `memory_bytes` is the working set. That includes active page cache and reclaimable slab. */
double unreclaimable_bytes(struct rule_row cgroup)
{
    double working = rule_number(cgroup, "memory_bytes");
    if (isnan(working))
        return NAN;
    double anonymous = rule_number(cgroup, "anonymous_bytes");
    double shm = or_zero(rule_number(cgroup, "shm_bytes"));
    return fmin(working, fmax(anonymous + shm, working - reclaimable_bytes(cgroup)));
}

static double percent_of_limit(struct rule_row cgroup)
{
    double limit = rule_number(cgroup, "memory_limit_bytes");
    return limit > 0 ? 100 * unreclaimable_bytes(cgroup) / limit : NAN;
}

static struct short_string limit_text(struct rule_row cgroup)
{
    return bytes_text(rule_number(cgroup, "memory_limit_bytes"));
}

static double measure_size(struct rule_row *process, double *unused)
{
    return rule_number(*process, "rss_bytes") + or_zero(rule_number(*process, "swap_bytes"));
}

static double measure_growth(struct rule_row *process, double *unused)
{
    return measure_size(process, unused) - or_zero(rule_previous_number(*process, "rss_bytes")) -
           or_zero(rule_previous_number(*process, "swap_bytes"));
}

/*
 * Gives "; ROLE is NAME (pid N)" for the cgroup's process with the largest measure, if that is more
 * than `least`. Only processes that have just run are compared.
 */
static struct short_string describe_member(struct rule_row cgroup, measure_fn *measure,
                                           double least, const char *role)
{
    struct rule_row largest = {0};
    vector_each(process, rule_changed_rows(cgroup, "processes")) {
        double amount = measure(process, NULL);
        if (amount > least && is_member(*process, cgroup) && rule_text(*process, "title")) {
            largest = *process;
            least = amount;
        }
    }
    if (!largest.pair.now)
        return NO_TEXT;
    return short_format("; %s is %s (pid %.0f)", role, rule_text(largest, "title"),
                        rule_number(largest, "pid"));
}

static bool is_near_limit(struct rule_row cgroup)
{
    return percent_of_limit(cgroup) >= rule_threshold(cgroup);
}

RULE_CHECK(memory_near_limit, cgroup)
{
    if (!is_limit_owner(cgroup, "memory_limit_bytes", is_near_limit) || !rule_condition_met(cgroup))
        return;
    double percent = percent_of_limit(cgroup), half = unreclaimable_bytes(cgroup) / 2;
    rule_report(cgroup, percent >= CRITICAL_PERCENT ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                "%s uses %.0f%% of its memory limit of %s%s", rule_label(cgroup).text, percent,
                limit_text(cgroup).text,
                describe_member(cgroup, measure_size, half, "its main memory user").text);
}

/* In bytes per second. 0 unless memory grew in every step of the window and has not fallen since.
 */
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

struct forecast {
    double seconds; /* until the limit is reached; 0 if there is nothing to report now */
    double growth;  /* in bytes per second */
};

static enum severity forecast_severity(struct forecast forecast)
{
    return forecast.seconds <= CRITICAL_SECONDS ? SEVERITY_CRITICAL : SEVERITY_WARNING;
}

static struct short_string memory_label(struct rule_row row)
{
    return rule_is_in(row, "system") ? short_format("the machine's memory use") : rule_label(row);
}

/* A forecast that is no longer true must not linger, so it ends at once, and says how. */
static void close_forecast(struct rule_row row, const struct sample_window *window, double used,
                           double limit, const char *whole)
{
    bool was_freed = !window || used < window->values[WINDOW_SAMPLES - 2] * 0.9;
    if (!was_freed && !window->has_stopped)
        return;
    if (!was_freed) /* otherwise the closing text stays that of the last rise */
        rule_set_closing_text(row, SEVERITY_NOTICE, "%s stopped growing at %.0f%% of %s of %s",
                              memory_label(row).text, 100 * used / limit, whole,
                              bytes_text(limit).text);
    rule_end_finding(row);
}

/*
 * `whole` names the limit. Growth below half of the limit is ignored, because a program that is
 * starting grows in the same way. A forecast is made only at a moment when memory has just risen.
 */
static struct forecast make_forecast(struct rule_row row, double used, double limit,
                                     const char *whole)
{
    bool is_tracked = limit > 0 && used >= limit / 10;
    const struct sample_window *window = is_tracked ? rule_track(row, used) : NULL;
    if (is_tracked && !window && used >= limit / 2)
        rule_suspect_growth(row, used, (limit - used) / rule_threshold(row));
    if (!window || !window->has_just_risen) {
        if (rule_has_finding(row))
            close_forecast(row, window, used, limit, whole);
        return (struct forecast){0};
    }
    double growth = used >= limit / 2 ? steady_growth(window, used) : 0;
    struct forecast forecast = {growth > 0 ? fmax((limit - used) / growth, 1) : 0, growth};
    return forecast.seconds <= rule_threshold(row) ? forecast : (struct forecast){0};
}

/* For a forecast that ends because its subject has, or because the growth has become slow. */
static void note_growth(struct rule_row row, struct forecast forecast, double used, double limit,
                        const char *whole)
{
    rule_set_closing_text(row, forecast_severity(forecast),
                          "%s grew by %s/s, to %.0f%% of %s of %s", memory_label(row).text,
                          bytes_text(forecast.growth).text, 100 * used / limit, whole,
                          bytes_text(limit).text);
}

static bool is_half_full(struct rule_row cgroup)
{
    return percent_of_limit(cgroup) >= 50;
}

RULE_CHECK(cgroup_memory_growing, cgroup)
{
    double limit = rule_number(cgroup, "memory_limit_bytes");
    if (isnan(limit))
        return;
    double used = unreclaimable_bytes(cgroup);
    struct forecast forecast = make_forecast(cgroup, used, limit, "its memory limit");
    if (!(forecast.seconds > 0) || !is_limit_owner(cgroup, "memory_limit_bytes", is_half_full))
        return;
    if (rule_condition_met(cgroup))
        rule_report(cgroup, forecast_severity(forecast),
                    "%s may reach its memory limit of %s in about %s: "
                    "it uses %.0f%% of the limit and grows by %s/s%s",
                    rule_label(cgroup).text, bytes_text(limit).text,
                    duration_text(forecast.seconds).text, percent_of_limit(cgroup),
                    bytes_text(forecast.growth).text,
                    describe_member(cgroup, measure_growth, forecast.growth / 2,
                                    "its fastest-growing process")
                        .text);
    note_growth(cgroup, forecast, used, limit, "its memory limit");
}

/* Names the likely cause of the machine's lack of memory. `*user` becomes its largest process. */
static struct short_string describe_memory_users(struct rule_row machine, struct rule_row *user)
{
    struct process_group group =
        largest_group(rule_changed_rows(machine, "processes"), measure_growth, NULL);
    const char *role = "fastest-growing";
    if (!(group.amount >= 1 << 20)) {
        group = largest_group(rule_all_rows(machine, "processes"), measure_size, NULL);
        role = "largest";
        if (!(group.amount > 0 && group.amount >= rule_number(machine, "memory_total_bytes") / 4))
            return NO_TEXT;
    }
    *user = group.largest;
    return short_format("; the %s memory user is %s", role, group_label(&group).text);
}

RULE_CHECK(machine_memory_growing, machine)
{
    double total = rule_number(machine, "memory_total_bytes");
    double available = rule_number(machine, "memory_available_bytes");
    struct forecast forecast = make_forecast(machine, total - available, total, "a total");
    struct rule_row user = {0};
    if (!(forecast.seconds > 0 && available < total / 4))
        return;
    if (rule_condition_met(machine)) {
        rule_report(machine, forecast_severity(forecast),
                    "the machine may run out of memory in about %s: "
                    "its available memory is %s and falls by %s/s%s",
                    duration_text(forecast.seconds).text, bytes_text(available).text,
                    bytes_text(forecast.growth).text, describe_memory_users(machine, &user).text);
        rule_set_evidence(machine, user);
    }
    note_growth(machine, forecast, total - available, total, "a total");
}

/* Reading files that do not fit in the page cache also causes pressure, and that is normal. */
static bool is_thrashing(struct rule_row cgroup)
{
    return rule_number(cgroup, "memory_pressure_percent") >= rule_threshold(cgroup) &&
           is_half_full(cgroup);
}

RULE_CHECK(cgroup_memory_pressure, cgroup)
{
    if (is_limit_owner(cgroup, "memory_limit_bytes", is_thrashing) && rule_condition_met(cgroup))
        rule_report(cgroup, SEVERITY_WARNING,
                    "%s waits for memory %.0f%% of the time; its memory limit is %s",
                    rule_label(cgroup).text, rule_number(cgroup, "memory_pressure_percent"),
                    limit_text(cgroup).text);
}

/* A cgroup at its own limit raises the machine's pressure, even if the machine has free memory. */
static bool is_caused_by_cgroup_limit(struct rule_row machine, double pressure)
{
    double total = rule_number(machine, "memory_total_bytes");
    if (!(rule_number(machine, "memory_available_bytes") > total / 4))
        return false;
    vector_each(cgroup, rule_changed_rows(machine, "cgroups")) {
        double cache = or_zero(rule_number(*cgroup, "cache_bytes"));
        double limit = rule_number(*cgroup, "memory_limit_bytes");
        if (rule_number(*cgroup, "memory_bytes") + cache >= limit * 0.8 &&
            !(rule_number(*cgroup, "memory_pressure_percent") < pressure / 4))
            return true;
    }
    return false;
}

RULE_CHECK(machine_memory_pressure, machine)
{
    double pressure = or_zero(rule_number(machine, "memory_pressure_percent"));
    double out = rule_number(machine, "swap_out_bytes_per_second");
    double swapped = out + rule_number(machine, "swap_in_bytes_per_second");
    bool swaps = swapped >= SWAPPING_BYTES_PER_SECOND && out > 0;
    if (!(swaps || pressure >= rule_threshold(machine)) ||
        is_caused_by_cgroup_limit(machine, pressure) || !rule_condition_met(machine))
        return;
    bool stalls = rule_number(machine, "memory_pressure_full_percent") >= 25;
    struct short_string action = swaps ? short_format("swapping %s/s", bytes_text(swapped).text)
                                       : short_format("reclaiming memory");
    struct short_string waits =
        short_format(", and its tasks wait for memory %.0f%% of the time", pressure);
    struct rule_row user = {0};
    rule_report(machine, stalls ? SEVERITY_CRITICAL : SEVERITY_WARNING, "the machine is %s%s%s",
                action.text, pressure >= 1 ? waits.text : "",
                describe_memory_users(machine, &user).text);
    rule_set_evidence(machine, user);
}

RULE_CHECK(shm_near_full, cgroup)
{
    double percent = rule_number(cgroup, "shm_percent");
    if (percent >= rule_threshold(cgroup) && rule_condition_met(cgroup))
        rule_report(cgroup, percent >= 99.5 ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                    "%s has filled %.0f%% of its %s /dev/shm", rule_label(cgroup).text, percent,
                    bytes_text(rule_number(cgroup, "shm_size_bytes")).text);
}
