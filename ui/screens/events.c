/* The Events tab: what has happened, the newest first. Enter goes back to see it. */
#include "ui/screens/screens.h"

static void open_events(struct ui *ui, struct page *page)
{
    struct list *list =
        page_add_list(ui, page, "Events", "events", "text,when,severity,container,user,kind");
    list->empty = "No event so far";
}

static void draw_events(struct ui *ui, struct page *page, struct rect rect)
{
    struct list *list = page->lists[0];
    if (list->built_in != ui->generation || ui->journal.changed || !list->source) {
        snapshot_unref(list->source);
        list->source = journal_snapshot(ui);
        list_changed(list);
    }
    const struct field *status = schema_field(ui->schema, "processes", "exit_status");
    const char *reason = ui->shown->interval_ns ? field_excuse(ui->shown, status) : NULL;
    struct pen pen = pen_in(&ui->canvas, cut_bottom(&rect, reason && rect.height > 6));
    if (reason)
        pen_format(&pen, STYLE_DIM, " Crashes and kills may be missing: %s", reason);
    stack_lists(ui, page, rect);
}

static void enter_event(struct ui *ui, struct page *page)
{
    const struct list *list = page->lists[0];
    struct timeline *timeline = ui->travel.timeline;
    struct extent extent = timeline->extent(timeline);
    uint64_t position = journal_position(list->selected_key);
    if (!list->count)
        return;
    if (extent.empty || position < extent.first) {
        ui_say(ui, "The rewind buffer does not go back that far");
        return;
    }
    struct value pid =
        field_value(list->view.snapshot, relation_field(list->relation, "pid"), list_record(list));
    travel_to(ui, position, BACKWARDS);
    struct record process =
        record_find_id(ui->shown, schema_slot(ui->schema, "processes"), (uint64_t)to_int(pid));
    if (pid.known && process.now && ui->travel.position == position)
        open_process(ui, process);
    else
        ui_switch_tab(ui, 0);
}

const struct screen events_screen = {"Events", "events", open_events, draw_events, enter_event};
