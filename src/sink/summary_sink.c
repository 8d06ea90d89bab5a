/* --summary and --compare: prints one answer when the run ends. */
#include "output/summary.h"
#include "query/period/baseline.h"
#include "sink/output_sink.h"
#include "sink/period_sinks.h"
#include "sink/progress.h"

#define SAMPLES_BETWEEN_SIGNAL_CHECKS 256

struct summary_sink {
    struct output_sink output;
    struct printer printer;
    struct period_totals totals, baseline_totals;
    struct baseline baseline;
    struct baseline_join *join; /* NULL without a baseline */
    bool limits_rows;
};

static void add_needs(struct sink *sink, struct request *request)
{
    request_for_period(&((struct summary_sink *)sink)->printer, sink->context->source->schema,
                       request);
}

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    if (snapshot->interval_ns)
        period_totals_add(&((struct summary_sink *)sink)->totals, snapshot);
    return true;
}

static bool cancelled(struct buffer *problem)
{
    buffer_printf(problem, "cancelled; no summary was printed");
    return false;
}

static bool has_signal(const struct sink_context *context)
{
    return poll(&(struct pollfd){context->signal_fd, POLLIN, 0}, 1, 0) > 0;
}

static bool read_baseline(struct summary_sink *summary, enum grouping grouping,
                          struct buffer *problem)
{
    const struct sink_context *context = summary->output.sink.context;
    struct sample_source *source = summary->baseline.source;
    struct period_totals *totals = &summary->baseline_totals;
    double longest = summary->baseline.from_ns
                         ? accumulator_period(summary->totals.accumulator)->clock
                         : INFINITY;
    period_totals_init(totals, source->schema, context->filter,
                       printed_slots(&summary->printer, source->schema), grouping);
    const struct period *period = accumulator_period(totals->accumulator);
    struct progress progress = progress_begin("reading the baseline:", source);
    bool is_cancelled = false, is_long_enough = false;
    for (struct snapshot *sample;
         !is_cancelled && !is_long_enough && (sample = source->ops->take(source));) {
        /* A sample belongs to the period that has its middle. */
        int64_t from_ns = period->samples ? MIN(period->from_ns, summary->baseline.from_ns)
                                          : summary->baseline.from_ns;
        is_long_enough = to_seconds(sample->wall_ns - sample->interval_ns / 2 - from_ns) > longest;
        struct snapshot *given = summary->baseline.redactor
                                     ? redactor_copy(summary->baseline.redactor, sample)
                                     : snapshot_ref(sample);
        if (sample->interval_ns && !is_long_enough)
            period_totals_add(totals, given);
        snapshot_unref(given);
        progress_update(&progress, sample);
        is_cancelled = period->samples % SAMPLES_BETWEEN_SIGNAL_CHECKS == 0 && has_signal(context);
        snapshot_unref(sample);
    }
    progress_erase(&progress);

    string_vector damage = {0};
    source_list_damage(source, &damage);
    vector_each(line, &damage)
        sink_warn(&summary->output.sink, "--compare: %s", *line);
    strings_free(&damage);
    if (is_cancelled)
        return cancelled(problem);
    if (!period->samples)
        buffer_printf(problem, "--compare: there is no sample in the baseline's period");
    return period->samples;
}

static bool write_summary(struct summary_sink *summary, struct buffer *problem)
{
    const struct sink_context *context = summary->output.sink.context;
    struct summary_heading heading = {accumulator_period(summary->totals.accumulator),
                                      .grouping = period_totals_grouping(&summary->totals),
                                      context->recorded_filter.bytes, summary->limits_rows};
    if (context->was_interrupted && context->source->is_finite && !context->source->has_ended)
        return cancelled(problem);
    if (!heading.period->samples) {
        buffer_printf(problem, "--summary: no sample covers any time");
        return false;
    }
    if (summary->join && !read_baseline(summary, heading.grouping, problem))
        return false;

    struct snapshot *result = period_totals_result(&summary->totals, heading.grouping);
    if (summary->join) {
        struct snapshot *current = result;
        struct snapshot *baseline =
            period_totals_result(&summary->baseline_totals, heading.grouping);
        heading.baseline = accumulator_period(summary->baseline_totals.accumulator);
        result = baseline_join(summary->join, current, baseline);
        snapshot_unref(current);
        snapshot_unref(baseline);
    }
    print_summary(&summary->printer, result, &heading, &summary->output.pending);
    snapshot_unref(result);
    return output_flush(&summary->output, problem);
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct summary_sink *summary = (struct summary_sink *)sink;
    bool has_result = outcome == RUN_COMPLETE || (outcome == RUN_FAILED && sink->context->samples);
    bool succeeded = !has_result || sink->ends_run || write_summary(summary, problem);
    succeeded &= output_close(&summary->output, false, problem);
    printer_free(&summary->printer);
    period_totals_free(&summary->totals);
    period_totals_free(&summary->baseline_totals);
    baseline_join_free(summary->join);
    free(summary);
    return succeeded;
}

static const struct sink_ops summary_ops = {
    .add_needs = add_needs,
    .open = output_open,
    .take = take,
    .fill_fds = output_fill_fds,
    .update = output_update,
    .finish = finish,
};

struct sink *summary_sink_new(struct sink_context *context, const struct period_choice *choice,
                              struct baseline baseline, struct buffer *problem)
{
    const struct schema *schema = context->source->schema;
    struct summary_sink *summary = xcalloc(1, sizeof *summary);
    *summary = (struct summary_sink){
        output_sink_for(&summary_ops, context, choice->path), .baseline = baseline,
        baseline.source ? baseline_join_new(schema) : NULL, !choice->print->top};
    summary->output.sink.needs_last_sample = true;
    if (!printer_init(&summary->printer,
                      summary->join ? baseline_join_schema(summary->join) : schema, choice->print,
                      context->filter, problem) ||
        !output_check_path(choice->path, problem)) {
        finish(&summary->output.sink, RUN_EMPTY, problem);
        return NULL;
    }
    period_totals_init(&summary->totals, schema, context->filter,
                       printed_slots(&summary->printer, schema), choice->grouping);
    return &summary->output.sink;
}
