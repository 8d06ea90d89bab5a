#include "backends/pmu/events/presets.h"

#include "backends/pmu/events/generic.h"
#include "util/parse.h"

#define CACHE_LINE 64.0
#define UPI_DATA_FLIT (CACHE_LINE / 9)

static const char *const core_events[GROUP_TSC][3] = {
    [GROUP_IPC] = {"cycles", "instructions"},
    [GROUP_CACHE] = {"cache-references", "cache-misses", "instructions"},
    [GROUP_BRANCH] = {"branches", "branch-misses"},
    [GROUP_FRONTEND] = {"cycles", "stalled-cycles-frontend"},
    [GROUP_BACKEND] = {"cycles", "stalled-cycles-backend"},
    [GROUP_CLOCK] = {"aperf", "mperf", "tsc"},
    [GROUP_SWITCHES] = {"context-switches", "cpu-migrations"},
    [GROUP_FAULTS] = {"page-faults", "major-faults"},
};

/* On Arm the generic cache events count level 1, so these last-level events are used instead. */
static const char *const arm_cache_events[3] = {"ll_cache_rd", "ll_cache_miss_rd", "inst_retired"};

/*
 * Zen 4 changed the data fabric's events. An older kernel does not show this, so the CPU model
 * decides.
 */
static bool is_zen_1_to_3(const struct processor *cpu)
{
    return cpu->is_amd && (cpu->family == 0x17 ||
                           (cpu->family == 0x19 &&
                            (cpu->model < 0x10 || (cpu->model >= 0x20 && cpu->model < 0x60))));
}

#define CHANNEL(event) "event=" #event ",umask=0x38"

/*
 * Each column uses the first preset that the machine has. The figure is the sum of the preset's
 * events on all boxes of the PMU. (A box is one unit, such as one memory channel.)
 */
static const struct uncore_preset {
    int column;
    const char *pmu, *events[8];
    double scale; /* for raw terms, which have no scale in sysfs */
    bool (*applies_to)(const struct processor *processor);
} uncore_presets[] = {
    // clang-format off
    {SOCKET_READ, "uncore_imc", {"cas_count_read_sch0", "cas_count_read_sch1"}},
    {SOCKET_WRITE, "uncore_imc", {"cas_count_write_sch0", "cas_count_write_sch1"}},
    {SOCKET_READ, "uncore_imc", {"cas_count_read"}},
    {SOCKET_WRITE, "uncore_imc", {"cas_count_write"}},
    {SOCKET_READ, "uncore_imc", {"data_reads"}},
    {SOCKET_WRITE, "uncore_imc", {"data_writes"}},
    {SOCKET_READ, "uncore_imc_free_running", {"data_read"}},
    {SOCKET_WRITE, "uncore_imc_free_running", {"data_write"}},
    {SOCKET_READ, "amd_umc", {"event=0x0a,rdwrmask=1"}, CACHE_LINE},
    {SOCKET_WRITE, "amd_umc", {"event=0x0a,rdwrmask=2"}, CACHE_LINE},
    {SOCKET_MEMORY, "amd_df", {CHANNEL(0x007), CHANNEL(0x047), CHANNEL(0x087), CHANNEL(0x0c7),
        CHANNEL(0x107), CHANNEL(0x147), CHANNEL(0x187), CHANNEL(0x1c7)}, CACHE_LINE, is_zen_1_to_3},
    {SOCKET_UPI_IN, "uncore_upi", {"event=0x03,umask=0x0f"}, UPI_DATA_FLIT},
    {SOCKET_UPI_OUT, "uncore_upi", {"event=0x02,umask=0x0f"}, UPI_DATA_FLIT},
    {SOCKET_POWER, "power", {"energy-pkg"}},
    {SOCKET_DRAM_POWER, "power", {"energy-ram"}},
    {SOCKET_CORE_C1, "cstate_core", {"c1-residency"}},
    {SOCKET_CORE_C3, "cstate_core", {"c3-residency"}},
    {SOCKET_CORE_C6, "cstate_core", {"c6-residency"}},
    {SOCKET_CORE_C7, "cstate_core", {"c7-residency"}},
    {SOCKET_C2, "cstate_pkg", {"c2-residency"}},
    {SOCKET_C3, "cstate_pkg", {"c3-residency"}},
    {SOCKET_C6, "cstate_pkg", {"c6-residency"}},
    {SOCKET_C7, "cstate_pkg", {"c7-residency"}},
    {SOCKET_C8, "cstate_pkg", {"c8-residency"}},
    {SOCKET_C9, "cstate_pkg", {"c9-residency"}},
    {SOCKET_C10, "cstate_pkg", {"c10-residency"}},
    // clang-format on
};

