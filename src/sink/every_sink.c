/* --every: prints one sample for each period of a given length. */
#include "sink/output_sink.h"
#include "sink/period_sinks.h"

struct every_sink {
    struct output_sink output;
    struct printer printer;
    struct period_totals totals;
    int64_t length_ns, count;
    /* The time since the first period began, with gaps. It goes on if the wall clock is set. */
    int64_t clock_ns, period_end_ns;
    struct snapshot *latest;
};

static void add_needs(struct sink *sink, struct request *request)
{
    request_for_period(&((struct every_sink *)sink)->printer, sink->context->source->schema,
                       request);
}

static void print_period(struct every_sink *every)
{
    struct period_totals *totals = &every->totals;
    if (!accumulator_period(totals->accumulator)->samples)
        return;
    /* The first period decides, so that all have the same kind of rows. */
    totals->grouping = period_totals_grouping(totals);
    struct snapshot *result = period_totals_result(totals, totals->grouping);
    printer_print(&every->printer, result, &every->output.pending);
    snapshot_unref(result);
    period_totals_restart(totals);
    output_send(&every->output);
    every->output.sink.ends_run |= every->printer.printed == (uint64_t)every->count && every->count;
}

/* A sample belongs to the period that has its middle. */
static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    struct every_sink *every = (struct every_sink *)sink;
    int64_t interval_ns = snapshot->interval_ns, step_ns = interval_ns;
    if (!interval_ns)
        return true;
    if (every->latest && !snapshot_follows(every->latest, snapshot))
        step_ns = CLAMP(snapshot->wall_ns - every->latest->wall_ns, interval_ns, TIME_LIMIT);
    snapshot_unref(every->latest);
    every->latest = snapshot_ref(snapshot);
    every->clock_ns = MIN(every->clock_ns + step_ns, TIME_LIMIT);

    int64_t middle_ns = every->clock_ns - interval_ns / 2;
    if (middle_ns >= every->period_end_ns) {
        print_period(every);
        every->period_end_ns = middle_ns - middle_ns % every->length_ns + every->length_ns;
    }
    if (sink->ends_run)
        return true;
    period_totals_add(&every->totals, snapshot);
    if (every->clock_ns + interval_ns / 2 >= every->period_end_ns) {
        print_period(every);
        every->period_end_ns = MIN(every->period_end_ns, TIME_LIMIT) + every->length_ns;
    }
    return true;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct every_sink *every = (struct every_sink *)sink;
    bool succeeded = true;
    if (outcome == RUN_COMPLETE && !sink->ends_run && !sink->is_busy) {
        print_period(every);
        succeeded = output_flush(&every->output, problem);
    }
    succeeded &= output_close(&every->output, outcome == RUN_COMPLETE && succeeded, problem);
    snapshot_unref(every->latest);
    period_totals_free(&every->totals);
    printer_free(&every->printer);
    free(every);
    return succeeded;
}

static const struct sink_ops every_ops = {
    .add_needs = add_needs,
    .open = output_open,
    .take = take,
    .fill_fds = output_fill_fds,
    .update = output_update,
    .finish = finish,
};

struct sink *every_sink_new(struct sink_context *context, const struct period_choice *choice,
                            int64_t length_ns, int64_t count, struct buffer *problem)
{
    const struct schema *schema = context->source->schema;
    struct every_sink *every = xcalloc(1, sizeof *every);
    *every = (struct every_sink){output_sink_for(&every_ops, context, choice->path),
                                 .length_ns = MIN(length_ns, TIME_LIMIT / 2), count};
    if (!printer_init(&every->printer, schema, choice->print, context->filter, problem) ||
        !output_check_path(choice->path, problem)) {
        finish(&every->output.sink, RUN_EMPTY, problem);
        return NULL;
    }
    period_totals_init(&every->totals, schema, context->filter,
                       printed_slots(&every->printer, schema), choice->grouping);
    return &every->output.sink;
}
