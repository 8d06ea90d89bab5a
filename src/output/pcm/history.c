/* pcm-sensor-server's running totals, made from each interval's rates, and their last 30 s. */
#include <strings.h>

#include "model/value.h"
#include "output/pcm/pcm.h"
#include "util/clock.h"

#define SPACING (900 * MILLISECOND) /* between the moments that are kept, at least */

struct place {
    struct pcm_place now;          /* a rate, or what is so at this moment */
    double sums[PCM_FIGURES];      /* those times seconds */
    uint32_t unknown[PCM_FIGURES]; /* intervals that are missing from the sums */
};

struct moment {
    int64_t time_ns;
    VECTOR(struct place) places; /* in the order of a report */
};

struct pcm {
    struct moment latest, previous;
    VECTOR(struct moment) past; /* oldest first */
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
    vector_free(&pcm->past.items->places);
    vector_remove(&pcm->past, 0);
}

void pcm_free(struct pcm *pcm)
{
    if (!pcm)
        return;
    while (pcm->past.count)
        forget_oldest(pcm);
    vector_free(&pcm->past);
    vector_free(&pcm->latest.places);
    vector_free(&pcm->previous.places);
    free(pcm);
}

static int compare_places(const void *left, const void *right)
{
    const struct pcm_place *a = left, *b = right;
    if ((a->scope == PCM_SYSTEM) != (b->scope == PCM_SYSTEM) || a->socket == b->socket) {
        if (a->scope != b->scope)
            return COMPARE(a->scope, b->scope);
        return a->hardware_core != b->hardware_core ? COMPARE(a->hardware_core, b->hardware_core)
                                                    : COMPARE(a->cpu, b->cpu);
    }
    return COMPARE(a->socket, b->socket);
}

static void lay_out(struct moment *moment, const struct snapshot *snapshot)
{
    const struct field *package = schema_field(snapshot->schema, "cpus", "package");
    const struct field *core = relation_field(package->relation, "core");
    const struct table *cpus = snapshot->now[package->slot];
    int_vector sockets = {0};
    for (size_t i = 0; i < table_size(cpus); i++) {
        const struct row *row = cpus->rows.items[i];
        struct pcm_place thread = {PCM_THREAD, (int)MAX(row_number(row, package->index), 0),
                                   .cpu = (int)row->key.id};
        thread.hardware_core =
            row_has(row, core->index) ? (int)row_number(row, core->index) : thread.cpu;
        vector_push(&moment->places, (struct place){thread});
        if (!ints_contain(&sockets, thread.socket))
            vector_push(&sockets, thread.socket);
    }
    vector_each(socket, &sockets)
        vector_push(&moment->places, (struct place){{PCM_SOCKET, *socket}});
    vector_push(&moment->places, (struct place){{PCM_SYSTEM}});
    vector_sort(&moment->places, compare_places);
    vector_free(&sockets);

    for (size_t i = 1; i < moment->places.count; i++) {
        struct pcm_place *place = &moment->places.items[i].now;
        const struct pcm_place *previous = &moment->places.items[i - 1].now;
        if (place->scope != PCM_THREAD || previous->scope != PCM_THREAD)
            continue;
        bool sibling = place->hardware_core == previous->hardware_core;
        place->core = previous->core + !sibling;
        place->thread = sibling ? previous->thread + 1 : 0;
    }
}

static void set(struct pcm_place *place, int figure, double number)
{
    place->values[figure] = number * pcm_figures[figure].factor;
    place->known |= BIT(figure);
}

static void read_column(struct moment *moment, const struct snapshot *snapshot, int figure)
{
    static const char *const tables[] = {
        [PCM_THREAD] = "cpu_counters", [PCM_SOCKET] = "sockets", [PCM_SYSTEM] = "system"};
    const struct field *fields[COUNT_OF(tables)], *less[COUNT_OF(tables)];
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        fields[i] = schema_field(snapshot->schema, tables[i], pcm_figures[figure].column);
        less[i] = schema_field(snapshot->schema, tables[i], pcm_figures[figure].less);
    }
    vector_each(place, &moment->places) {
        struct pcm_place *now = &place->now;
        const struct field *field = fields[now->scope];
        if (!field)
            continue;
        struct row_pair pair =
            row_pair_find_id(snapshot, field->relation->slot,
                             (uint64_t)(now->scope == PCM_THREAD ? now->cpu : now->socket));
        struct value value = field_value(snapshot, field, pair);
        struct value part = field_value(snapshot, less[now->scope], pair);
        if (value.known && (part.known || !less[now->scope]))
            set(now, figure, MAX(value.number - part.number, 0));
    }
}

