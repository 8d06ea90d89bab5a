/* The Summary tab: the load, the incidents and the usage of a recording or the rewind buffer. */
#include "ui/pages/summary.h"

enum {
    INCIDENTS,
    USAGE
};

struct summary_state {
    enum grouping grouping;
    bool grouping_is_chosen;
    uint64_t revision; /* of the scan that the lists show */
    char title[48];
};

static void open_summary(struct ui *ui, struct page *page)
{
    struct summary_state *state = page->state = xcalloc(1, sizeof *state);
    filter_free(&page->scope); /* the summary is made of the filtered rows */
    page_add_list(ui, page, "What happened", incident_spec.name, "text");
    page_add_list(ui, page, state->title, usage_spec.name, NULL)->empty = "Nothing was running";
}

static void close_summary(struct page *page)
{
    free(page->state);
}

static void select_incident(struct list *list, const struct row *incident)
{
    list->selected_key = incident->key;
    list->pinned = true;
    list_changed(list);
}

/* Until the user moves, the first of the most serious incidents is selected. */
static void select_most_serious(struct list *list)
{
    enum severity worst = SEVERITY_NONE;
    for (size_t line = 0; !list->pinned && line < list->count; line++) {
        enum severity severity = incident_severity(view_row_pair(&list->view, line).now);
        list->selected = severity > worst ? line : list->selected;
        worst = MAX(worst, severity);
    }
}

static bool has_containers(const struct snapshot *summary)
{
    const struct table *usage = snapshot_table(summary, usage_spec.name);
    for (size_t i = 0; i < table_size(usage); i++)
        if (!equals(row_string(usage->rows.items[i], USAGE_NAME), NO_CONTAINER_NAME))
            return true;
    return false;
}

/* Until the user chooses, usage is by container if there is any, and otherwise by program. */
static struct snapshot *summary_of(struct period_scan *scan, struct summary_state *state)
{
    if (state->grouping_is_chosen)
        return period_scan_summary(scan, state->grouping);
    struct snapshot *summary = period_scan_summary(scan, state->grouping = BY_CONTAINERS);
    if (!summary || (has_containers(summary) && !scan->filter.within))
        return summary;
    snapshot_unref(summary);
    return period_scan_summary(scan, state->grouping = BY_PROGRAMS);
}

static void refresh(struct ui *ui, struct page *page, struct period_scan *scan)
{
    struct summary_state *state = page->state;
    if (state->revision != scan->revision) {
        struct snapshot *summary = summary_of(scan, state);
        for (int i = 0; i < page->list_count; i++) {
            snapshot_unref(page->lists[i]->source);
            page->lists[i]->source = summary ? snapshot_ref(summary) : NULL;
            list_changed(page->lists[i]);
        }
        snapshot_unref(summary);
        state->revision = scan->revision;
        FORMAT(state->title, "Who used it, by %s", grouping_names[state->grouping]);
    }
    if (ui->periods.visited)
        select_incident(page->lists[INCIDENTS], ui->periods.visited);
    list_refresh(ui, page->lists[INCIDENTS]);
    list_refresh(ui, page->lists[USAGE]);
    select_most_serious(page->lists[INCIDENTS]);
    if (!page->focus_is_chosen)
        page->focus = page->lists[INCIDENTS]->count || page->lists[INCIDENTS]->filter.words ||
                              period_scan_unread(scan) > 0
                          ? INCIDENTS
                          : USAGE;
}

static void draw_progress(struct pen *border, double unread)
{
    const int width = 12;
    char note[32];
    if (!panel_note(border, STYLE_ACCENT, FORMAT(note, "%2.0f%% read", 99 - 99 * unread)) ||
        pen_room(border) <= width)
        return;
    struct rect bar = {border->end - width, border->y, width, 1};
    canvas_put(border->canvas, bar.x - 1, bar.y, BLANK, STYLE_TEXT);
    draw_meter(border->canvas, bar, &(struct segment){1 - unread, STYLE_ACCENT}, 1);
}

