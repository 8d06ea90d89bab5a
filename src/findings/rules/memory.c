/* Memory that is running out. */
#include "findings/rule_api.h"
#include "util/path.h"

#define SWAPPING_BYTES_PER_SECOND (4 << 20)
#define NEARLY_NONE_PERCENT 97
#define IMMINENT_SECONDS 300

/* What the kernel cannot give back. The working set has active cache too, which it can. */
static double unreclaimable(struct item cgroup)
{
    double working = figure(cgroup, "memory_bytes");
    double private = figure(cgroup, "anonymous_bytes") + or_zero(figure(cgroup, "shm_bytes"));
    return isnan(working)
               ? NAN
               : fmin(working, fmax(private, working - or_zero(figure(cgroup, "cache_bytes"))));
}

static double percent_of_limit(struct item cgroup)
{
    double limit = figure(cgroup, "memory_limit_bytes");
    return limit > 0 ? 100 * unreclaimable(cgroup) / limit : NAN;
}

static double measure_size(struct item *process, double *besides)
{
    return figure(*process, "rss_bytes") + or_zero(figure(*process, "swap_bytes"));
}

static double measure_growth(struct item *process, double *besides)
{
    return measure_size(process, besides) - or_zero(figure_before(*process, "rss_bytes")) -
           or_zero(figure_before(*process, "swap_bytes"));
}

/* Of the processes that ran, the one in the cgroup with the most of something, if it stands out. */
static struct phrase name_member(struct item cgroup, measure_fn *measure, double least,
                                 const char *role)
{
    struct item most = {0};
    const char *path = word(cgroup, "path");
    vector_each(process, changed_items(cgroup, "processes")) {
        double amount = measure(process, NULL);
        const char *place = amount > least ? word(*process, "cgroup") : NULL;
        if (path && place && path_within(place, path) && word(*process, "name")) {
            most = *process;
            least = amount;
        }
    }
    return most.pair.now
               ? phrase("; %s is %s (%.0f)", role, word(most, "name"), figure(most, "pid"))
               : (struct phrase){""};
}

static bool is_near_limit(struct item cgroup)
{
    return percent_of_limit(cgroup) >= level(cgroup);
}

void memory_near_limit(struct item cgroup)
{
    if (answers_for(cgroup, "memory_limit_bytes", is_near_limit) && holds(cgroup))
        say(cgroup,
            percent_of_limit(cgroup) >= NEARLY_NONE_PERCENT ? SEVERITY_CRITICAL : SEVERITY_WARNING,
            "%s is at %.0f%% of its memory limit of %s%s", label(cgroup).text,
            percent_of_limit(cgroup), in_bytes(figure(cgroup, "memory_limit_bytes")).text,
            name_member(cgroup, measure_size, unreclaimable(cgroup) / 2, "most of it").text);
}

/* In bytes a second, if it grew in every part of the window and has not fallen since; else 0. */
static double steady_growth(const struct trail *trail, double now)
{
    const int last = TRAIL_LENGTH - 1;
    double grown = trail->values[last] - trail->values[0];
    for (int i = 0; i < last; i++)
        if (!(trail->values[i + 1] - trail->values[i] > grown / last / 3))
            return 0;
    return grown > 0 && now > trail->values[last - 1]
               ? grown / to_seconds(trail->times_ns[last] - trail->times_ns[0])
               : 0;
}

/* Seconds until it is full, or 0 if that is no finding. Filling the first half is starting up. */
static double time_left(struct item item, double used, double limit, double *growth)
{
    const struct trail *trail = used > 0 && limit > 0 ? follow(item, used) : NULL;
    *growth = trail && used >= limit / 2 ? steady_growth(trail, used) : 0;
    double seconds = *growth > 0 ? fmax((limit - used) / *growth, 1) : 0;
    return seconds <= level(item) ? seconds : 0;
}

static bool is_a_tenth_full(struct item cgroup)
{
    return percent_of_limit(cgroup) >= 10;
}

static bool is_half_full(struct item cgroup)
{
    return percent_of_limit(cgroup) >= 50;
}

