/*
 * Builds pcm-sensor-server's running totals from each interval's rates, and keeps 30 s of history.
 */
#include <strings.h>

#include "model/value.h"
#include "output/pcm/pcm.h"
#include "util/clock.h"

#define MIN_SPACING_NS (900 * MILLISECOND) /* between two checkpoints in the history */

struct object_totals {
    struct pcm_object now;         /* the latest rates and levels */
    double sums[PCM_METRICS];      /* each of those values times seconds, summed */
    uint32_t unknown[PCM_METRICS]; /* how many intervals each sum lacks */
};

struct checkpoint {
    int64_t time_ns;
    VECTOR(struct object_totals) objects; /* in the order of pcm_report.objects */
};

struct pcm {
    struct checkpoint latest, previous;
    VECTOR(struct checkpoint) past; /* oldest first */
    int64_t started_ns;
    bool lacks_persistent_memory;
};

struct pcm *pcm_new(bool lacks_persistent_memory)
{
    struct pcm *pcm = xcalloc(1, sizeof *pcm);
    pcm->lacks_persistent_memory = lacks_persistent_memory;
    return pcm;
}

static void forget_oldest(struct pcm *pcm)
{
    vector_free(&pcm->past.items->objects);
    vector_remove(&pcm->past, 0);
}

void pcm_free(struct pcm *pcm)
{
    if (!pcm)
        return;
    while (pcm->past.count)
        forget_oldest(pcm);
    vector_free(&pcm->past);
    vector_free(&pcm->latest.objects);
    vector_free(&pcm->previous.objects);
    free(pcm);
}

static int compare_objects(const void *left, const void *right)
{
    const struct pcm_object *a = left, *b = right;
    if ((a->scope == PCM_SYSTEM) != (b->scope == PCM_SYSTEM) || a->socket == b->socket) {
        if (a->scope != b->scope)
            return COMPARE(a->scope, b->scope);
        return a->hardware_core != b->hardware_core ? COMPARE(a->hardware_core, b->hardware_core)
                                                    : COMPARE(a->cpu, b->cpu);
    }
    return COMPARE(a->socket, b->socket);
}

static void list_objects(struct checkpoint *checkpoint, const struct snapshot *snapshot)
{
    const struct field *package = schema_field(snapshot->schema, "cpus", "package");
    const struct field *core = relation_field(package->relation, "core");
    const struct table *cpus = snapshot->now[package->slot];
    int_vector sockets = {0};
    for (size_t i = 0; i < table_size(cpus); i++) {
        const struct row *row = cpus->rows.items[i];
        struct pcm_object thread = {PCM_THREAD, (int)MAX(row_number(row, package->index), 0),
                                    .cpu = (int)row->key.id};
        thread.hardware_core =
            row_has(row, core->index) ? (int)row_number(row, core->index) : thread.cpu;
        vector_push(&checkpoint->objects, (struct object_totals){thread});
        if (!ints_contain(&sockets, thread.socket))
            vector_push(&sockets, thread.socket);
    }
    vector_each(socket, &sockets)
        vector_push(&checkpoint->objects, (struct object_totals){{PCM_SOCKET, *socket}});
    vector_push(&checkpoint->objects, (struct object_totals){{PCM_SYSTEM}});
    vector_sort(&checkpoint->objects, compare_objects);
    vector_free(&sockets);

    for (size_t i = 1; i < checkpoint->objects.count; i++) {
        struct pcm_object *object = &checkpoint->objects.items[i].now;
        const struct pcm_object *previous = &checkpoint->objects.items[i - 1].now;
        if (object->scope != PCM_THREAD || previous->scope != PCM_THREAD)
            continue;
        bool sibling = object->hardware_core == previous->hardware_core;
        object->core = previous->core + !sibling;
        object->thread = sibling ? previous->thread + 1 : 0;
    }
}

static void set(struct pcm_object *object, int metric, double number)
{
    object->values[metric] = number * pcm_metrics[metric].factor;
    object->known |= BIT(metric);
}

