/* The Trace tab: one panel for each kind of result. It shows as many panels as fit. */
#include "ui/pages/pages.h"

#define LOWEST_PANEL 9

enum {
    CALLS,
    FLAME,
    HISTOGRAMS,
    FUNCTIONS,
    BLOCKED,
    OPENS,
    EXECS,
    PTHREAD,
    KERNEL_CALLS,
    PANELS
};

static const struct panel_choice {
    const char *title, *brief, *table, *empty;
} panels[PANELS] = {
    [CALLS] = {"System calls", "calls", "syscalls", "No call has returned"},
    [FLAME] = {"On a CPU", "flame", "profile", "No traced thread has been seen on a CPU"},
    [HISTOGRAMS] = {"Histograms", "histograms", "histograms", "Nothing has been measured"},
    [FUNCTIONS] = {"Top functions", "functions", "profile_functions", "No sample has been taken"},
    [BLOCKED] = {"Blocked", "blocked", "offcpu", "No complete wait has been seen"},
    [OPENS] = {"Files opened", "opens", "opens", "No file has been opened"},
    [EXECS] = {"Programs started", "execs", "execs", "No program has been started"},
    [PTHREAD] = {"pthread calls", "pthread", "pthread", "No call has returned"},
    [KERNEL_CALLS] = {"Kernel functions", "kernel", "kernel_functions", "No call has returned"},
};

static void open_trace(struct ui *ui, struct page *page)
{
    ui->tracing.tab = page;
    array_each(panel, panels)
        page_add_list(ui, page, panel->title, panel->table, NULL)->empty = panel->empty;
    page->lists[HISTOGRAMS]->meter = page->lists[HISTOGRAMS]->relation->spec->bar;
    page->lists[OPENS]->order.reversed = page->lists[EXECS]->order.reversed = true;
}

static void next_grouping(struct ui *ui, struct list *list)
{
    static const char *const groupings[][2] = {{"syscalls", "System calls"},
                                               {"syscalls_by_call", "System calls, by call"},
                                               {"syscalls_by_name", "System calls, by program"},
                                               {"thread_syscalls", "System calls, by thread"}};
    size_t next = 0;
    for (size_t i = 0; i < COUNT_OF(groupings); i++)
        if (equals(groupings[i][0], list->relation->spec->name))
            next = (i + 1) % COUNT_OF(groupings);
    list_free(list);
    list_init(list, ui->schema, groupings[next][1], groupings[next][0], NULL);
    list->empty = panels[CALLS].empty;
}

static bool shows(int panel, enum trace_kind kind)
{
    array_each(table, trace_kinds[kind].tables)
        if (*table && equals(*table, panels[panel].table))
            return true;
    return false;
}

void show_trace(struct ui *ui, const struct trace *trace)
{
    struct page *page = ui->tracing.tab;
    for (int panel = 0; panel < PANELS; panel++)
        if (equals(panels[panel].table, trace_kinds[trace->kind].tables[0]))
            page->focus = panel;
}

/*
 * The `traces` table of the sample shown. It is ignored when no trace should be running, because
 * the sample may still list traces that were just stopped.
 */
static const struct table *statuses(const struct ui *ui)
{
    static const struct table none;
    bool holds = ui->playback.in_history || ui->tracing.traces.count || tracing_is_from_options(ui);
    const struct table *table = holds ? snapshot_table(ui->shown, "traces") : NULL;
    return table ? table : &none;
}

static struct shown_row status_at(struct ui *ui, const struct table *table, size_t index)
{
    return find_row(ui, "traces", table->rows.items[index]->key);
}

static bool has_failed(struct ui *ui, const struct trace *trace)
{
    struct shown_row status = find_row(ui, "traces", (struct key){hash_string(trace->name)});
    return value_or(row_fetch(status, "running"), true) == 0;
}

