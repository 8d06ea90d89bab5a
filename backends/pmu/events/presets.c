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

static const char *const top_down_events[TOP_DOWN_EVENTS] = {
    [TOP_DOWN_LEADER] = "slots",
    [TOP_DOWN_RETIRING] = "topdown-retiring",
    [TOP_DOWN_BAD_SPECULATION] = "topdown-bad-spec",
    [TOP_DOWN_FRONTEND] = "topdown-fe-bound",
    [TOP_DOWN_BACKEND] = "topdown-be-bound",
};

/*
 * Older kernels map both generic stall events to event 0x87, which only Zen 1 has. Later cores have
 * event 0xa9 for the front end. From Zen 4, event 0x1a0 with mask 0x1e counts the dispatch slots
 * that the back end left empty. Zen 2 and 3 have no event for the back end.
 */
static const char *const zen_2_frontend_events[3] = {"cycles", "ra9"};
static const char *const zen_4_backend_events[3] = {"cycles", "r100001ea0"};

static bool is_zen_2_or_later(const struct processor *cpu)
{
    bool is_zen_2 =
        cpu->family == 0x17 && cpu->model >= 0x30 && (cpu->model < 0x50 || cpu->model >= 0x60);
    return cpu->is_amd && (is_zen_2 || cpu->family >= 0x19);
}

/* Granite Rapids and its D model, Sierra Forest, Grand Ridge and Clearwater Forest. */
static bool is_xeon_6(const struct processor *cpu)
{
    static const uint64_t models[] = {0xad, 0xae, 0xaf, 0xb6, 0xdd};
    array_each(model, models)
        if (cpu->family == 6 && cpu->model == *model)
            return true;
    return false;
}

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

/* The slots in each cycle of Zen 4 and Zen 5. 0 for any other core, including Zen 6. */
static int zen_dispatch_width(const struct processor *cpu)
{
    uint64_t model = cpu->model;
    if (cpu->is_amd && cpu->family == 0x19)
        return is_zen_1_to_3(cpu) ? 0 : 6;
    bool is_zen_5 =
        model < 0x50 || (model >= 0x60 && model < 0x80) || (model >= 0xd0 && model < 0xd8);
    return cpu->is_amd && cpu->family == 0x1a && is_zen_5 ? 8 : 0;
}

/*
 * A memory channel of a Xeon 6 has two schedulers. Older kernels name only the events of the first,
 * as cas_count_read and cas_count_write.
 */
#define BOTH_SCHEDULERS(umask) "event=0x05,umask=" #umask, "event=0x06,umask=" #umask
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
    {SOCKET_READ, "uncore_imc", {BOTH_SCHEDULERS(0xcf)}, CACHE_LINE, is_xeon_6},
    {SOCKET_WRITE, "uncore_imc", {BOTH_SCHEDULERS(0xf0)}, CACHE_LINE, is_xeon_6},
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
    /* The same PMU, in a package that has several dies. */
    {SOCKET_C2, "cstate_die", {"c2-residency"}},
    {SOCKET_C3, "cstate_die", {"c3-residency"}},
    {SOCKET_C6, "cstate_die", {"c6-residency"}},
    {SOCKET_C7, "cstate_die", {"c7-residency"}},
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

static bool has_top_down(const struct devices *devices)
{
    vector_each(device, &devices->all)
        for (int i = TOP_DOWN_RETIRING; device->is_core && i < TOP_DOWN_EVENTS; i++)
            if (!device_has_event(devices, device, top_down_events[i]))
                return false;
    return devices->core_types > 0;
}

/*
 * On a performance core, `slots` must lead the group. An efficiency core has no such event. There
 * the cycles take its place, so that the group has the same members on each core type.
 */
static bool make_top_down_group(const struct devices *devices, event_group *group)
{
    array_each(name, top_down_events) {
        struct pmu_event *event = add_member(group, *name);
        vector_each(device, &devices->all)
            if (device->is_core &&
                !encode_on(devices, device->name,
                           device_has_event(devices, device, *name) ? *name : "cpu-cycles", event))
                return false;
    }
    return true;
}

static bool make_core_group(const struct devices *devices, const struct processor *processor,
                            int index, event_group *group)
{
    const char *const *names = core_events[index];
    bool counts_stalls = index == GROUP_FRONTEND || index == GROUP_BACKEND;
    if (counts_stalls && has_top_down(devices))
        return index == GROUP_FRONTEND && make_top_down_group(devices, group);
    if (counts_stalls && is_zen_2_or_later(processor)) {
        if (index == GROUP_BACKEND && !zen_dispatch_width(processor))
            return false;
        names = index == GROUP_BACKEND ? zen_4_backend_events : zen_2_frontend_events;
    }
    bool arm_cache = false, valid = true;
    vector_each(device, &devices->all)
        arm_cache |= index == GROUP_CACHE && device->is_core && starts_with(device->name, "arm");
    for (int i = 0; valid && i < 3 && names[i]; i++) {
        const char *name = arm_cache ? arm_cache_events[i] : names[i];
        struct pmu_event *event = add_member(group, name);
        valid = arm_cache || index == GROUP_CLOCK
                    ? encode_on(devices, arm_cache ? NULL : "msr", name, event)
                    : generic_encode(devices, name, event);
    }
    if (names == zen_4_backend_events)
        group->items->scale = zen_dispatch_width(processor); /* turns cycles into slots */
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
    if (index < GROUP_TSC && make_core_group(devices, processor, index, group))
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

static bool has_pmu(const struct devices *devices, const char *name)
{
    vector_each(device, &devices->all)
        if (device_matches(device, name))
            return true;
    return false;
}

void explain_empty_preset(const struct devices *devices, const struct processor *processor,
                          int index, struct reason *reason)
{
    int column = SOCKET_MEMORY + index - GROUP_UNCORE;
    bool is_zen_memory = index >= GROUP_UNCORE && column <= SOCKET_WRITE && processor->is_amd &&
                         processor->family >= 0x17;
    if (index == GROUP_BACKEND && is_zen_2_or_later(processor)) {
        reason_set(
            reason, REASON_UNSUPPORTED,
            "hwtop knows no event for back-end stalls on this AMD core; Zen 4 and 5 have one");
    } else if (is_zen_memory && !has_pmu(devices, "amd_df")) { /* nothing loads the module */
        reason_set(reason, REASON_DISABLED,
                   "needs the kernel module amd-uncore, and bare metal; run modprobe amd-uncore");
        reason_set_fix(reason, "sudo modprobe amd-uncore");
    } else if (is_zen_memory && is_zen_1_to_3(processor)) {
        reason_set(reason, REASON_UNSUPPORTED,
                   "before Zen 4, AMD counts memory reads and writes only together");
    } else if (is_zen_memory && is_zen_2_or_later(processor)) {
        reason_set(reason, REASON_UNSUPPORTED,
                   "the kernel has no PMU amd_umc, which came with Linux 6.7");
    } else {
        reason_set(reason, REASON_UNSUPPORTED,
                   "the kernel offers no counter for this figure on this machine");
    }
}