static void read_column(struct checkpoint *checkpoint, const struct snapshot *snapshot, int metric)
{
    static const char *const tables[] = {
        [PCM_THREAD] = "cpu_counters", [PCM_SOCKET] = "sockets", [PCM_SYSTEM] = "system"};
    const struct field *fields[COUNT_OF(tables)], *minus[COUNT_OF(tables)];
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const struct relation *relation = schema_relation(snapshot->schema, tables[i]);
        fields[i] = relation_find_field(relation, pcm_metrics[metric].column);
        minus[i] = relation_find_field(relation, pcm_metrics[metric].minus);
    }
    vector_each(object, &checkpoint->objects) {
        struct pcm_object *now = &object->now;
        const struct field *field = fields[now->scope];
        if (!field)
            continue;
        struct row_pair pair =
            row_pair_find_id(snapshot, field->relation->slot,
                             (uint64_t)(now->scope == PCM_THREAD ? now->cpu : now->socket));
        struct value value = field_value(snapshot, field, pair);
        struct value part = field_value(snapshot, minus[now->scope], pair);
        if (value.known && (part.known || !minus[now->scope]))
            set(now, metric, MAX(value.number - part.number, 0));
    }
}

static struct pcm_object *counted_object(const struct checkpoint *checkpoint, const char *scope,
                                         long target)
{
    bool of_cpu = equals(scope, "cpu");
    if (!of_cpu && !equals(scope, "socket"))
        return NULL;
    vector_each(object, &checkpoint->objects)
        if (of_cpu ? object->now.scope == PCM_THREAD && object->now.cpu == target
                   : object->now.scope == PCM_SOCKET && object->now.socket == target)
            return &object->now;
    return NULL;
}

static void read_events(struct checkpoint *checkpoint, const struct snapshot *snapshot)
{
    const struct field *rate = schema_field(snapshot->schema, "counters", "count_per_second");
    int scope = relation_field(rate->relation, "scope")->index;
    int target = relation_field(rate->relation, "target")->index;
    int event = relation_field(rate->relation, "event")->index;
    const struct table *table = snapshot->now[rate->slot];
    for (size_t i = 0; i < table_size(table); i++) {
        const struct row *row = table->rows.items[i];
        struct value value = field_value(snapshot, rate, (struct row_pair){row});
        for (int metric = 0; value.known && metric < PCM_METRICS; metric++) {
            const char *name = pcm_metrics[metric].event;
            if (!name || strcasecmp(name, row_string(row, event)) != 0)
                continue;
            struct pcm_object *object = counted_object(checkpoint, row_string(row, scope),
                                                       strtol(row_string(row, target), NULL, 10));
            if (object)
                set(object, metric, value.number);
        }
    }
}

/* Converts C-state shares to TSC ticks, because dashboards divide a residency by Invariant_TSC. */
static void shares_to_ticks(struct pcm_object *socket)
{
    for (int metric = 0; metric < PCM_METRICS; metric++) {
        if (pcm_metrics[metric].kind != PCM_TICKS || !pcm_metrics[metric].column)
            continue;
        socket->values[metric] *= socket->values[PCM_TSC];
        if (!(socket->known & BIT(PCM_TSC)))
            socket->known &= ~BIT(metric);
    }
}

static void add_up_sockets(struct checkpoint *checkpoint)
{
    struct pcm_object sum = {.known = UINT64_MAX};
    struct pcm_object *system = &checkpoint->objects.items[checkpoint->objects.count - 1].now;
    int sockets = 0;
    vector_each(object, &checkpoint->objects) {
        if (object->now.scope != PCM_SOCKET)
            continue;
        shares_to_ticks(&object->now);
        sockets++;
        sum.known &= object->now.known;
        for (int metric = 0; metric < PCM_METRICS; metric++)
            sum.values[metric] += object->now.values[metric];
    }
    for (int metric = 0; sockets && metric < PCM_METRICS; metric++) {
        enum pcm_kind kind = pcm_metrics[metric].kind;
        if (kind == PCM_FREQUENCY || !(sum.known & BIT(metric)))
            continue;
        system->values[metric] = sum.values[metric] / (kind == PCM_SHARE ? sockets : 1);
        system->known |= BIT(metric);
    }
}

static void add_to_sums(struct checkpoint *checkpoint, const struct checkpoint *earlier,
                        double seconds)
{
    vector_each(object, &checkpoint->objects) {
        const struct object_totals *before =
            vector_search(&earlier->objects, object, compare_objects);
        for (int metric = 0; metric < PCM_METRICS; metric++) {
            bool known = object->now.known & BIT(metric);
            object->sums[metric] = (before ? before->sums[metric] : 0) +
                                   (known ? object->now.values[metric] * seconds : 0);
            object->unknown[metric] = (before ? before->unknown[metric] : 0) + !known;
        }
    }
}

