/*
 * Which finding explains which. An explained finding stays in the tables, but comes after all
 * others. The first row that fits an effect names its cause. The rows must not form a cycle.
 */
#include "findings/rule_api.h"
#include "util/path.h"

/* The effect is about the cause's subject, or about a part of it. */
static bool contains(struct rule_row cause, struct rule_row effect)
{
    if (rule_is_in(cause, "processes"))
        return rule_is_in(effect, "processes") && group_identity(cause) == group_identity(effect);
    const char *path = rule_text(cause, "path");
    if (rule_is_in(effect, "cgroups"))
        return path && rule_text(effect, "path") && path_within(rule_text(effect, "path"), path);
    return rule_is_in(effect, "processes") && is_member(effect, cause);
}

static bool is_slowest_disk_of(struct rule_row disk, struct rule_row cgroup)
{
    return !has_io_limit(cgroup) && slowest_disk(cgroup).pair.now == disk.pair.now;
}

const struct explanation explanations[] = {
    {"cpu_oversubscribed", "cpu_throttled", contains},
    {"cpu_oversubscribed", "cpu_contention", contains},
    {"container_paused", "process_stuck", contains},
    {"memory_near_limit", "cache_thrashing", contains},
    {"cache_thrashing", "memory_pressure", contains},
    {"cache_thrashing", "io_stalled", contains},
    {"disk_saturated", "io_stalled", is_slowest_disk_of},
    {"io_stalled", "process_stuck", contains},
};

const size_t explanation_count = COUNT_OF(explanations);
