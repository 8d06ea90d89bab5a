#include "ui/state/trace_state.h"

#include "query/accumulate.h"
#include "ui/input/keymap.h"
#include "ui/state/drilldown.h"

#define USUAL_TRACES "syscalls,profile"
#define FAST_INTERVAL (300 * MILLISECOND)
#define LONGEST_FAST_SAMPLING (3 * SECOND)

static void drop_totals(struct trace_state *tracing)
{
    snapshot_unref(tracing->totals);
    snapshot_unref(tracing->shown_totals);
    tracing->totals = tracing->shown_totals = NULL;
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

static void tracing_restart(struct ui *ui)
{
    tracing_reset(ui);
    ui->tracing.since_ns = monotonic_ns();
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
        snapshot_unref(tracing->totals);
        tracing->totals = NULL;
        return;
    }
    tracing->totals = accumulate_sample(tracing->totals, sample);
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
    return ui->setup->first_table && equals(ui->setup->first_table, "traces");
}

static void follow_process(struct ui *ui, int pid)
{
    struct filter *scope = &ui->tabs.items[ui_tab_of(ui, &trace_page)]->scope;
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
    bool has_left = ui->tabs.items[ui->tab]->ops != &trace_page;
    bool has_moved = tracing->cgroup != ui->request.cgroup;
    if (tracing->pid && (has_left || has_moved))
        follow_process(ui, 0);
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

static bool is_possible_now(struct ui *ui)
{
    if (shows_history(ui))
        ui_warn(ui, "Nothing new can be traced %s",
                ui->playback.is_replay ? "in a replay" : "in the past; l goes back to live");
    return !shows_history(ui);
}

bool tracing_start(struct ui *ui, const char *list)
{
    struct trace_state *tracing = &ui->tracing;
    struct buffer problem = {0};
    if (!is_possible_now(ui))
        return false;
    bool valid = traces_parse(&tracing->traces, list, &problem);
    if (!valid)
        ui_warn(ui, "%s", problem.bytes);
    buffer_free(&problem);
    tracing->fast_until_ns = monotonic_ns() + LONGEST_FAST_SAMPLING;
    ui_pause(ui, false);
    return valid;
}

static void stop_trace(struct ui *ui, struct menu_item *item)
{
    trace_vector *traces = &ui->tracing.traces;
    for (size_t i = traces->count; i--;)
        if (!item->value || equals(traces->items[i].name, item->value))
            vector_remove(traces, i);
    tracing_restart(ui);
}

static void start_typed(struct ui *ui, const char *text)
{
    if (text && tracing_start(ui, text))
        show_trace(ui, &ui->tracing.traces.items[ui->tracing.traces.count - 1]);
}

static void start_chosen(struct ui *ui, struct menu_item *item)
{
    static const struct prompt prompt = {"Trace", "as in latency:read or size:write:4K",
                                         .ended = start_typed};
    char text[TRACE_NAME_SIZE];
    if (ends_with(FORMAT(text, "%s", item->value), ":"))
        prompt_open(ui, &prompt, text);
    else if (strchr(text, ','))
        tracing_start(ui, text);
    else
        start_typed(ui, text);
}

void open_trace_menu(struct ui *ui)
{
    const trace_vector *traces = &ui->tracing.traces;
    if (!is_possible_now(ui))
        return;
    dialog_open(ui, DIALOG_MENU, "Up, Down select  Enter choose  Esc cancel", "Trace");
    menu_guard(ui);
    if (!traces->count && !tracing_is_from_options(ui))
        menu_add(ui, USUAL_TRACES, "the usual two", start_chosen)->value = xstrdup(USUAL_TRACES);
    array_each(kind, trace_kinds) {
        char label[TRACE_NAME_SIZE];
        if (!kind->subject && traces_have(traces, (enum trace_kind)(kind - trace_kinds)))
            continue;
        FORMAT(label, "%s%s%s", kind->name, kind->subject ? ":" : "",
               kind->subject ? kind->subject : "");
        menu_add(ui, label, kind->help, start_chosen)->value =
            xformat("%s%s", kind->name, kind->subject ? ":" : "");
    }
    vector_each(trace, traces) {
        char label[2 * TRACE_NAME_SIZE];
        menu_add(ui, FORMAT(label, "stop %s", trace->name), "", stop_trace)->value =
            xstrdup(trace->name);
    }
    if (traces->count > 1)
        menu_add(ui, "stop all", "", stop_trace);
}

/* `pid` may be 0, and `cgroup` may be NULL. */
static void go_to_trace_tab(struct ui *ui, int pid, const char *cgroup)
{
    struct trace_state *tracing = &ui->tracing;
    if (cgroup)
        drilldown_push(ui, cgroup, false);
    tracing->from_tab = ui->tab;
    tracing->cgroup = drilldown_path(ui) ? hash_string(drilldown_path(ui)) : 0;
    ui_switch_tab(ui, ui_tab_of(ui, &trace_page));
    follow_process(ui, pid);
    ui_page(ui)->focus = 0;
}

static void start_usual_traces(struct ui *ui, struct menu_item *yes)
{
    struct key process = ui->dialog.row_key;
    if (process.id && !find_process(ui, process).now) {
        ui_warn(ui, "Process %d was not traced: it has ended", (int)process.id);
        return;
    }
    go_to_trace_tab(ui, (int)process.id, yes->value);
    tracing_restart(ui);
    tracing_start(ui, USUAL_TRACES);
}

void act_trace(struct ui *ui, int key)
{
    if (ui_page(ui)->ops == &trace_page) {
        open_trace_menu(ui);
        return;
    }
    struct row_pair process = selected_process(ui);
    const char *cgroup = ui_page(ui)->ops == &containers_page
                             ? text_or(row_fetch(selected_row(ui, ui_list(ui)), "path").text, NULL)
                             : NULL;
    if (shows_history(ui) || tracing_is_from_options(ui)) {
        go_to_trace_tab(ui, process.now ? (int)process.now->key.id : 0, cgroup);
        return;
    }
    char label[PROCESS_LABEL_SIZE];
    const char *scope = cgroup ? cgroup : drilldown_path(ui);
    confirmation_open(ui, "Trace %s?",
                      process.now ? process_label(label, ui, process)
                      : scope     ? "this cgroup"
                                  : "all processes that hwtop shows");
    if (process.now) {
        ui->dialog.row_key = process.now->key;
        confirmation_add_process(ui, process);
    } else if (scope) {
        confirmation_add_fact(ui, "cgroup", scope);
    }
    confirmation_add_fact(ui, "traces", USUAL_TRACES);
    confirmation_add_answers(ui, start_usual_traces)->value = cgroup ? xstrdup(cgroup) : NULL;
}

bool can_trace(struct ui *ui)
{
    const struct page_ops *ops = ui_page(ui)->ops;
    return !shows_history(ui) && (ops == &trace_page || ops == &containers_page || has_process(ui));
}

bool has_totals(struct ui *ui)
{
    return ui_page(ui)->ops == &trace_page && ui->tracing.shown_totals;
}

void act_totals(struct ui *ui, int key)
{
    if (ui_page(ui)->ops != &trace_page)
        return;
    if (key == 'z')
        tracing_restart(ui);
    else
        ui->tracing.by_interval = !ui->tracing.by_interval;
    ui_changed(ui);
}
