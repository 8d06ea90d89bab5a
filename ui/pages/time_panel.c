#include "ui/pages/time_panel.h"

#include "ui/pages/lists.h"
#include "ui/state/shown_row.h"
#include "ui/state/tags.h"
#include "ui/widgets/row_mark.h"
#include "ui/widgets/stack_view.h"
#include "ui/widgets/widgets.h"

#define MOST_UNFOLDED_WORKERS 2
#define SHORTEST_STILL_SECONDS 10
#define SHARE_WIDTH 5 /* "100% " */
#define SHORTEST_BAR 10
#define SQUEEZED_BAR 6 /* where the line of Python needs the room */
#define LONGEST_BAR 60
#define LONGEST_LINE 48
#define MOST_CARDS_WIDTH 8
#define GAP 2

static const enum style part_styles[TIME_PARTS] = {
    [PART_RUNNING] = STYLE_CPU,    [PART_CARD] = STYLE_MEMORY, [PART_PEERS] = STYLE_IN,
    [PART_DATA] = STYLE_WARNING,   [PART_LOCK] = STYLE_KERNEL, [PART_STORAGE] = STYLE_OUT,
    [PART_CPU_WAIT] = STYLE_CACHE, [PART_OTHER] = STYLE_DIM,
};

/* The widths of the columns, from left to right. A column that is left out has 0. */
struct layout {
    int rank, pid, cards, bar, largest, second, still, line;
};

void time_panel_update(struct time_panel *panel, const job_member_vector *members)
{
    size_t mains = count_main_members(members->items, members->count);
    size_t workers = members->count - mains;
    panel->lines.count = 0;
    for (size_t i = 0; i < members->count; i++) {
        bool folds = i == mains && workers > MOST_UNFOLDED_WORKERS;
        if (folds)
            vector_push(&panel->lines, fold_members(members->items + mains, workers));
        if (folds && !panel->shows_workers)
            break;
        vector_push(&panel->lines, members->items[i]);
    }
    for (size_t i = 0; i < panel->lines.count; i++)
        panel->selected = panel->lines.items[i].pid == panel->selected_pid ? i : panel->selected;
    panel->selected = MIN(panel->selected, MAX(panel->lines.count, 1) - 1);
}

int time_panel_height(const struct time_panel *panel)
{
    return LIST_BORDER_LINES + (int)MAX(panel->lines.count, 1);
}

void time_panel_select(struct time_panel *panel, size_t line)
{
    if (!panel->lines.count)
        return;
    panel->selected = MIN(line, panel->lines.count - 1);
    panel->selected_pid = panel->lines.items[panel->selected].pid;
}

static struct value fetch(struct ui *ui, const char *table, const struct job_member *member,
                          const char *column)
{
    struct shown_row row = {ui, schema_relation(ui->schema, table)};
    row.pair = row_pair_find_id(ui->shown, row.relation->slot, (uint64_t)member->pid);
    return row_fetch(row, column);
}

static const char *cards_of(struct ui *ui, const struct job_member *member)
{
    return text_or(fetch(ui, "processes", member, "accelerators").text, "");
}

/* A worker that waits for work stands still too, and that is no news. */
static double still_seconds(struct ui *ui, const struct job_member *member)
{
    double seconds = value_or(fetch(ui, JOB_TABLE, member, "still_seconds"), 0);
    return !member->is_worker && seconds >= SHORTEST_STILL_SECONDS ? seconds : 0;
}

static int digits_of(int number)
{
    char digits[NUMBER_SIZE];
    return (int)strlen(FORMAT(digits, "%d", number));
}

static void widen(int *width, int needed)
{
    *width = MAX(*width, needed);
}

