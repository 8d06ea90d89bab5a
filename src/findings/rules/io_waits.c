/* Rules about cgroups that wait for storage. Waiting alone is normal, so each rule needs a cause.
 */
#include "findings/rule_api.h"

/* Below this, a cgroup gets too little from a slow disk to call it a transfer at the disk's speed.
 */
#define LITTLE_BYTES_PER_SECOND (10 << 20)
#define SLOW_REQUEST_SECONDS 0.01
#define LEAST_WAIT_PERCENT 5

static const struct io_limit {
    const char *limit, *rate, *verb;
    bool is_bytes;
} io_limits[SMOOTHED_VALUES] = {
    {"read_limit_bytes_per_second", "read_bytes_per_second", "read", true},
    {"write_limit_bytes_per_second", "write_bytes_per_second", "write", true},
    {"read_limit_requests_per_second", "reads_per_second", "read"},
    {"write_limit_requests_per_second", "writes_per_second", "write"},
};

bool has_io_limit(struct rule_row cgroup)
{
    array_each(limit, io_limits)
        if (rule_number(cgroup, limit->limit) > 0)
            return true;
    return false;
}

/*
 * The limit that the cgroup is held to, or NULL. Throttled requests come in bursts, so this goes by
 * a mean. A rate far above a limit is on another disk, or is buffered, and is not throttled.
 */
static const struct io_limit *reached_limit(struct rule_row cgroup, double slack)
{
    double shares[SMOOTHED_VALUES];
    for (size_t i = 0; i < COUNT_OF(io_limits); i++) {
        double limit = rule_number(cgroup, io_limits[i].limit);
        shares[i] = limit > 0 ? or_zero(rule_number(cgroup, io_limits[i].rate)) / limit : 0;
    }
    const double *means = rule_smooth(cgroup, shares);
    size_t best = 0;
    for (size_t i = 1; i < COUNT_OF(io_limits); i++)
        best = fabs(means[i] - 1) < fabs(means[best] - 1) ? i : best;
    bool is_reached = means[best] >= 1 - slack && means[best] <= 1 + 3 * slack;
    return is_reached && rule_number(cgroup, io_limits[best].limit) > 0 ? &io_limits[best] : NULL;
}

static struct short_string describe_limit(struct rule_row cgroup, const struct io_limit *limit)
{
    double amount = rule_number(cgroup, limit->limit);
    if (limit->is_bytes)
        return short_format("%s limit of %s/s", limit->verb, bytes_text(amount).text);
    return short_format("limit of %s a second", count_text(amount, limit->verb).text);
}

struct rule_row slowest_disk(struct rule_row any)
{
    struct rule_row slowest = {any.evaluation};
    double longest = SLOW_REQUEST_SECONDS;
    vector_each(disk, rule_changed_rows(any, "disks")) {
        if (rule_number(*disk, "busy_percent") >= 90 && rule_number(*disk, "physical") == 1 &&
            disk_latency(*disk) >= longest) {
            slowest = *disk;
            longest = disk_latency(*disk);
        }
    }
    return slowest;
}

static bool waits_for_io(struct rule_row cgroup)
{
    return rule_number(cgroup, "io_pressure_percent") >= rule_threshold(cgroup);
}

/* Pressure shows on every cgroup above the one that waits. Name a container, or else the lowest. */
static bool is_the_waiter(struct rule_row cgroup)
{
    if (rule_text(cgroup, "container"))
        return true;
    int depth = 0;
    for (struct rule_row above = parent_of(cgroup); above.pair.now && depth < MAX_ANCESTORS;
         above = parent_of(above), depth++)
        if (rule_text(above, "container"))
            return false;
    vector_each(other, rule_changed_rows(cgroup, "cgroups"))
        if (waits_for_io(*other) && parent_of(*other).pair.now == cgroup.pair.now)
            return false;
    return depth > 0;
}

static void check_slow_disk(struct rule_row cgroup)
{
    char latency[NUMBER_SIZE];
    double moved = rule_number(cgroup, "read_bytes_per_second") +
                   rule_number(cgroup, "write_bytes_per_second");
    struct rule_row disk = slowest_disk(cgroup);
    if (!disk.pair.now || !(moved < LITTLE_BYTES_PER_SECOND) || !is_the_waiter(cgroup) ||
        !rule_condition_met(cgroup))
        return;
    rule_report(
        cgroup, SEVERITY_WARNING,
        "%s waits for I/O %.0f%% of the time, and moves only %s/s; disk %s is busy, and %s%s",
        rule_label(cgroup).text, rule_number(cgroup, "io_pressure_percent"), bytes_text(moved).text,
        rule_label(disk).text,
        isinf(disk_latency(disk)) ? "completes no request" : "a request takes ",
        isinf(disk_latency(disk)) ? "" : format_duration(latency, disk_latency(disk)));
}

RULE_CHECK(io_stalled, cgroup)
{
    double waited = rule_number(cgroup, "io_pressure_percent");
    /* Without pressure figures, only a rate that stays close to the limit shows the wait. */
    const struct io_limit *limit =
        has_io_limit(cgroup) ? reached_limit(cgroup, isnan(waited) ? 0.15 : 0.4) : NULL;
    if (!limit && waits_for_io(cgroup))
        check_slow_disk(cgroup);
    if (!limit || waited < rule_threshold(cgroup) || !rule_condition_met(cgroup))
        return;
    struct short_string waits = short_format("waits for I/O %.0f%% of the time,", waited);
    rule_report(cgroup, SEVERITY_WARNING, "%s %s at its %s; try a higher limit",
                rule_label(cgroup).text, isnan(waited) ? "waits for I/O," : waits.text,
                describe_limit(cgroup, limit).text);
}

/* A file that is read once causes no refaults, however large it is. */
static bool rereads_files(struct rule_row cgroup)
{
    double reread = rule_number(cgroup, "refault_bytes_per_second");
    if (!(reread >= rule_threshold(cgroup)))
        return false;
    double used = unreclaimable_bytes(cgroup) + reclaimable_bytes(cgroup);
    double waited =
        rule_number(cgroup, "io_pressure_percent") + rule_number(cgroup, "memory_pressure_percent");
    return used >= 0.8 * rule_number(cgroup, "memory_limit_bytes") &&
           !(reread < rule_number(cgroup, "read_bytes_per_second") / 2) &&
           !(waited < LEAST_WAIT_PERCENT);
}

RULE_CHECK(cache_thrashing, cgroup)
{
    if (is_limit_owner(cgroup, "memory_limit_bytes", rereads_files) && rule_condition_met(cgroup))
        rule_report(cgroup, SEVERITY_WARNING,
                    "%s rereads %s/s because its files do not fit its memory limit of %s; try a "
                    "higher limit",
                    rule_label(cgroup).text,
                    bytes_text(rule_number(cgroup, "refault_bytes_per_second")).text,
                    bytes_text(rule_number(cgroup, "memory_limit_bytes")).text);
}
