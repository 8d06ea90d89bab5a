/* The Events tab: findings and events, the newest first. Opening one goes to its sample. */
#include "findings/findings.h"
#include "ui/pages/finding_links.h"
#include "ui/pages/pages.h"

enum {
    FINDINGS,
    EVENTS
};

static void open_events(struct ui *ui, struct page *page)
{
    struct list *list =
        page_add_list(ui, page, "Findings", "findings", "text,from,until,severity,explained_by,at");
    list->optional = true;
    vector_each(column, &list->columns) /* the whole text, below the lists, has that time too */
        column->is_redundant = equals(column->field->column->name, "at");
    list = page_add_list(ui, page, "Events", "events", "text,when,severity,container,user,kind");
    list->empty = "No event so far";
    page_add_list(ui, page, "Kernel log, since boot", "kernel_log", NULL)->optional = true;
    page_add_list(ui, page, "PCIe errors", "pcie_errors", NULL)->optional = true;
    list = page_add_list(ui, page, "Memory errors", "memory_errors", NULL);
    list->optional = true;
    list->only_with = "has_errors";
    list = page_add_list(ui, page, "CPUs throttled by heat", "cpu_heat", NULL);
    list->optional = true;
    list->only_with = "was_throttled";
}

static void draw_notes(struct ui *ui, struct rect *rect)
{
    const struct field *status = schema_field(ui->schema, "processes", "exit_status");
    const char *reason = ui->shown->interval_ns ? field_missing_sentence(ui->shown, status) : NULL;
    const struct missing_reason *log =
        field_missing_reason(ui->shown, schema_field(ui->schema, "kernel_log", "problem"));
    bool lacks_log = log && log->code != REASON_SYSROOT;
    double unread = ui->playback.timeline->unread;
    struct pen pen = pen_in(
        &ui->canvas, cut_bottom(rect, (reason || lacks_log || unread > 0) && rect->height > 6));
    if (unread > 0)
        pen_format(&pen, STYLE_ACCENT, " Looking for findings: %.0f%% read", 100 - 100 * unread);
    else if (reason)
        pen_format(&pen, STYLE_DIM, " Crashes and kills may be missing: %s", reason);
    else if (lacks_log)
        pen_format(&pen, STYLE_DIM, " The kernel's faults are missing: %s", log->sentence->bytes);
}

/* Draws the whole text of the selected row, or the kernel's line. A list has no room for them. */
static void draw_in_full(struct ui *ui, struct rect *rect)
{
    const int indent = 2;
    struct list *list = ui_list(ui);
    const char *column = relation_find_field(list->relation, "text") ? "text" : "line";
    const struct text *text =
        field_value(list->view.snapshot, relation_find_field(list->relation, column),
                    list_selected_pair(list))
            .text;
    const struct text *time =
        field_value(list->view.snapshot, relation_find_field(list->relation, "at"),
                    list_selected_pair(list))
            .text;
    if (!text || rect->height < 12 ||
        (equals(column, "text") && text_width(&ui->canvas, text->bytes) < rect->width - 60))
        return;
    char *whole = time ? xformat("At %s: %s", time->bytes, text->bytes) : xstrdup(text->bytes);
    int lines = paragraph_lines(&ui->canvas, whole, rect->width - indent, 3);
    struct rect area = cut_bottom(rect, lines);
    draw_paragraph(&ui->canvas, &area, STYLE_TEXT, whole, indent, lines);
    free(whole);
}

static void draw_events(struct ui *ui, struct page *page, struct rect rect)
{
    struct list *findings = page->lists[FINDINGS], *events = page->lists[EVENTS];
    if (page->drawn_in != ui->generation || event_history_has_changed(ui) || !events->source) {
        snapshot_unref(findings->source);
        snapshot_unref(events->source);
        findings->source = snapshot_ref(events->source = event_history_snapshot(ui));
        list_changed(findings);
        list_changed(events);
        page->drawn_in = ui->generation;
    }
    list_refresh(ui, findings);
    if (page->focus > EVENTS) /* only the user goes there */
        page->focus_is_chosen = true;
    else if (!findings->count && !findings->filter.words)
        page->focus = EVENTS;
    else if (!page->focus_is_chosen && !events->pinned && !events->filter.words)
        page->focus = FINDINGS;
    draw_notes(ui, &rect);
    draw_in_full(ui, &rect);
    stack_lists(ui, page, rect);
}

static bool seek_to_position(struct ui *ui, uint64_t position)
{
    if (!require_position(ui, position))
        return false;
    playback_seek(ui, position, BACKWARDS);
    return true;
}

/* For a finding that is not in the sample shown, first go to the sample where it began. */
static void enter_finding(struct ui *ui, const struct list *list)
{
    const struct row *finding = list_selected_pair(list).now;
    if (row_number(finding, FINDING_RANK) >= RANK_OF_CURRENT ||
        seek_to_position(ui, finding_history_position(&ui->event_history.findings, finding->key)))
        open_finding(ui, finding);
}

static struct value event_value(const struct list *list, const char *column)
{
    return field_value(list->view.snapshot, relation_field(list->relation, column),
                       list_selected_pair(list));
}

/* Opens the page of a death, or the event's process, or else its cgroup. */
static void enter_event(struct ui *ui, const struct list *list)
{
    uint64_t position = event_history_position(list->selected_key);
    struct value pid = event_value(list, "pid");
    const struct text *path = event_value(list, "cgroup").text;
    const char *kind = text_or(event_value(list, "kind").text, "");
    if (equals(kind, "oom_kill") || (equals(kind, "exit") && pid.known)) {
        open_death(ui, (struct death_link){position, to_int(pid), text_or(path, ""),
                                           text_or(event_value(list, "text").text, ""),
                                           severity_named(event_value(list, "severity").text)});
        return;
    }
    char *cgroup = xstrdup(text_or(path, "/")); /* a seek may free the event */
    if (seek_to_position(ui, position)) {
        struct row_pair process = row_pair_find_id(ui->shown, schema_slot(ui->schema, "processes"),
                                                   (uint64_t)to_int(pid));
        if (pid.known && process.now && ui->playback.position == position)
            open_process(ui, process);
        else if (!equals(cgroup, "/") && cgroup_at(ui->shown, cgroup).now)
            drilldown_push(ui, cgroup, true);
        else
            ui_switch_tab(ui, 0);
    }
    free(cgroup);
}

static void enter_row(struct ui *ui, struct page *page)
{
    const struct list *list = page->lists[page->focus];
    if (list->count && page->focus <= EVENTS)
        (page->focus == FINDINGS ? enter_finding : enter_event)(ui, list);
}

const struct page_ops events_page = {
    .name = "Events",
    .short_name = "Evts",
    .table = "events",
    .open = open_events,
    .draw = draw_events,
    .enter = enter_row,
};