void cgroup_memory_growing(struct item cgroup)
{
    double limit = figure(cgroup, "memory_limit_bytes"), growth = 0;
    double left =
        is_a_tenth_full(cgroup) ? time_left(cgroup, unreclaimable(cgroup), limit, &growth) : 0;
    if (left > 0 && answers_for(cgroup, "memory_limit_bytes", is_half_full) && holds(cgroup))
        say(cgroup, left <= IMMINENT_SECONDS ? SEVERITY_CRITICAL : SEVERITY_WARNING,
            "%s is at %.0f%% of its memory limit of %s, and at %s/s reaches it in about %s%s",
            label(cgroup).text, percent_of_limit(cgroup), in_bytes(limit).text,
            in_bytes(growth).text, in_time(left).text,
            name_member(cgroup, measure_growth, growth / 2, "the grower").text);
}

static struct phrase name_the_grower(struct item machine)
{
    struct party party = largest_party(changed_items(machine, "processes"), measure_growth, NULL);
    if (party.amount >= 1 << 20)
        return phrase("; the largest grower is %s", party_label(&party).text);
    party = largest_party(all_items(machine, "processes"), measure_size, NULL);
    return party.amount >= figure(machine, "memory_total_bytes") / 4
               ? phrase("; the largest is %s", party_label(&party).text)
               : (struct phrase){""};
}

void machine_memory_growing(struct item machine)
{
    double total = figure(machine, "memory_total_bytes"), growth;
    double available = figure(machine, "memory_available_bytes");
    double left = time_left(machine, total - available, total, &growth);
    if (left > 0 && available < total / 4 && holds(machine))
        say(machine, left <= IMMINENT_SECONDS ? SEVERITY_CRITICAL : SEVERITY_WARNING,
            "the machine has %s of memory left, and at %s/s runs out in about %s%s",
            in_bytes(available).text, in_bytes(growth).text, in_time(left).text,
            name_the_grower(machine).text);
}

/* Reading through more cache than fits also reclaims, which is what a cache is for. */
static bool is_thrashing(struct item cgroup)
{
    return figure(cgroup, "memory_pressure_percent") >= level(cgroup) && is_half_full(cgroup);
}

void cgroup_memory_pressure(struct item cgroup)
{
    if (answers_for(cgroup, "memory_limit_bytes", is_thrashing) && holds(cgroup))
        say(cgroup, SEVERITY_WARNING,
            "%s waits for memory %.0f%% of the time, under its limit of %s", label(cgroup).text,
            figure(cgroup, "memory_pressure_percent"),
            in_bytes(figure(cgroup, "memory_limit_bytes")).text);
}

/* The machine's pressure includes that of a cgroup which reclaims against its own limit. */
static bool is_one_cgroups_doing(struct item machine, double pressure)
{
    if (!(figure(machine, "memory_available_bytes") > figure(machine, "memory_total_bytes") / 4))
        return false;
    vector_each(cgroup, changed_items(machine, "cgroups"))
        if (figure(*cgroup, "memory_bytes") + or_zero(figure(*cgroup, "cache_bytes")) >=
                figure(*cgroup, "memory_limit_bytes") * 0.8 &&
            !(figure(*cgroup, "memory_pressure_percent") < pressure / 4))
            return true;
    return false;
}

void machine_memory_pressure(struct item machine)
{
    double pressure = or_zero(figure(machine, "memory_pressure_percent"));
    double out = figure(machine, "swap_out_bytes_per_second");
    double swapped = out + figure(machine, "swap_in_bytes_per_second");
    bool swaps = swapped >= SWAPPING_BYTES_PER_SECOND && out > 0;
    if (!(swaps || pressure >= level(machine)) || is_one_cgroups_doing(machine, pressure) ||
        !holds(machine))
        return;
    say(machine,
        figure(machine, "memory_pressure_full_percent") >= 25 ? SEVERITY_CRITICAL
                                                              : SEVERITY_WARNING,
        "the machine is %s%s%s",
        swaps ? phrase("swapping %s/s", in_bytes(swapped).text).text : "reclaiming memory",
        pressure >= 1 ? phrase(", and tasks wait for it %.0f%% of the time", pressure).text : "",
        name_the_grower(machine).text);
}

void shm_near_full(struct item cgroup)
{
    double percent = figure(cgroup, "shm_percent");
    if (percent >= level(cgroup) && holds(cgroup))
        say(cgroup, percent >= 99.5 ? SEVERITY_CRITICAL : SEVERITY_WARNING,
            "%s has filled %.0f%% of its %s /dev/shm", label(cgroup).text, percent,
            in_bytes(figure(cgroup, "shm_size_bytes")).text);
}