void pcm_add(struct pcm *pcm, const struct snapshot *snapshot)
{
    struct checkpoint checkpoint = {snapshot->time_ns};
    list_objects(&checkpoint, snapshot);
    if (!pcm->latest.objects.count) {
        pcm->started_ns = pcm->latest.time_ns = snapshot->time_ns - snapshot->interval_ns;
        vector_copy(&pcm->latest.objects, &checkpoint.objects);
    }
    for (int metric = 0; metric < PCM_METRICS; metric++)
        if (pcm_metrics[metric].column &&
            (!pcm_metrics[metric].of_persistent_memory || pcm->lacks_persistent_memory))
            read_column(&checkpoint, snapshot, metric);
    read_events(&checkpoint, snapshot);
    add_up_sockets(&checkpoint);
    add_to_sums(&checkpoint, &pcm->latest, to_seconds(checkpoint.time_ns - pcm->latest.time_ns));
    pcm->previous.time_ns = pcm->latest.time_ns;
    vector_copy(&pcm->previous.objects, &pcm->latest.objects);

    if (pcm->past.count &&
        pcm->latest.time_ns - pcm->past.items[pcm->past.count - 1].time_ns < MIN_SPACING_NS)
        vector_free(&pcm->latest.objects);
    else
        vector_push(&pcm->past, pcm->latest);
    pcm->latest = checkpoint;
    while (pcm->past.count > 1 &&
           checkpoint.time_ns - pcm->past.items[1].time_ns >= PCM_HISTORY_SECONDS * SECOND)
        forget_oldest(pcm);
}

/* Returns the newest checkpoint that is about `seconds` old or older, or NULL. */
static const struct checkpoint *checkpoint_before(const struct pcm *pcm, int seconds)
{
    for (size_t i = pcm->past.count; i--;)
        if (pcm->latest.time_ns - pcm->past.items[i].time_ns >=
            (seconds - 1) * SECOND + MIN_SPACING_NS)
            return &pcm->past.items[i];
    return NULL;
}

/*
 * Returns the running totals if `before` is NULL. Otherwise returns the rise over `elapsed`
 * seconds, scaled to `wanted` seconds.
 */
static struct pcm_object report_object(const struct object_totals *object,
                                       const struct object_totals *before, double elapsed,
                                       double wanted)
{
    struct pcm_object result = object->now;
    for (int metric = 0; metric < PCM_METRICS; metric++) {
        enum pcm_kind kind = pcm_metrics[metric].kind;
        if (kind == PCM_TICKS || (kind == PCM_AMOUNT && !before)) {
            result.values[metric] = object->sums[metric];
        } else if (before && (kind == PCM_AMOUNT || kind == PCM_SHARE)) {
            double mean = (object->sums[metric] - before->sums[metric]) / elapsed;
            result.values[metric] = kind == PCM_AMOUNT ? mean * wanted : mean;
            if (object->unknown[metric] != before->unknown[metric])
                result.known &= ~BIT(metric);
        }
    }
    return result;
}

bool pcm_report(const struct pcm *pcm, int seconds, struct pcm_report *report)
{
    const struct checkpoint *then = seconds ? checkpoint_before(pcm, seconds) : NULL;
    *report = (struct pcm_report){.interval_ns = seconds ? seconds * SECOND
                                                         : pcm->latest.time_ns - pcm->started_ns};
    if (seconds && !then)
        return false;
    double elapsed = then ? to_seconds(pcm->latest.time_ns - then->time_ns) : 0;
    vector_each(object, &pcm->latest.objects) {
        const struct object_totals *before =
            then ? vector_search(&then->objects, object, compare_objects) : NULL;
        struct pcm_object *result =
            vector_push(&report->objects, report_object(object, before, elapsed, seconds));
        if (then && !before) /* this CPU or socket came online during the period */
            result->known = 0;
        report->sockets += result->scope == PCM_SOCKET;
    }
    return true;
}

void pcm_report_smoothed(const struct pcm *pcm, int64_t age_ns, struct pcm_report *report)
{
    int64_t interval_ns = pcm->latest.time_ns - pcm->previous.time_ns;
    pcm_report(pcm, 0, report);
    if (age_ns >= interval_ns)
        return;
    double share = (double)age_ns / (double)interval_ns;
    vector_each(object, &report->objects) {
        const struct object_totals *before =
            vector_search(&pcm->previous.objects, object, compare_objects);
        for (int metric = 0; metric < PCM_METRICS; metric++) {
            enum pcm_kind kind = pcm_metrics[metric].kind;
            double from = before ? before->sums[metric] : 0, to = object->values[metric];
            /* Rounding must not overshoot, because Prometheus treats any fall as a restart. */
            if (kind == PCM_AMOUNT || kind == PCM_TICKS)
                object->values[metric] = MIN(from + (to - from) * share, to);
        }
    }
}