static uint64_t cpuinfo_number(const char *text, const char *key)
{
    const char *at = after_key(text, key);
    uint64_t number = 0;
    if (at && scan_literal(&at, ":"))
        scan_u64(&at, &number);
    return number;
}

struct processor identify_processor(const struct sysroot *root)
{
    char text[512] = "";
    file_read_small(root->proc, "cpuinfo", text, sizeof text);
    return (struct processor){strstr(text, "AuthenticAMD") || strstr(text, "HygonGenuine"),
                              cpuinfo_number(text, "cpu family\t"),
                              cpuinfo_number(text, "model\t\t")};
}

/* Encodes the event on every box of `pmu`. If `pmu` is NULL, encodes it on every core type. */
static bool encode_on(const struct devices *devices, const char *pmu, const char *terms,
                      struct pmu_event *event)
{
    struct buffer problem = {0};
    size_t before = event->encodings.count;
    bool valid = true;
    vector_each(device, &devices->all)
        if (pmu ? device_matches(device, pmu) : device->is_core)
            valid = valid && device_encode(devices, device, terms, event, &problem);
    buffer_free(&problem);
    return valid && event->encodings.count > before;
}

static struct pmu_event *add_member(event_group *group, const char *name)
{
    return vector_push(group, (struct pmu_event){xstrdup(name)});
}

static bool make_core_group(const struct devices *devices, int index, event_group *group)
{
    bool arm_cache = false, valid = true;
    vector_each(device, &devices->all)
        arm_cache |= index == GROUP_CACHE && device->is_core && starts_with(device->name, "arm");
    for (int i = 0; valid && i < 3 && core_events[index][i]; i++) {
        const char *name = arm_cache ? arm_cache_events[i] : core_events[index][i];
        struct pmu_event *event = add_member(group, name);
        valid = arm_cache || index == GROUP_CLOCK
                    ? encode_on(devices, arm_cache ? NULL : "msr", name, event)
                    : generic_encode(devices, name, event);
    }
    return valid;
}

static bool make_uncore_group(const struct devices *devices, const struct uncore_preset *preset,
                              event_group *group)
{
    struct pmu_event *event = add_member(group, preset->pmu);
    array_each(terms, preset->events)
        if (*terms && !encode_on(devices, preset->pmu, *terms, event))
            return false;
    if (preset->scale != 0)
        event->scale = preset->scale;
    else if (preset->column <= SOCKET_WRITE)
        event->scale *= equals(event->unit, "MiB") ? 0x1p20 : 0;
    else if (preset->column <= SOCKET_DRAM_POWER)
        event->scale *= equals(event->unit, "Joules");
    /* If sysfs gives an unknown unit, show no figure rather than a wrong one. */
    return event->scale != 0 || preset->column > SOCKET_DRAM_POWER;
}

void make_preset_group(const struct devices *devices, const struct processor *processor, int index,
                       event_group *group)
{
    if (index < GROUP_TSC && make_core_group(devices, index, group))
        return;
    if (index == GROUP_TSC && encode_on(devices, "msr", "tsc", add_member(group, "tsc"))) {
        vector_push(&group->items->encodings.items->cpus, 0); /* one CPU's TSC is enough */
        return;
    }
    group_free(group);
    array_each(preset, uncore_presets) {
        if (preset->column != SOCKET_MEMORY + index - GROUP_UNCORE ||
            (preset->applies_to && !preset->applies_to(processor)))
            continue;
        if (make_uncore_group(devices, preset, group))
            return;
        group_free(group);
    }
}