static struct layout measure(struct ui *ui, const struct time_panel *panel)
{
    struct layout layout = {.pid = 3, .line = (int)strlen("MOSTLY IN")};
    char label[NUMBER_SIZE];
    int fold_width = 0;
    vector_each(member, &panel->lines) {
        enum time_part parts[TIME_PARTS];
        for (size_t i = 0, count = rank_parts(member, parts); i < MIN(count, 2); i++)
            widen(i ? &layout.second : &layout.largest,
                  SHARE_WIDTH + (int)strlen(time_parts[parts[i]].label));
        widen(&layout.rank, member->rank >= 0 ? MAX(digits_of(member->rank), 4) : 0);
        widen(&layout.pid, digits_of(member->pid) + (member->is_worker ? 2 : 0));
        int cards = text_width(&ui->canvas, cards_of(ui, member));
        widen(&layout.cards, cards ? CLAMP(cards, 3, MOST_CARDS_WIDTH) : 0);
        widen(&layout.still, still_seconds(ui, member) > 0 ? 6 : 0);
        if (member->line)
            widen(&layout.line, SHARE_WIDTH + text_width(&ui->canvas, member->line));
        if (!member->pid)
            fold_width = 2 + (int)strlen(member_label(label, member));
    }
    widen(&layout.pid, fold_width - (layout.rank ? layout.rank + GAP : 0));
    return layout;
}

static int room_for_bar(const struct layout *layout, int width)
{
    const int columns[] = {layout->rank,   layout->pid,   layout->cards, layout->largest,
                           layout->second, layout->still, layout->line};
    array_each(column, columns)
        width -= *column ? *column + GAP : 0;
    return width;
}

static struct layout lay_out(struct ui *ui, const struct time_panel *panel, int width)
{
    struct layout layout = measure(ui, panel);
    layout.line = MIN(layout.line, LONGEST_LINE);
    if (room_for_bar(&layout, width) < 3 * SHORTEST_BAR)
        layout.second = 0;
    if (room_for_bar(&layout, width) < SHORTEST_BAR)
        layout.still = 0;
    layout.bar = CLAMP(room_for_bar(&layout, width), SQUEEZED_BAR, LONGEST_BAR);
    return layout;
}

/* Cuts the next column off the line. */
static struct pen next_column(struct ui *ui, struct rect *line, int width)
{
    struct pen pen = pen_in(&ui->canvas, cut_left(line, width));
    cut_left(line, width ? GAP : 0);
    return pen;
}

static void put_right(struct ui *ui, struct rect *line, int width, enum style style,
                      const char *text)
{
    struct pen pen = next_column(ui, line, width);
    pen_right(&pen, style, text);
}

static void draw_header(struct ui *ui, const struct layout *layout, struct rect line)
{
    put_right(ui, &line, layout->rank, STYLE_HEADER, "RANK");
    put_right(ui, &line, layout->pid, STYLE_HEADER, "PID");
    put_right(ui, &line, layout->cards, STYLE_HEADER, "GPU");
    struct pen pen = next_column(ui, &line, layout->bar);
    pen_text(&pen, STYLE_HEADER, layout->bar >= 11 ? "MAIN THREAD" : "TIME");
    next_column(ui, &line, layout->largest);
    next_column(ui, &line, layout->second);
    put_right(ui, &line, layout->still, STYLE_HEADER, "STILL");
    pen = pen_in(&ui->canvas, line);
    pen_text(&pen, STYLE_HEADER, "MOSTLY IN");
}

static void pen_part(struct pen *pen, enum time_part part)
{
    pen_symbol(pen, part_styles[part], SYMBOL(time_parts[part].symbol, time_parts[part].ascii));
}

static void draw_identity(struct ui *ui, const struct time_panel *panel,
                          const struct layout *layout, const struct job_member *member,
                          struct rect *line)
{
    char text[NUMBER_SIZE];
    if (!member->pid) {
        struct pen pen =
            next_column(ui, line, layout->pid + (layout->rank ? layout->rank + GAP : 0));
        pen_symbol(&pen, STYLE_ACCENT,
                   panel->shows_workers ? SYMBOL(U'▾', '-') : SYMBOL(U'▸', '+'));
        pen_format(&pen, STYLE_TEXT, " %s", member_label(text, member));
    } else {
        put_right(ui, line, layout->rank, member->is_worker ? STYLE_DIM : STYLE_TITLE,
                  member->rank >= 0 ? FORMAT(text, "%d", member->rank) : "");
        struct pen pen = next_column(ui, line, layout->pid);
        pen_right(&pen, STYLE_TEXT, FORMAT(text, "%d", member->pid));
        if (member->is_worker)
            pen_right(&pen, STYLE_DIM, ui->canvas.ascii ? "` " : "└ ");
    }
    struct pen pen = next_column(ui, line, layout->cards);
    if (!pen_right(&pen, STYLE_TEXT, cards_of(ui, member)))
        pen_text(&pen, STYLE_TEXT, cards_of(ui, member));
}