static struct pcm_place *counted_place(const struct moment *moment, const char *scope, long target)
{
    bool of_cpu = equals(scope, "cpu");
    if (!of_cpu && !equals(scope, "socket"))
        return NULL;
    vector_each(place, &moment->places)
        if (of_cpu ? place->now.scope == PCM_THREAD && place->now.cpu == target
                   : place->now.scope == PCM_SOCKET && place->now.socket == target)
            return &place->now;
    return NULL;
}

static void read_events(struct moment *moment, const struct snapshot *snapshot)
{
    const struct field *rate = schema_field(snapshot->schema, "counters", "count_per_second");
    int scope = relation_field(rate->relation, "scope")->index;
    int target = relation_field(rate->relation, "target")->index;
    int event = relation_field(rate->relation, "event")->index;
    const struct table *table = snapshot->now[rate->slot];
    for (size_t i = 0; i < table_size(table); i++) {
        const struct row *row = table->rows.items[i];
        struct value value = field_value(snapshot, rate, (struct row_pair){row});
        for (int figure = 0; value.known && figure < PCM_FIGURES; figure++) {
            const char *name = pcm_figures[figure].event;
            if (!name || strcasecmp(name, row_string(row, event)) != 0)
                continue;
            struct pcm_place *place = counted_place(moment, row_string(row, scope),
                                                    strtol(row_string(row, target), NULL, 10));
            if (place)
                set(place, figure, value.number);
        }
    }
}

/* Dashboards divide a residency by Invariant_TSC, so it is that share of those ticks. */
static void shares_to_ticks(struct pcm_place *socket)
{
    for (int figure = 0; figure < PCM_FIGURES; figure++) {
        if (pcm_figures[figure].nature != PCM_TICKS || !pcm_figures[figure].column)
            continue;
        socket->values[figure] *= socket->values[PCM_TSC];
        if (!(socket->known & BIT(PCM_TSC)))
            socket->known &= ~BIT(figure);
    }
}

static void add_up_sockets(struct moment *moment)
{
    struct pcm_place sum = {.known = UINT64_MAX};
    struct pcm_place *system = &moment->places.items[moment->places.count - 1].now;
    int sockets = 0;
    vector_each(place, &moment->places) {
        if (place->now.scope != PCM_SOCKET)
            continue;
        shares_to_ticks(&place->now);
        sockets++;
        sum.known &= place->now.known;
        for (int figure = 0; figure < PCM_FIGURES; figure++)
            sum.values[figure] += place->now.values[figure];
    }
    for (int figure = 0; sockets && figure < PCM_FIGURES; figure++) {
        enum pcm_nature nature = pcm_figures[figure].nature;
        if (nature == PCM_FREQUENCY || !(sum.known & BIT(figure)))
            continue;
        system->values[figure] = sum.values[figure] / (nature == PCM_SHARE ? sockets : 1);
        system->known |= BIT(figure);
    }
}

static void carry_on(struct moment *moment, const struct moment *earlier, double seconds)
{
    vector_each(place, &moment->places) {
        const struct place *before = vector_search(&earlier->places, place, compare_places);
        for (int figure = 0; figure < PCM_FIGURES; figure++) {
            bool known = place->now.known & BIT(figure);
            place->sums[figure] = (before ? before->sums[figure] : 0) +
                                  (known ? place->now.values[figure] * seconds : 0);
            place->unknown[figure] = (before ? before->unknown[figure] : 0) + !known;
        }
    }
}