/* Lists the panels that belong to the current traces, and returns their number. */
static int active_panels(struct ui *ui, int active[PANELS])
{
    const struct table *table = statuses(ui);
    trace_vector traces = {0};
    struct buffer problem = {0};
    int count = 0;
    if (!ui->playback.in_history)
        vector_copy(&traces, &ui->tracing.traces);
    for (size_t i = 0;
         (ui->playback.in_history || tracing_is_from_options(ui)) && i < table->rows.count; i++)
        traces_parse(&traces, text_or(row_fetch(status_at(ui, table, i), "trace").text, ""),
                     &problem);
    bool any_runs = false; /* if any trace runs, the failed ones get no panel */
    vector_each(trace, &traces)
        any_runs |= !has_failed(ui, trace);
    for (int panel = 0; panel < PANELS; panel++) {
        bool is_active = false;
        vector_each(trace, &traces)
            is_active |= shows(panel, trace->kind) && !(any_runs && has_failed(ui, trace));
        if (is_active)
            active[count++] = panel;
    }
    vector_free(&traces);
    buffer_free(&problem);
    return count;
}

static bool is_flame(int panel)
{
    return panel == FLAME || panel == BLOCKED;
}

static struct flame_view *flame_of(struct ui *ui, int panel)
{
    return &ui->tracing.flames[panel == BLOCKED];
}

static void draw_introduction(struct ui *ui, struct rect rect)
{
    struct panel panel = draw_panel(&ui->canvas, rect, "Trace", false);
    char advice[256];
    const char *text =
        ui->playback.in_history ? "Nothing was being traced at this time."
        : tracing_is_from_options(ui)
            ? "Attaching..."
            : FORMAT(advice,
                     "Nothing is attached. Press %s here to choose what to trace, or on a process "
                     "or container in another tab. Leaving this tab detaches everything.",
                     ui_key_name(ui, ACTION_TRACE).text);
    draw_paragraph(&ui->canvas, &panel.inside, STYLE_TEXT, text, 0, 3);
    cut_top(&panel.inside, 1);
    array_each(kind, trace_kinds) {
        struct pen pen = pen_in(&ui->canvas, cut_top(&panel.inside, !ui->playback.in_history));
        pen_format(&pen, STYLE_ACCENT, "%-10s", kind->name);
        pen_text(&pen, STYLE_DIM, kind->help);
    }
}

static struct value total_of(const struct snapshot *source, struct shown_row status,
                             const char *name)
{
    return field_value(source, relation_field(status.relation, name),
                       row_pair_find(source, status.relation->slot, status.key));
}

static void draw_python_share(struct pen *pen, const char *label, double part, double whole)
{
    char number[NUMBER_SIZE], text[2 * NUMBER_SIZE];
    if (part > 0)
        pen_labeled(pen, label, part > whole / 10 ? STYLE_WARNING : STYLE_TEXT,
                    FORMAT(text, "%s%%", format_fixed(number, 100 * part / whole, 1)));
}

static void draw_status(struct ui *ui, struct page *page, const struct snapshot *source,
                        const int *active, int count, struct rect line)
{
    const struct table *table = statuses(ui);
    const char *scope = "attaching...";
    double seconds = 0, lost = 0, python = 0, dropped = 0, partial = 0;
    char number[NUMBER_SIZE], text[2 * NUMBER_SIZE];
    for (size_t i = 0; i < table->rows.count; i++) {
        struct shown_row status = status_at(ui, table, i);
        if (i == 0 || !equals(text_or(row_fetch(status, "trace").text, ""), "disk"))
            scope = text_or(row_fetch(status, "scope").text, "-");
        seconds = MAX(seconds, total_of(source, status, "traced_seconds").number);
        lost += total_of(source, status, "lost").number;
        python += total_of(source, status, "python_events").number;
        dropped += total_of(source, status, "python_dropped").number;
        partial += total_of(source, status, "python_partial").number;
    }
    struct pen pen = pen_in(&ui->canvas, line);
    pen.x++;
    pen_format(&pen, STYLE_TITLE, "%.28s  ", scope);
    pen_labeled(&pen, ui->tracing.by_interval ? "last" : "total of", STYLE_TEXT,
                format_duration(number, seconds));
    if (lost > 0)
        pen_labeled(&pen, "", STYLE_CRITICAL, FORMAT(text, "%s lost", format_count(number, lost)));
    draw_python_share(&pen, "Python frames dropped", dropped, python);
    draw_python_share(&pen, "partial Python stacks", partial, python);
    if (ui->tracing.pid && (ui->playback.in_history || tracing_is_from_options(ui)))
        pen_labeled(&pen, "rows of", STYLE_WARNING, FORMAT(text, "%d", ui->tracing.pid));
    for (int i = 0; count > 1 && i < count; i++) {
        int start = pen.x;
        pen_format(&pen, active[i] == page->focus ? STYLE_SELECTED : STYLE_DIM, " %s ",
                   panels[active[i]].brief);
        ui_hotspot(ui, (struct hotspot){{start, line.y, pen.x - start, line.height},
                                        HOT_LIST,
                                        page->lists[active[i]]});
    }
}