static void draw_python_line(struct pen pen, const struct job_member *member)
{
    if (pen_room(&pen) > 2 * SHARE_WIDTH)
        pen_format(&pen, STYLE_DIM, "%3.0f%% ", member->line_percent);
    draw_python_frame(&pen, member->line);
}

static void draw_time(struct ui *ui, const struct layout *layout, const struct job_member *member,
                      struct rect line)
{
    const struct text *note = fetch(ui, JOB_TABLE, member, "note").text;
    enum time_part parts[TIME_PARTS];
    size_t count = rank_parts(member, parts);
    char time[NUMBER_SIZE];
    struct pen pen = count ? next_column(ui, &line, layout->bar) : pen_in(&ui->canvas, line);
    if (!count) {
        pen_text(&pen, STYLE_DIM, text_or(note, "no sample yet"));
        return;
    }
    for (int cell = 0; cell < layout->bar; cell++)
        pen_part(&pen, part_in_cell(member, cell, layout->bar));
    for (size_t i = 0; i < 2; i++) {
        pen = next_column(ui, &line, i ? layout->second : layout->largest);
        if (i >= count || pen_room(&pen) < SHARE_WIDTH)
            continue;
        pen_format(&pen, i ? STYLE_DIM : STYLE_TEXT, "%3d%% ", member->percent[parts[i]]);
        pen_text(&pen, i ? STYLE_DIM : part_styles[parts[i]], time_parts[parts[i]].label);
    }
    double still = still_seconds(ui, member);
    put_right(ui, &line, layout->still, STYLE_TEXT,
              still >= 60 ? format_duration(time, still)
              : still > 0 ? FORMAT(time, "%.0fs", still)
                          : "");
    pen = pen_in(&ui->canvas, line);
    if (member->line)
        draw_python_line(pen, member);
    else
        pen_text(&pen, STYLE_DIM, text_or(note, "no Python frame"));
}

/* Names each part that any bar has. With `member`, it gives that member's figures too. */
static int draw_legend(struct pen *pen, const struct time_panel *panel,
                       const struct job_member *member)
{
    int start = pen->x;
    for (enum time_part part = 0; part < TIME_PARTS; part++) {
        char text[NUMBER_SIZE];
        bool is_used = false;
        vector_each(line, &panel->lines)
            is_used |= line->percent[part] > 0;
        if (member)
            FORMAT(text, " %d%% %s ", member->percent[part], time_parts[part].label);
        else
            FORMAT(text, " %s ", time_parts[part].label);
        if (!is_used || (int)strlen(text) + 2 > pen_room(pen))
            continue;
        pen_text(pen, STYLE_DIM, " ");
        pen_part(pen, part);
        pen_text(pen, STYLE_DIM, text);
    }
    return pen->x - start;
}

static void draw_borders(const struct time_panel *panel, struct panel *frame)
{
    const struct job_member *selected = &panel->lines.items[panel->selected];
    struct canvas nowhere = {.ascii = frame->top.canvas->ascii};
    char text[NUMBER_SIZE];
    double seconds = 0;
    vector_each(member, &panel->lines)
        seconds = MAX(seconds, member->seconds);
    if (seconds > 0)
        pen_format(&frame->top, STYLE_DIM, "in the last %s ",
                   seconds < 55 ? FORMAT(text, "%.0fs", seconds) : "minute");
    if (panel->lines.count > (size_t)panel->rows_shown)
        panel_note(&frame->top, STYLE_DIM,
                   FORMAT(text, "%zu of %zu", panel->selected + 1, panel->lines.count));
    char label[NUMBER_SIZE], whose[NUMBER_SIZE + 4];
    FORMAT(whose, " %s:", member_label(label, selected));
    int width = draw_legend(&(struct pen){&nowhere, .end = INT32_MAX}, panel, selected);
    bool has_figures =
        selected->seconds > 0 && width + (int)strlen(whose) <= pen_room(&frame->bottom);
    if (has_figures && panel->lines.count > 1)
        pen_text(&frame->bottom, STYLE_DIM, whose);
    draw_legend(&frame->bottom, panel, has_figures ? selected : NULL);
}