/* Without exit records, an empty list does not mean that no process died. */
static void draw_incident_notes(struct ui *ui, const struct list *list, struct period_scan *scan,
                                struct panel panel)
{
    const struct field *status = schema_field(ui->schema, "processes", "exit_status");
    const char *limit = table_reason_sentence(period_scan_incidents(scan), WHOLE_TABLE);
    const char *reason = list->source && list->source->now[status->slot]
                             ? field_missing_sentence(list->source, status)
                             : NULL;
    double unread = period_scan_unread(scan);
    /* A timeline that is growing is always a sample ahead. */
    bool is_reading = unread > 0.01 || !scan->read_ns;
    struct pen pen = pen_in(&ui->canvas, panel.inside);
    if (is_reading)
        draw_progress(&panel.top, unread);
    if (limit)
        pen_format(&panel.bottom, STYLE_DIM, " %s ", limit);
    else if (reason)
        pen_format(&panel.bottom, STYLE_DIM, " Crashes and kills may be missing: %s ", reason);
    if (list->count)
        return;
    if (list->filter.words || is_reading)
        pen_text(&pen, STYLE_DIM, is_reading ? "Reading..." : "Nothing matches");
    else
        pen_text(&pen, STYLE_GOOD, "No incident was seen in this time");
}

static void draw_usage(struct ui *ui, struct page *page, struct rect rect)
{
    const struct summary_state *state = page->state;
    struct rect corner = {rect.x + rect.width / 2, rect.y, rect.width / 2 - 1, rect.height >= 4};
    struct pen top = pen_in(&ui->canvas, corner);
    char note[64];
    draw_list(ui, page->lists[USAGE], rect, page->focus == USAGE);
    FORMAT(note, "%s: by %s", ui_key_name(ui, ACTION_VIEW_NEXT).text,
           grouping_names[(state->grouping + 1) % (BY_PROCESSES + 1)]);
    if (!page->lists[USAGE]->filter.words && panel_note(&top, STYLE_ACCENT, note))
        ui_action_hotspot(ui, corner, ACTION_VIEW_NEXT);
}

static void draw_summary(struct ui *ui, struct page *page, struct rect rect)
{
    struct list *incidents = page->lists[INCIDENTS], *usage = page->lists[USAGE];
    struct period_scan *scan = chosen_period(ui);
    slots_add_all(&ui->request.slots, recorded_slots(ui->schema));
    if (!scan) {
        struct panel panel = draw_panel(&ui->canvas, rect, "Summary", false);
        draw_paragraph(&ui->canvas, &panel.inside, STYLE_DIM, why_no_history(ui), 0, 3);
        return;
    }
    refresh(ui, page, scan);
    draw_summary_loads(ui, scan, list_selected_pair(incidents).now, &rect);

    /* The incidents come first, but leave the usage a few lines. A small screen shows only one. */
    int wanted = LIST_BORDER_LINES + (int)CLAMP(usage->count, 1, 1000);
    int for_usage = MIN(wanted, MAX(rect.height * (page->focus == USAGE ? 3 : 2) / 5, 5));
    int height = MIN(incident_list_height(ui, incidents, rect.width), rect.height - for_usage);
    if (rect.height < 9)
        height = page->focus == INCIDENTS ? rect.height : 0;
    usage->rows_shown = 0;
    if (height > 0)
        draw_incident_notes(
            ui, incidents, scan,
            draw_incident_list(ui, incidents, cut_top(&rect, height), page->focus == INCIDENTS));
    if (rect.height > 0)
        draw_usage(ui, page, rect);
}

