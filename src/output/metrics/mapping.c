#include "output/metrics/mapping.h"

#define PER_SECOND "_per_second"

char *metric_name(const struct table_spec *spec, const char *name)
{
    return xformat("hwtop_%s_%s", spec->metrics.prefix ? spec->metrics.prefix : spec->name, name);
}

static void cut_suffix(char *name, const char *suffix)
{
    if (ends_with(name, suffix))
        name[strlen(name) - strlen(suffix)] = '\0';
}

static bool counts_ticks(const struct field *field)
{
    const struct column *column = field->column, *all = column - field->index;
    return (column->kind == KIND_RATIO ? &all[column->per] : column)->metric.in_ticks;
}

/*
 * as_counter and as_gauge set the metric's source and factor, remove the unit from `stem`, and
 * return the suffix for the metric's name.
 */
static const char *as_counter(struct metric *metric, char *stem,
                              const struct metric_options *options)
{
    const struct column *column = metric->field->column;
    metric->source = FROM_COUNTER;
    metric->factor = column->scale != 0 ? column->scale : 1;
    cut_suffix(stem, PER_SECOND);
    cut_suffix(stem, "_percent");
    if (counts_ticks(metric->field)) {
        metric->factor = options->tick_seconds;
        return "_seconds_total";
    }
    if (column->unit != UNIT_PERCENT)
        return "_total";
    metric->factor /= 100;
    cut_suffix(stem, "_time");
    /* The total of a percentage of time is in seconds. That of a ratio is in its counter's unit. */
    return column->kind == KIND_RATE ? "_seconds_total" : "_total";
}

static const char *as_gauge(struct metric *metric, char *stem)
{
    enum unit unit = metric->field->column->unit;
    metric->factor = unit == UNIT_PERCENT ? 0.01 : unit == UNIT_BITS ? 0.125 : 1;
    if (unit == UNIT_PERCENT) {
        cut_suffix(stem, "_percent");
        return "_ratio";
    }
    if (unit == UNIT_BITS) {
        cut_suffix(stem, "_bits" PER_SECOND);
        return "_bytes" PER_SECOND;
    }
    if (metric->field->column->over_time != TIME_INTEGRATED)
        return "";
    /* As a gauge, this rate would show one interval, and miss all others between two scrapes. */
    metric->source = FROM_RATE_TOTAL;
    cut_suffix(stem, PER_SECOND);
    return "_total";
}

static char *describe(const struct field *field, const char *help)
{
    if (field_is_internal(field))
        return xformat("%s.", help);
    return xformat("%s (%s.%s).", help, field->relation->spec->name, field->column->name);
}

static void add_metric(struct metric_group *group, const struct field *field,
                       const struct metric_options *options)
{
    const struct column *column = field->column;
    struct metric metric = {field, .source = FROM_STATE};
    char stem[96], name[128];
    FORMAT(stem, "%s", column->name);
    const char *ending = "";
    if (column->kind == KIND_RATE || column->kind == KIND_RATIO ||
        column->over_time == TIME_CUMULATIVE) {
        ending = as_counter(&metric, stem, options);
    } else if (column->kind != KIND_TEXT) {
        metric.source = FROM_VALUE;
        ending = as_gauge(&metric, stem);
    }
    FORMAT(name, "%s%s", stem, ending);
    metric.name =
        metric_name(field->relation->spec, column->metric.name ? column->metric.name : name);
    metric.help = describe(field, column->metric.help ? column->metric.help : column->help);
    vector_push(&group->metrics, metric);
}

static void add_label(label_vector *labels, const struct field *field)
{
    const char *name = field->column->metric.name;
    vector_push(labels, (struct label){field, name ? name : field->column->name});
}

static bool identifies(const struct metric_group *group, const struct field *field)
{
    vector_each(label, &group->identity)
        if (label->field == field)
            return true;
    return false;
}

static void add_field(struct metric_group *group, const struct field *field,
                      const struct metric_options *options)
{
    const struct column *column = field->column;
    enum metric_use use = column->metric.use;
    /* KIND_TOTAL and KIND_RATE_OF repeat another column, which is already served as a counter. */
    if (use == METRIC_OMITTED || identifies(group, field) || column->kind == KIND_TOTAL ||
        column->kind == KIND_RATE_OF || (field_is_internal(field) && !column->metric.help) ||
        (use == METRIC_SECRET && !options->commands))
        return;
    if (use == METRIC_GAUGE || use == METRIC_STATE ||
        (column->kind != KIND_TEXT && column->unit != UNIT_ID))
        add_metric(group, field, options);
    else if (!group->merges)
        add_label(&group->info_labels, field);
}

bool metric_group_init(struct metric_group *group, const struct relation *relation,
                       const struct metric_options *options)
{
    const struct table_spec *spec = relation->spec;
    const struct table_metrics *declared = &spec->metrics;
    bool has_labels = declared->labels[0] != NULL, merges = declared->count_name != NULL;
    if (!has_labels && (spec->on_request || spec_is_momentary(spec) ||
                        (!spec->single && relation_find_field(relation, "pid"))))
        return false;

    *group = (struct metric_group){
        relation,
        .count_name = metric_name(spec, merges ? declared->count_name : "info"),
        .count_help = merges ? declared->count_help : spec->help,
        .merges = merges,
    };
    array_each(label, declared->labels)
        if (*label)
            add_label(&group->identity, relation_field(relation, *label));
    vector_each(field, &relation->fields)
        if (!has_labels && !spec->single && field->column->flags & COLUMN_SEARCHED &&
            field->column->metric.use != METRIC_SECRET)
            add_label(&group->identity, field);
    vector_each(field, &relation->fields)
        add_field(group, field, options);
    return true;
}

void metric_group_free(struct metric_group *group)
{
    vector_each(metric, &group->metrics) {
        free(metric->name);
        free(metric->help);
    }
    vector_free(&group->metrics);
    vector_free(&group->identity);
    vector_free(&group->info_labels);
    free(group->count_name);
}