/* The selection would hide the colours of the bar. */
static void select_beside_bar(struct ui *ui, struct rect line, int bar_x, int bar_width)
{
    canvas_select(&ui->canvas, cut_left(&line, bar_x - line.x - (bar_width > 0)));
    cut_left(&line, bar_width ? bar_width + 2 : 0);
    canvas_select(&ui->canvas, line);
}

void time_panel_draw(struct ui *ui, struct time_panel *panel, struct rect rect, const char *absence)
{
    const struct page *page = ui_page(ui);
    bool is_focused = page->lists[page->focus] == panel->list;
    struct panel frame = draw_panel(&ui->canvas, rect, "Time", is_focused);
    if (!panel->lines.count) {
        draw_paragraph(&ui->canvas, &frame.inside, STYLE_DIM, absence, 0, 2);
        return;
    }
    struct layout layout = lay_out(ui, panel, frame.inside.width);
    draw_header(ui, &layout, cut_top(&frame.inside, 1));
    size_t rows = (size_t)(panel->rows_shown = MAX(frame.inside.height, 1));
    panel->top = MIN(panel->top, MIN(panel->selected, rise(rows, panel->lines.count)));
    panel->top = MAX(panel->top, rise(rows, panel->selected + 1));
    for (size_t i = panel->top; i < panel->lines.count && frame.inside.height > 0; i++) {
        struct rect whole = cut_top(&frame.inside, 1), line = whole;
        draw_identity(ui, panel, &layout, &panel->lines.items[i], &line);
        draw_time(ui, &layout, &panel->lines.items[i], line);
        if (is_focused && i == panel->selected)
            select_beside_bar(ui, whole, line.x,
                              panel->lines.items[i].seconds > 0 ? layout.bar : 0);
        if (pid_has_tag(ui, panel->lines.items[i].pid))
            mark_row(&ui->canvas, whole, ROW_TAG_SYMBOL);
        ui_hotspot(ui, (struct hotspot){whole, HOT_FRAME, panel->list, .line = i});
    }
    draw_borders(panel, &frame);
}

static bool acts_on_process(const struct ui *ui, enum action action)
{
    return action == ACTION_TAG || action == ACTION_TAG_SUBTREE ||
           (action >= ACTION_SIGNAL && action <= ACTION_IO_PRIORITY && !ui->tags.count) ||
           action == ACTION_OPEN_FILES || action == ACTION_SHOW_ENVIRONMENT ||
           action == ACTION_TRACE || action == ACTION_STACKS;
}

bool time_panel_handle(struct ui *ui, struct time_panel *panel, enum action action)
{
    bool is_on_workers = panel->lines.count && !panel->lines.items[panel->selected].pid;
    size_t step = action == ACTION_MOVE_UP || action == ACTION_MOVE_DOWN
                      ? 1
                      : (size_t)MAX(panel->rows_shown, 1);
    if (action == ACTION_MOVE_UP || action == ACTION_PAGE_UP) {
        time_panel_select(panel, rise(step, panel->selected));
    } else if (action == ACTION_MOVE_DOWN || action == ACTION_PAGE_DOWN) {
        time_panel_select(panel, panel->selected + step);
    } else if (action == ACTION_FIRST_ROW || action == ACTION_LAST_ROW) {
        time_panel_select(panel, action == ACTION_LAST_ROW ? SIZE_MAX : 0);
    } else if (action == ACTION_EXPAND || action == ACTION_COLLAPSE ||
               (action == ACTION_OPEN && is_on_workers)) {
        panel->shows_workers =
            action == ACTION_OPEN ? !panel->shows_workers : action == ACTION_EXPAND;
        ui_changed(ui);
    } else if (action >= ACTION_SORT_PREVIOUS && action <= ACTION_SORT_REVERSE) {
        ui_say(ui, "The processes of a job are always in the order of their ranks");
    } else if (is_on_workers && acts_on_process(ui, action)) {
        ui_say(ui, "Open the workers with %s, and select one", ui_key_name(ui, ACTION_OPEN).text);
    } else {
        return false;
    }
    return true;
}
