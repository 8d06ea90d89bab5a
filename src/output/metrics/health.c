#include "output/metrics/health.h"

#include "util/clock.h"
#include "util/json_writer.h"

/* A table with both rows and a reason is up: the reason only says that some rows are missing. */
static double is_up(const struct table *table)
{
    return table && (table->rows.count || !table_reason_sentence(table, WHOLE_TABLE));
}

/*
 * Returns the tables to report on. Tracing collects all of its tables together, so those that no
 * trace uses are left out.
 */
static struct slot_set sources_of(const struct snapshot *snapshot)
{
    struct slot_set sources = {0};
    slots_each(slot, &snapshot->asked) {
        const struct table *table = snapshot->now[slot];
        const struct missing_reason *reason = table ? table_reason(table, WHOLE_TABLE) : NULL;
        if (!reason || reason->code != REASON_NOT_REQUESTED || table->spec->kind != TABLE_INTERVAL)
            slots_add(&sources, slot);
    }
    return sources;
}

static double is_complete(const struct table *table)
{
    return table && !table_reason_sentence(table, WHOLE_TABLE);
}

static double missing_columns(const struct table *table)
{
    size_t count = 0;
    for (size_t i = 0; table && i < table->missing_reasons.count; i++)
        count += table->missing_reasons.items[i].column != WHOLE_TABLE;
    return (double)count;
}

static const struct {
    const char *name, *help;
    double (*measure)(const struct table *table);
} health_metrics[] = {
    {"hwtop_source_up", "1 if this table could be read. If it is 0, /health gives the reason.",
     is_up},
    {"hwtop_source_complete", "1 if no row of this table is known to be missing.", is_complete},
    {"hwtop_source_missing_columns",
     "The number of this table's columns that are unknown in some rows.", missing_columns},
};

static void expose_one(struct exposition *exposition, const char *name, const char *type,
                       const char *help, double value)
{
    expose_family(exposition, name, type, help);
    expose_sample(exposition, NULL, value);
}

void expose_health(struct exposition *exposition, const struct snapshot *snapshot)
{
    struct buffer labels = {0};
    label_add(&labels, "version", HWTOP_VERSION);
    expose_family(exposition, "hwtop_build_info", "gauge", "The version of hwtop, as a label.");
    expose_sample(exposition, labels.bytes, 1);
    expose_one(exposition, "hwtop_samples_total", "counter", "Samples taken since hwtop started.",
               (double)snapshot->sequence);
    expose_one(exposition, "hwtop_sample_timestamp_seconds", "gauge",
               "When the latest sample was taken.", to_seconds(snapshot->wall_ns));
    expose_one(exposition, "hwtop_sample_interval_seconds", "gauge",
               "The time between the latest two samples.", to_seconds(snapshot->interval_ns));
    struct slot_set sources = sources_of(snapshot);
    array_each(metric, health_metrics) {
        expose_family(exposition, metric->name, "gauge", metric->help);
        slots_each(slot, &sources) {
            buffer_clear(&labels);
            label_add(&labels, "source", snapshot->schema->specs.items[slot]->name);
            expose_sample(exposition, labels.bytes, metric->measure(snapshot->now[slot]));
        }
    }
    buffer_free(&labels);
}

static void print_source(struct json_writer *json, const char *name, const struct table *table)
{
    json_begin_object(json, name);
    json_boolean(json, "up", is_up(table) != 0);
    json_begin_object(json, "missing");
    for (size_t i = 0; table && i < table->missing_reasons.count; i++) {
        const struct missing_reason *reason = &table->missing_reasons.items[i];
        const char *key =
            reason->column == WHOLE_TABLE ? "rows" : table->spec->columns[reason->column].name;
        json_string(json, key, reason->sentence->bytes);
    }
    json_end_object(json);
    json_end_object(json);
}

void print_health(struct buffer *out, const char *status, const struct snapshot *snapshot)
{
    char time[TIME_TEXT_SIZE];
    struct json_writer json = {out};
    json_begin_object(&json, NULL);
    json_string(&json, "status", status);
    if (snapshot) {
        json_string(&json, "time", format_utc(time, snapshot->wall_ns));
        json_begin_object(&json, "sources");
        struct slot_set sources = sources_of(snapshot);
        slots_each(slot, &sources)
            print_source(&json, snapshot->schema->specs.items[slot]->name, snapshot->now[slot]);
        json_end_object(&json);
    }
    json_end_object(&json);
    json_end_line(&json);
}