static void draw_notes(struct ui *ui, struct rect *rect)
{
    const struct table *table = statuses(ui);
    const struct text *last = NULL;
    for (size_t i = 0; i < table->rows.count; i++) {
        struct shown_row status = status_at(ui, table, i);
        const struct text *note = row_fetch(status, "note").text;
        if (!note || text_equal(note, last))
            continue;
        char *text = xformat("%s: %s", text_or(row_fetch(status, "trace").text, "-"), note->bytes);
        draw_paragraph(&ui->canvas, rect,
                       row_fetch(status, "running").number != 0 ? STYLE_WARNING : STYLE_CRITICAL,
                       text, 1, MIN(3, rect->height / 4));
        free(text);
        last = note;
    }
}

static void draw_one(struct ui *ui, struct page *page, int panel, struct rect rect)
{
    struct surface surface = ui_surface(ui);
    struct list *list = page->lists[panel];
    list_refresh(ui, list);
    /* A flame graph with no stacks is drawn as its list, which says why it is empty. */
    if (is_flame(panel) && flame_view_update(flame_of(ui, panel), list))
        flame_view_draw(&surface, flame_of(ui, panel), list, rect, panel == page->focus);
    else
        draw_list(ui, list, rect, panel == page->focus);
}

/* Draws the group of panels that has the focus. On a tall screen, a flame graph gets more lines. */
static void draw_panels(struct ui *ui, struct page *page, const int *active, int count,
                        struct rect rect)
{
    int rows = CLAMP(rect.height / LOWEST_PANEL, 1, 3), at = 0;
    while (active[at] != page->focus)
        at++;
    int first = MIN(at / rows * rows, MAX(count - rows, 0)), end = MIN(first + rows, count);
    int shares = 0;
    for (int i = first; i < end; i++)
        shares += is_flame(active[i]) && rect.height > 30 ? 3 : 2;
    for (int i = first, whole = rect.height; i < end; i++) {
        int share = is_flame(active[i]) && whole > 30 ? 3 : 2;
        draw_one(ui, page, active[i], cut_top(&rect, rect.height * share / MAX(shares, 1)));
        shares -= share;
    }
}

static void draw_trace(struct ui *ui, struct page *page, struct rect rect)
{
    int active[PANELS] = {0}, count = active_panels(ui, active);
    struct snapshot *source = ui->tracing.shown_totals;
    if (ui->tracing.by_interval && source)
        source = ui->shown;
    bool has_focus = false;
    for (int i = 0; i < count; i++)
        has_focus |= active[i] == page->focus;
    page->focus = has_focus ? page->focus : active[0];
    /*
     * The lists stay empty until there are totals, because the sample may be from earlier traces.
     */
    struct snapshot *shown = source ? snapshot_ref(source) : snapshot_new(ui->schema);
    for (int panel = 0; panel < PANELS; panel++) {
        struct list *list = page->lists[panel];
        if (list->source != shown)
            list_changed(list);
        snapshot_unref(list->source);
        list->source = snapshot_ref(shown);
        list->rows_shown = 0;
    }
    if (count) {
        draw_status(ui, page, shown, active, count, cut_top(&rect, rect.height >= 6));
        draw_notes(ui, &rect);
        draw_still_blocked(ui, &page->scope, &rect);
        draw_panels(ui, page, active, count, rect);
    } else {
        draw_introduction(ui, rect);
    }
    snapshot_unref(shown);
}