void pcm_add(struct pcm *pcm, const struct snapshot *snapshot)
{
    struct moment moment = {snapshot->time_ns};
    lay_out(&moment, snapshot);
    if (!pcm->latest.places.count) {
        pcm->started_ns = pcm->latest.time_ns = snapshot->time_ns - snapshot->interval_ns;
        vector_copy(&pcm->latest.places, &moment.places);
    }
    for (int figure = 0; figure < PCM_FIGURES; figure++)
        if (pcm_figures[figure].column &&
            (!pcm_figures[figure].of_persistent_memory || pcm->lacks_persistent_memory))
            read_column(&moment, snapshot, figure);
    read_events(&moment, snapshot);
    add_up_sockets(&moment);
    carry_on(&moment, &pcm->latest, to_seconds(moment.time_ns - pcm->latest.time_ns));
    pcm->previous.time_ns = pcm->latest.time_ns;
    vector_copy(&pcm->previous.places, &pcm->latest.places);

    if (pcm->past.count &&
        pcm->latest.time_ns - pcm->past.items[pcm->past.count - 1].time_ns < SPACING)
        vector_free(&pcm->latest.places);
    else
        vector_push(&pcm->past, pcm->latest);
    pcm->latest = moment;
    while (pcm->past.count > 1 &&
           moment.time_ns - pcm->past.items[1].time_ns >= PCM_LONGEST_SECONDS * SECOND)
        forget_oldest(pcm);
}

/* The latest moment that lies about this far back, or further. */
static const struct moment *moment_before(const struct pcm *pcm, int seconds)
{
    for (size_t i = pcm->past.count; i--;)
        if (pcm->latest.time_ns - pcm->past.items[i].time_ns >= (seconds - 1) * SECOND + SPACING)
            return &pcm->past.items[i];
    return NULL;
}

/* `before` is NULL for the running totals. Otherwise the rise in `elapsed` is scaled to `wanted`.
 */
static struct pcm_place report_place(const struct place *place, const struct place *before,
                                     double elapsed, double wanted)
{
    struct pcm_place result = place->now;
    for (int figure = 0; figure < PCM_FIGURES; figure++) {
        enum pcm_nature nature = pcm_figures[figure].nature;
        if (nature == PCM_TICKS || (nature == PCM_AMOUNT && !before)) {
            result.values[figure] = place->sums[figure];
        } else if (before && (nature == PCM_AMOUNT || nature == PCM_SHARE)) {
            double mean = (place->sums[figure] - before->sums[figure]) / elapsed;
            result.values[figure] = nature == PCM_AMOUNT ? mean * wanted : mean;
            if (place->unknown[figure] != before->unknown[figure])
                result.known &= ~BIT(figure);
        }
    }
    return result;
}

bool pcm_report(const struct pcm *pcm, int seconds, struct pcm_report *report)
{
    const struct moment *then = seconds ? moment_before(pcm, seconds) : NULL;
    *report = (struct pcm_report){.interval_ns = seconds ? seconds * SECOND
                                                         : pcm->latest.time_ns - pcm->started_ns};
    if (seconds && !then)
        return false;
    double elapsed = then ? to_seconds(pcm->latest.time_ns - then->time_ns) : 0;
    vector_each(place, &pcm->latest.places) {
        const struct place *before =
            then ? vector_search(&then->places, place, compare_places) : NULL;
        struct pcm_place *result =
            vector_push(&report->places, report_place(place, before, elapsed, seconds));
        if (then && !before) /* it came online meanwhile */
            result->known = 0;
        report->sockets += result->scope == PCM_SOCKET;
    }
    return true;
}

void pcm_report_gradually(const struct pcm *pcm, int64_t age_ns, struct pcm_report *report)
{
    int64_t interval_ns = pcm->latest.time_ns - pcm->previous.time_ns;
    pcm_report(pcm, 0, report);
    if (age_ns >= interval_ns)
        return;
    double share = (double)age_ns / (double)interval_ns;
    vector_each(place, &report->places) {
        const struct place *before = vector_search(&pcm->previous.places, place, compare_places);
        for (int figure = 0; figure < PCM_FIGURES; figure++) {
            enum pcm_nature nature = pcm_figures[figure].nature;
            double from = before ? before->sums[figure] : 0, to = place->values[figure];
            /* Rounding must not overshoot: Prometheus takes any fall for a restart. */
            if (nature == PCM_AMOUNT || nature == PCM_TICKS)
                place->values[figure] = MIN(from + (to - from) * share, to);
        }
    }
}
