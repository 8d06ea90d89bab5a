#include "backends/accelerator/clients/fdinfo.h"

#include "backends/accelerator/reading.h"
#include "util/parse.h"

/* In order of preference: the first that a driver gives is used. */
static const char *const memory_keys[] = {"drm-resident-", "drm-memory-", "drm-total-"};

struct memory {
    int64_t bytes[2][COUNT_OF(memory_keys)]; /* [0] is the card's memory, [1] is system memory */
};

static struct engine *engine_named(struct drm_usage *usage, const char *name)
{
    struct engine *engine = usage->engines, *end = engine + usage->engine_count;
    while (engine < end && strncmp(engine->name, name, sizeof engine->name - 1) != 0)
        engine++;
    if (engine == usage->engines + MAX_ENGINES)
        return NULL;
    if (engine == end) {
        usage->engine_count++;
        *engine = (struct engine){.capacity = 1};
        FORMAT(engine->name, "%s", name);
    }
    return engine;
}

/* Returns false if the key is not about an engine. Longer prefixes must be tested first. */
static bool parse_engine(struct drm_usage *usage, const char *key, uint64_t number)
{
    bool capacity = scan_literal(&key, "drm-engine-capacity-");
    bool timed = !capacity && scan_literal(&key, "drm-engine-");
    bool elapsed = !capacity && !timed && scan_literal(&key, "drm-total-cycles-");
    if (!capacity && !timed && !elapsed && !scan_literal(&key, "drm-cycles-"))
        return false;
    struct engine *engine = engine_named(usage, key);
    if (!engine)
        return true;
    if (capacity)
        engine->capacity = MAX(number, 1);
    else if (elapsed)
        engine->elapsed = number;
    else if (timed || !engine->timed)
        engine->busy = number;
    engine->timed |= timed;
    return true;
}

static void parse_memory(struct memory *memory, const char *key, uint64_t number, const char *unit)
{
    int shift = scan_literal(&unit, "KiB") ? 10 : scan_literal(&unit, "MiB") ? 20 : 0;
    if (plausible_bytes(number) == UNKNOWN || number > UINT64_MAX >> shift ||
        plausible_bytes(number << shift) == UNKNOWN)
        return;
    for (size_t i = 0; i < COUNT_OF(memory_keys); i++) {
        if (!scan_literal(&key, memory_keys[i]))
            continue;
        bool own = starts_with(key, "vram") || starts_with(key, "local");
        int64_t *sum = &memory->bytes[!own][i];
        *sum = MAX(*sum, 0) + (int64_t)(number << shift);
        return;
    }
}

static void finish(struct drm_usage *usage, const struct memory *memory)
{
    array_each(place, memory->bytes)
        array_each(bytes, *place)
            if (usage->memory_bytes == UNKNOWN)
                usage->memory_bytes = *bytes;
    size_t kept = 0;
    for (size_t i = 0; i < usage->engine_count; i++)
        if (usage->engines[i].timed || usage->engines[i].elapsed)
            usage->engines[kept++] = usage->engines[i];
    usage->engine_count = kept;
}

bool parse_fdinfo(const char *text, struct drm_usage *usage)
{
    struct memory memory = {{{UNKNOWN, UNKNOWN, UNKNOWN}, {UNKNOWN, UNKNOWN, UNKNOWN}}};
    *usage = (struct drm_usage){.memory_bytes = UNKNOWN};
    for (const char *line = text; line; line = next_line(line)) {
        char key[64];
        uint64_t number;
        size_t length = strcspn(line, ":\n");
        if (!starts_with(line, "drm-") || line[length] != ':')
            continue;
        const char *value = line + length + 1;
        FORMAT(key, "%.*s", (int)MIN(length, sizeof key), line);
        if (equals(key, "drm-pdev"))
            usage->has_address = parse_bus_id(value, strcspn(value, "\n"), &usage->address);
        else if (scan_u64(&value, &number) && !parse_engine(usage, key, number))
            parse_memory(&memory, key, number, value);
    }
    finish(usage, &memory);
    return keyed_u64(text, "drm-client-id:", &usage->client_id);
}
