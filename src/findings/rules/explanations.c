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

/* The effect is about the job, one of its processes, or its container. */
static bool is_about_job(struct rule_row job, struct rule_row effect)
{
    if (rule_is_in(effect, "cgroups"))
        return container_of(process_of(job)).pair.now == effect.pair.now;
    if (rule_is_in(effect, "job_processes"))
        return rule_number(effect, "job_pid") == rule_number(job, "job_pid");
    if (!rule_is_in(effect, "processes"))
        return false;
    struct rule_row member = rule_find(job, "job_processes", effect.pair.now->key.id);
    return rule_number(member, "job_pid") == rule_number(job, "job_pid");
}

static bool is_same_row(struct rule_row cause, struct rule_row effect)
{
    return cause.pair.now == effect.pair.now;
}

/* The effect is about a process that waits for the mount's server, or about its job. */
static bool has_waiter(struct rule_row mount, struct rule_row effect)
{
    if (rule_is_in(effect, "processes"))
        return waits_for_server(mount, effect);
    vector_each(member, rule_all_rows(mount, "job_processes"))
        if (rule_number(*member, "job_pid") == rule_number(effect, "job_pid") &&
            waits_for_server(mount, process_of(*member)))
            return true;
    return false;
}

const struct explanation explanations[] = {
    {"file_server_silent", "job_stalled", has_waiter},
    {"file_server_silent", "job_starved", has_waiter},
    {"file_server_silent", "job_straggler", has_waiter},
    {"file_server_silent", "process_stuck", has_waiter},
    {"file_server_silent", "file_server_slow", is_same_row},
    {"file_server_slow", "job_starved", has_waiter},
    {"file_server_slow", "process_stuck", has_waiter},
    {"job_stalled", "process_stuck", is_about_job},
    {"job_stalled", "job_straggler", is_about_job},
    {"job_stalled", "job_starved", is_about_job},
    {"job_stalled", "cpu_contention", is_about_job},
    {"job_starved", "job_straggler", is_about_job},
    {"job_starved", "cpu_contention", is_about_job},
    {"job_straggler", "cpu_contention", is_about_job},
    {"cpu_oversubscribed", "cpu_throttled", contains},
    {"cpu_oversubscribed", "cpu_contention", contains},
    {"container_paused", "process_stuck", contains},
    {"memory_near_limit", "cache_thrashing", contains},
    {"cache_thrashing", "memory_pressure", contains},
    {"cache_thrashing", "io_stalled", contains},
    {"disk_saturated", "io_stalled", is_slowest_disk_of},
    {"io_stalled", "process_stuck", contains},
    {"rdma_link_down", "rdma_errors", is_same_row},
    {"rdma_link_down", "rdma_loss", is_same_row},
    {"accelerator_leftover", "accelerator_idle_held", is_same_row},
};

const size_t explanation_count = COUNT_OF(explanations);
