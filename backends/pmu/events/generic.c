#include "backends/pmu/events/generic.h"

#include <linux/perf_event.h>
#include <strings.h>

#include "util/old_linux.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

struct generic {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
    const char *help, *unit;
};

// clang-format off
static const struct generic events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "Core clock cycles"},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS), "Instructions retired"},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES), "Cache accesses, usually of the last level"},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), "Cache misses, usually of the last level"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Branches retired"},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Branches mispredicted"},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Bus clock cycles"},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "Cycles of a clock whose speed is fixed"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
        "Cycles with no instruction ready to issue"},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
        "Cycles waiting for data or an execution unit"},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "Time, by each CPU's clock", "ns"},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK), "Time on a CPU", "ns"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults"},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "Page faults served from memory"},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for a disk"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Context switches"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "Moves of a thread to another CPU"},
    {"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES), "Context switches to another cgroup"},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses that the kernel fixed"},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated"},
};

/* In the order of the kernel's enums, because the index is part of the encoding. */
static const struct { const char *name, *help; } caches[] = {
    {"L1-dcache", "level 1 data cache"}, {"L1-icache", "level 1 instruction cache"},
    {"LLC", "last-level cache"}, {"dTLB", "data TLB"}, {"iTLB", "instruction TLB"},
    {"branch", "branch predictor"}, {"node", "local NUMA node"},
}, accesses[] = {
    {"loads", "Reads of"}, {"load-misses", "Reads that missed"},
    {"stores", "Writes to"}, {"store-misses", "Writes that missed"},
    {"prefetches", "Prefetches into"}, {"prefetch-misses", "Prefetches that missed"},
};
// clang-format on

#define GENERIC_COUNT (COUNT_OF(events) + COUNT_OF(caches) * COUNT_OF(accesses))

struct generated_text {
    char name[48], help[96];
};

/* The indexes cover `events` first, and then every combination of a cache and an access. */
static struct generic generic_at(size_t index, struct generated_text *words)
{
    if (index < COUNT_OF(events))
        return events[index];
    size_t cache = (index - COUNT_OF(events)) / COUNT_OF(accesses);
    size_t access = (index - COUNT_OF(events)) % COUNT_OF(accesses);
    return (struct generic){
        .name = FORMAT(words->name, "%s-%s", caches[cache].name, accesses[access].name),
        .type = PERF_TYPE_HW_CACHE,
        .config = cache | access / 2 << 8 | access % 2 << 16,
        .help = FORMAT(words->help, "%s the %s", accesses[access].help, caches[cache].help),
    };
}

static bool is_raw(const char *name)
{
    size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    return digits && digits <= 16 && !name[1 + digits];
}

bool generic_encode(const struct devices *devices, const char *name, struct pmu_event *event)
{
    for (size_t i = 0; i < GENERIC_COUNT; i++) {
        struct generated_text words;
        struct generic known = generic_at(i, &words);
        if (strcasecmp(name, known.name) != 0 &&
            !(known.alias && strcasecmp(name, known.alias) == 0))
            continue;
        FORMAT(event->unit, "%s", known.unit ? known.unit : "");
        devices_add_encodings(devices, known.type, (uint64_t[3]){known.config}, event);
        return true;
    }
    if (is_raw(name))
        devices_add_encodings(devices, PERF_TYPE_RAW, (uint64_t[3]){strtoull(name + 1, NULL, 16)},
                              event);
    return is_raw(name);
}

void generic_visit(name_visitor *visit, void *context)
{
    for (size_t i = 0; i < GENERIC_COUNT; i++) {
        struct generated_text words;
        struct generic known = generic_at(i, &words);
        visit(context, known.name, known.type == PERF_TYPE_SOFTWARE ? "software" : "hardware",
              known.help);
    }
}
