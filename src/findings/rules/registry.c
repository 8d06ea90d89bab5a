/* Every rule, the more telling first. docs/findings.md says what each looks at. */
#include "findings/rule_api.h"

#define BRIEFLY (3 * SECOND)
#define MINUTE (60 * SECOND)
#define GIB 1073741824.0

// clang-format off
const struct rule rules[] = {
    {"memory_growing", {{"cgroups", cgroup_memory_growing}, {"system", machine_memory_growing}},
        UNIT_SECONDS, BY_TRAIL, 1800, 20 * SECOND},
    {"memory_near_limit", {{"cgroups", memory_near_limit}},
        UNIT_PERCENT, OF_A_MOMENT, 90, BRIEFLY},
    {"accelerator_errors", {{"accelerators", accelerator_errors}},
        .clears_ns = 10 * MINUTE},
    {"memory_pressure", {{"system", machine_memory_pressure}, {"cgroups", cgroup_memory_pressure}},
        UNIT_PERCENT, OF_A_PERIOD, 10, BRIEFLY},
    {"shm_near_full", {{"cgroups", shm_near_full}},
        UNIT_PERCENT, OF_A_MOMENT, 90, BRIEFLY},
    {"pids_near_limit", {{"cgroups", pids_near_limit}},
        UNIT_PERCENT, OF_A_MOMENT, 90, BRIEFLY},
    {"accelerator_starved", {{"accelerators", accelerator_starved}},
        UNIT_PERCENT, EVERY_ROW, 70, 5 * SECOND},
    {"cpu_throttled", {{"cgroups", cpu_throttled}},
        UNIT_PERCENT, OF_A_PERIOD, 25, BRIEFLY},
    {"process_stuck", {{"processes", process_stuck}},
        .lasts_ns = 20 * SECOND, .traits = OF_A_MOMENT | UNBROKEN},
    {"disk_saturated", {{"disks", disk_saturated}},
        UNIT_SECONDS, OF_A_PERIOD, 0.025, 5 * SECOND},
    {"accelerator_throttled", {{"accelerators", accelerator_throttled}},
        .lasts_ns = BRIEFLY, .traits = OF_A_MOMENT},
    {"cpu_steal", {{"system", cpu_steal}},
        UNIT_PERCENT, OF_A_PERIOD, 10, 5 * SECOND},
    {"cpu_contention", {{"system", cpu_contention}},
        UNIT_PERCENT, OF_A_PERIOD, 30, 5 * SECOND},
    {"network_loss", {{"system", tcp_loss}, {"interfaces", link_loss}},
        UNIT_PERCENT, OF_A_PERIOD, 2, BRIEFLY},
    {"fork_storm", {{"system", fork_storm}},
        UNIT_COUNT, OF_A_PERIOD, 500, 5 * SECOND},
    {"filesystem_full", {{"filesystems", filesystem_full}},
        UNIT_PERCENT, OF_A_MOMENT, 95, BRIEFLY},
    {"accelerator_link_degraded", {{"accelerators", accelerator_link_degraded}},
        UNIT_PERCENT, OF_A_MOMENT, 30, BRIEFLY},
    {"accelerator_idle_held", {{"accelerator_clients", accelerator_idle_held}},
        UNIT_BYTES, OF_A_MOMENT | UNBROKEN | EVERY_ROW, GIB, 30 * MINUTE},
};
// clang-format on

const size_t rule_count = COUNT_OF(rules);
_Static_assert(COUNT_OF(rules) <= RULE_LIMIT, "struct thresholds has no room for them");
