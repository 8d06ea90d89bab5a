/* The menu that starts and stops traces. */
#include "ui/pages/pages.h"

static void stop_trace(void *owner, struct menu_item *item)
{
    struct ui *ui = owner;
    trace_vector *traces = &ui->tracing.traces;
    for (size_t i = traces->count; i--;)
        if (!item->value || equals(traces->items[i].name, item->value))
            vector_remove(traces, i);
    tracing_restart(ui);
}

static void start_typed(void *owner, const char *text)
{
    struct ui *ui = owner;
    if (text && tracing_start(ui, text))
        show_trace(ui, &ui->tracing.traces.items[ui->tracing.traces.count - 1]);
}

static void start_chosen(void *owner, struct menu_item *item)
{
    struct ui *ui = owner;
    static const struct prompt prompt = {
        .label = "Trace", .example = "as in latency:read or size:write:4K", .ended = start_typed};
    char text[TRACE_NAME_SIZE];
    if (ends_with(FORMAT(text, "%s", item->value), ":"))
        prompt_open(&ui->dialog, &prompt, text);
    else if (strchr(text, ','))
        tracing_start(ui, text);
    else
        start_typed(ui, text);
}

void open_trace_menu(struct ui *ui)
{
    const trace_vector *traces = &ui->tracing.traces;
    if (!tracing_is_possible(ui))
        return;
    dialog_open(&ui->dialog, DIALOG_MENU, "Trace");
    menu_guard(&ui->dialog);
    if (!traces->count && !tracing_is_from_options(ui))
        menu_add(&ui->dialog, USUAL_TRACES, "system calls and a CPU profile", start_chosen)->value =
            xstrdup(USUAL_TRACES);
    array_each(kind, trace_kinds) {
        char label[TRACE_NAME_SIZE];
        if (!kind->subject && traces_have(traces, (enum trace_kind)(kind - trace_kinds)))
            continue;
        FORMAT(label, "%s%s%s", kind->name, kind->subject ? ":" : "",
               kind->subject ? kind->subject : "");
        menu_add(&ui->dialog, label, kind->help, start_chosen)->value =
            xformat("%s%s", kind->name, kind->subject ? ":" : "");
    }
    vector_each(trace, traces) {
        char label[2 * TRACE_NAME_SIZE];
        menu_add(&ui->dialog, FORMAT(label, "stop %s", trace->name), "", stop_trace)->value =
            xstrdup(trace->name);
    }
    if (traces->count > 1)
        menu_add(&ui->dialog, "stop all", "", stop_trace);
}
