/* Starts a trace from any tab, and controls its totals. */
#include "ui/input/handlers.h"
#include "ui/pages/pages.h"

/* `pid` may be 0, and `cgroup` may be NULL. */
static void go_to_trace_tab(struct ui *ui, int pid, const char *cgroup)
{
    struct trace_state *tracing = &ui->tracing;
    if (cgroup)
        drilldown_push(ui, cgroup, false);
    tracing->from_tab = ui->tab;
    tracing->cgroup = drilldown_path(ui) ? hash_string(drilldown_path(ui)) : 0;
    ui_switch_tab(ui, ui_tab_of(ui, &trace_page));
    tracing_follow_process(ui, pid);
    ui_page(ui)->focus = 0;
}

static void start_usual_traces(void *owner, struct menu_item *yes)
{
    struct ui *ui = owner;
    struct key process = ui->dialog.row_key;
    if (process.id && !find_process(ui, process).now) {
        ui_warn(ui, "Process %d was not traced: it has ended", (int)process.id);
        return;
    }
    go_to_trace_tab(ui, (int)process.id, yes->value);
    tracing_restart(ui);
    tracing_start(ui, USUAL_TRACES);
}

void act_trace(struct ui *ui, struct command command)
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
    if (!tracing_is_possible(ui))
        return;
    char label[PAGE_LABEL_SIZE];
    const char *scope = cgroup ? cgroup : drilldown_path(ui);
    confirmation_open(&ui->dialog, "Trace %s?",
                      process.now ? process_label(label, ui, process)
                      : scope     ? "this cgroup"
                                  : "all processes that hwtop shows");
    if (process.now) {
        ui->dialog.row_key = process.now->key;
        confirmation_add_process(ui, process);
    } else if (scope) {
        confirmation_add_fact(&ui->dialog, "cgroup", scope);
    }
    confirmation_add_fact(&ui->dialog, "traces", USUAL_TRACES);
    confirmation_add_answers(&ui->dialog, start_usual_traces)->value =
        cgroup ? xstrdup(cgroup) : NULL;
}

bool can_trace(struct ui *ui)
{
    const struct page_ops *ops = ui_page(ui)->ops;
    return !shows_history(ui) && !ui->setup->why_read_only &&
           (ops == &trace_page || ops == &containers_page || has_process(ui));
}

bool has_totals(struct ui *ui)
{
    return ui_page(ui)->ops == &trace_page && ui->tracing.shown_totals;
}

void act_toggle_totals(struct ui *ui, struct command command)
{
    ui->tracing.by_interval = !ui->tracing.by_interval;
    ui_changed(ui);
}

void act_reset_totals(struct ui *ui, struct command command)
{
    tracing_restart(ui);
}