/* Goes to the row's peak of memory, and shows its processes there. */
static void enter_usage(struct ui *ui, const struct summary_state *state, const struct row *usage)
{
    static const char *const columns[] = {"container", "user", "title"};
    struct timeline *timeline = ui->playback.timeline;
    const struct text *name = row_text(usage, USAGE_NAME);
    if (text_is(name, OTHERS_NAME, strlen(OTHERS_NAME))) {
        ui_say(ui, "This row adds up many small ones, and cannot be opened");
        return;
    }
    if (row_has(usage, USAGE_PEAK_NS))
        playback_seek(
            ui,
            timeline->at_time(timeline, row_number(usage, USAGE_PEAK_NS), ui->playback.position),
            BACKWARDS);
    if (state->grouping != BY_PROCESSES) {
        bool is_outside = text_is(name, NO_CONTAINER_NAME, strlen(NO_CONTAINER_NAME));
        open_group(ui, schema_field(ui->schema, "processes", columns[state->grouping]),
                   is_outside ? NULL : name);
        return;
    }
    struct row_pair process = row_pair_find_id(ui->shown, schema_slot(ui->schema, "processes"),
                                               row_counter(usage, USAGE_PID));
    if (process.now)
        open_process(ui, process);
    else
        ui_say(ui, "No sample saw %s running", text_or(name, "the process"));
}

static void enter_row(struct ui *ui, struct page *page)
{
    const struct row *row = list_selected_pair(page->lists[page->focus]).now;
    if (row && page->focus == INCIDENTS)
        open_incident(ui, row);
    else if (row)
        enter_usage(ui, page->state, row);
}

/* Moves the sample shown by one column of the timeline. */
static void step_column(struct ui *ui, enum direction direction)
{
    const struct playback *playback = &ui->playback;
    uint64_t from = playback->position, to = direction == FORWARDS ? UINT64_MAX : 0;
    vector_each(bucket, &playback->buckets)
        if (bucket->sampled && COMPARE(bucket->position, from) == (int)direction)
            to = direction == FORWARDS ? MIN(to, bucket->position) : bucket->position;
    playback_seek(ui, to, direction);
}

static void group_by(struct page *page, enum grouping grouping)
{
    struct summary_state *state = page->state;
    *state = (struct summary_state){grouping, .grouping_is_chosen = true};
    page->lists[USAGE]->layout_width = 0;
    vector_each(column, &page->lists[USAGE]->columns)
        column->seen = false;
    list_unpin(page->lists[USAGE]);
}

static void sort_usage(struct page *page, const char *column)
{
    struct list *usage = page->lists[USAGE];
    list_sort_by(usage, relation_field(usage->relation, column), false);
}

static bool handle_action(struct ui *ui, struct page *page, enum action action)
{
    const struct summary_state *state = page->state;
    struct period_scan *scan = chosen_period(ui);
    if (scan)
        refresh(ui, page, scan);
    switch (action) {
    case ACTION_MOVE_LEFT:
    case ACTION_MOVE_RIGHT:
        step_column(ui, action == ACTION_MOVE_RIGHT ? FORWARDS : BACKWARDS);
        return true;
    case ACTION_VIEW_NEXT:
        group_by(page, (state->grouping + 1) % (BY_PROCESSES + 1));
        return true;
    case ACTION_VIEW_PROGRAMS:
    case ACTION_VIEW_USERS:
        group_by(page, action == ACTION_VIEW_USERS ? BY_USERS : BY_PROGRAMS);
        return true;
    case ACTION_SORT_CPU:
    case ACTION_SORT_TIME:
    case ACTION_SORT_MEMORY:
        sort_usage(page, action == ACTION_SORT_MEMORY ? "peak_memory_bytes" : "cpu_seconds");
        return true;
    case ACTION_SORT_PREVIOUS:
    case ACTION_SORT_NEXT:
    case ACTION_SORT_MENU:
    case ACTION_SORT_REVERSE: /* incidents stay in the order of time */
        page->focus = USAGE;
        page->focus_is_chosen = true;
        return false;
    case ACTION_BACK:
        if (!ui->periods.mark_count || ui_list(ui)->filter.words)
            return false;
        ui->periods.mark_count = 0;
        return true;
    default:
        return false;
    }
}

const struct page_ops summary_page = {
    .name = "Summary",
    .short_name = "Sum",
    .table = "incidents",
    .open = open_summary,
    .draw = draw_summary,
    .enter = enter_row,
    .handle = handle_action,
    .close = close_summary,
    .has_own_timeline = true,
    .hides_last_event = true,
};
