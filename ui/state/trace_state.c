#include "ui/state/trace_state.h"

#include "ui/state/ui_state.h"

#define FAST_INTERVAL (300 * MILLISECOND)
#define LONGEST_FAST_SAMPLING (3 * SECOND)

static void drop_latest_totals(struct trace_state *tracing)
{
    accumulator_free(tracing->accumulator);
    snapshot_unref(tracing->totals);
    tracing->accumulator = NULL;
    tracing->totals = NULL;
}

static void drop_totals(struct trace_state *tracing)
{
    drop_latest_totals(tracing);
    snapshot_unref(tracing->shown_totals);
    tracing->shown_totals = NULL;
}

void tracing_free(struct trace_state *tracing)
{
    drop_totals(tracing);
    vector_free(&tracing->traces);
    array_each(view, tracing->flames)
        flame_view_free(view);
}

void tracing_reset(struct ui *ui)
{
    drop_totals(&ui->tracing);
    ui_changed(ui);
}

void tracing_restart(struct ui *ui)
{
    tracing_reset(ui);
    ui->tracing.since_ns = ui_sampler_time_ns(ui);
    array_each(view, ui->tracing.flames)
        flame_view_free(view);
}

static bool has_results(const struct trace_state *tracing)
{
    const struct field *time = schema_field(tracing->totals->schema, "traces", "traced_seconds");
    vector_each(trace, &tracing->traces) {
        struct row_pair status =
            row_pair_find_id(tracing->totals, time->slot, hash_string(trace->name));
        if (field_value(tracing->totals, time, status).number < to_seconds(FAST_INTERVAL) / 3)
            return false;
    }
    return true;
}

void tracing_add_sample(struct ui *ui, const struct snapshot *sample)
{
    struct trace_state *tracing = &ui->tracing;
    bool is_wanted = shows_history(ui) || (sample->time_ns >= tracing->since_ns &&
                                           (tracing->traces.count || tracing_is_from_options(ui)));
    if (!is_wanted || !table_size(snapshot_table(sample, "traces"))) {
        drop_latest_totals(tracing);
        return;
    }
    if (!tracing->accumulator)
        tracing->accumulator = accumulator_new(
            sample->schema, (struct accumulator_config){.slots = interval_slots(sample->schema)});
    accumulator_add(tracing->accumulator, sample);
    snapshot_unref(tracing->totals);
    tracing->totals = accumulator_result(tracing->accumulator, BY_NOTHING);
    if (has_results(tracing))
        tracing->fast_until_ns = 0;
}

void tracing_show(struct ui *ui)
{
    snapshot_unref(ui->tracing.shown_totals);
    ui->tracing.shown_totals = ui->tracing.totals ? snapshot_ref(ui->tracing.totals) : NULL;
}

bool tracing_is_from_options(const struct ui *ui)
{
    return ui->setup->takes_no_requests ||
           (ui->setup->first_table && equals(ui->setup->first_table, "traces"));
}

void tracing_follow_process(struct ui *ui, int pid)
{
    if (!ui->tracing.tab)
        return;
    struct filter *scope = &ui->tracing.tab->scope;
    ui->tracing.pid = pid;
    filter_copy(scope, ui->setup->filter);
    if (pid) {
        scope->pids.count = 0;
        vector_push(&scope->pids, pid);
    }
    ui_changed(ui);
}

void tracing_request(struct ui *ui)
{
    struct trace_state *tracing = &ui->tracing;
    bool has_left = ui->tabs.items[ui->tab] != tracing->tab;
    bool has_moved = tracing->cgroup != ui->request.cgroup;
    if (tracing->pid && (has_left || has_moved))
        tracing_follow_process(ui, 0);
    if (tracing->traces.count && (has_left || has_moved) && !tracing_is_from_options(ui))
        tracing_restart(ui);
    if (has_left)
        tracing->traces.count = 0;
    tracing->cgroup = ui->request.cgroup;

    vector_copy(&ui->request.traces, &tracing->traces);
    ui->request.traced_pid = tracing->pid;
    if (!tracing->traces.count)
        return;
    slots_add_all(&ui->request.slots, traced_slots(ui->schema));
    if (monotonic_ns() < tracing->fast_until_ns)
        ui->request.interval_ns = MIN(ui->request.interval_ns, FAST_INTERVAL);
}

bool tracing_is_possible(struct ui *ui)
{
    if (ui->setup->takes_no_requests)
        ui_warn(ui, "Nothing new can be traced through a pipe; use hwtop --hosts HOST");
    else if (ui->setup->why_read_only)
        ui_warn(ui, "Nothing new can be traced: %s", ui->setup->why_read_only);
    return !ui->setup->takes_no_requests && !ui->setup->why_read_only &&
           require_live(ui, "Nothing new can be traced");
}

bool tracing_start(struct ui *ui, const char *list)
{
    struct trace_state *tracing = &ui->tracing;
    struct buffer problem = {0};
    if (!tracing_is_possible(ui))
        return false;
    bool valid = traces_parse(&tracing->traces, list, &problem);
    if (!valid)
        ui_warn(ui, "%s", problem.bytes);
    buffer_free(&problem);
    tracing->fast_until_ns = monotonic_ns() + LONGEST_FAST_SAMPLING;
    ui_pause(ui, false);
    return valid;
}
