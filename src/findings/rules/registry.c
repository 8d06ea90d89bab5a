/* Every rule, the more telling first. docs/findings.md says what each looks at. */
#include "findings/rule_api.h"

#define SHORT_DELAY (3 * SECOND)
#define MINUTE (60 * SECOND)
#define GIB 1073741824.0

// clang-format off
const struct rule rules[] = {
    {"memory_growing", {{"cgroups", cgroup_memory_growing}, {"system", machine_memory_growing}},
        UNIT_SECONDS, RULE_WINDOWED, 1800, 20 * SECOND},
    {"memory_near_limit", {{"cgroups", memory_near_limit}},
        UNIT_PERCENT, RULE_INSTANT, 90, SHORT_DELAY},
    {"accelerator_errors", {{"accelerators", accelerator_errors}},
        .clear_after_ns = 10 * MINUTE},
    {"memory_pressure", {{"system", machine_memory_pressure}, {"cgroups", cgroup_memory_pressure}},
        UNIT_PERCENT, RULE_RATE, 10, SHORT_DELAY},
    {"shm_near_full", {{"cgroups", shm_near_full}},
        UNIT_PERCENT, RULE_INSTANT, 90, SHORT_DELAY},
    {"pids_near_limit", {{"cgroups", pids_near_limit}},
        UNIT_PERCENT, RULE_INSTANT, 90, SHORT_DELAY},
    {"accelerator_starved", {{"accelerators", accelerator_starved}},
        UNIT_PERCENT, RULE_EVERY_ROW, 70, 5 * SECOND},
    {"cpu_throttled", {{"cgroups", cpu_throttled}},
        UNIT_PERCENT, RULE_RATE, 25, SHORT_DELAY},
    {"process_stuck", {{"processes", process_stuck}},
        .after_ns = 20 * SECOND, .flags = RULE_INSTANT | RULE_CONTINUOUS},
    {"disk_saturated", {{"disks", disk_saturated}},
        UNIT_SECONDS, RULE_RATE, 0.025, 5 * SECOND},
    {"accelerator_throttled", {{"accelerators", accelerator_throttled}},
        .after_ns = SHORT_DELAY, .flags = RULE_INSTANT},
    {"cpu_steal", {{"system", cpu_steal}},
        UNIT_PERCENT, RULE_RATE, 10, 5 * SECOND},
    {"cpu_contention", {{"system", cpu_contention}},
        UNIT_PERCENT, RULE_RATE, 30, 5 * SECOND},
    {"network_loss", {{"system", tcp_loss}, {"interfaces", link_loss}},
        UNIT_PERCENT, RULE_RATE, 2, SHORT_DELAY},
    {"fork_storm", {{"system", fork_storm}},
        UNIT_COUNT, RULE_RATE, 500, 5 * SECOND},
    {"filesystem_full", {{"filesystems", filesystem_full}},
        UNIT_PERCENT, RULE_INSTANT, 95, SHORT_DELAY},
    {"accelerator_link_degraded", {{"accelerators", accelerator_link_degraded}},
        UNIT_PERCENT, RULE_INSTANT, 30, SHORT_DELAY},
    {"accelerator_idle_held", {{"accelerator_clients", accelerator_idle_held}},
        UNIT_BYTES, RULE_INSTANT | RULE_CONTINUOUS | RULE_EVERY_ROW, GIB, 30 * MINUTE},
};
// clang-format on

const size_t rule_count = COUNT_OF(rules);
_Static_assert(COUNT_OF(rules) <= RULE_LIMIT, "struct thresholds has no room for them");