static void time_call(void *owner, struct menu_item *yes)
{
    struct ui *ui = owner;
    if (tracing_start(ui, yes->value))
        ui_page(ui)->focus = HISTOGRAMS;
}

static void enter_trace(struct ui *ui, struct page *page)
{
    int active[PANELS];
    struct shown_row row = selected_row(ui, ui_list(ui));
    const struct text *call =
        row_has_column(row, "syscall") ? row_fetch(row, "syscall").text : NULL;
    if (!active_panels(ui, active)) {
        open_trace_menu(ui);
    } else if (call && !shows_history(ui)) {
        confirmation_open(&ui->dialog, "Trace the latency of %s?", call->bytes);
        confirmation_add_answers(&ui->dialog, time_call)->value =
            xformat("latency:%s", call->bytes);
    } else if (has_process(ui)) {
        open_process(ui, selected_process(ui));
    }
}

static void search_flame(void *owner, const char *text)
{
    struct ui *ui = owner;
    struct flame_view *view = flame_of(ui, ui_page(ui)->focus);
    ui->dialog.has_no_match = !flame_view_search(view, text ? text : "");
}

static void end_search(void *owner, const char *text)
{
    struct ui *ui = owner;
    if (!text)
        search_flame(ui, "");
}

static void search_again(void *owner, const char *text)
{
    struct ui *ui = owner;
    flame_view_handle(flame_of(ui, ui_page(ui)->focus), ACTION_SEARCH_NEXT);
}

static void focus_next(struct ui *ui, struct page *page)
{
    int active[PANELS], count = active_panels(ui, active), at = 0;
    while (at < count && active[at] <= page->focus)
        at++;
    page->focus = count ? active[at % count] : 0;
}

static bool handle_action(struct ui *ui, struct page *page, enum action action)
{
    static const struct prompt prompt = {
        .label = "Search",
        .accept_hint = "done",
        .cancel_hint = "cancel",
        .edited = search_flame,
        .ended = end_search,
        .search_next = search_again,
    };
    const struct list *list = page->lists[page->focus];
    if (is_flame(page->focus) && flame_view_handle(flame_of(ui, page->focus), action))
        return true;
    if (is_flame(page->focus) && action == ACTION_SEARCH)
        prompt_open(&ui->dialog, &prompt, "");
    else if (is_flame(page->focus) && action >= ACTION_SORT_PREVIOUS &&
             action <= ACTION_SORT_REVERSE)
        ui_say(ui, "A flame graph cannot be sorted");
    else if (action == ACTION_NEXT_PANEL)
        focus_next(ui, page);
    else if (action == ACTION_VIEW_NEXT && page->focus == CALLS)
        next_grouping(ui, page->lists[CALLS]);
    else if (action == ACTION_BACK && ui->tracing.pid && !list->filter.words &&
             !list->filter.by_user)
        ui_switch_tab(ui, ui->tracing.from_tab);
    else
        return false;
    return true;
}

/* Selects a frame of the focused flame graph, or zooms in if the frame is already selected. */
static void click_frame(struct ui *ui, struct page *page, size_t frame)
{
    struct flame_view *view = flame_of(ui, page->focus);
    uint64_t before = view->has_selection ? view->selected : UINT64_MAX;
    flame_view_select(view, frame);
    if (view->selected == before)
        flame_view_handle(view, ACTION_OPEN);
}

const struct page_ops trace_page = {
    .name = "Trace",
    .table = "traces",
    .open = open_trace,
    .draw = draw_trace,
    .enter = enter_trace,
    .handle = handle_action,
    .click = click_frame,
    .key_context = CONTEXT_TRACE,
};
