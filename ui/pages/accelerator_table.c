/* The table of cards: complete on the Accelerators tab, and shortened on the overview. */
#include <math.h>

#include "ui/pages/accelerators.h"

#define LEAST_PROCESS_LINES 7
#define LEAST_TABLE_WIDTH 36
#define HEADER SIZE_MAX

enum {
    INDEX,
    NAME,
    BUS_ID,
    TEMPERATURE,
    POWER,
    MEMORY,
    METER,
    BUSY,
    SM,
    TENSOR,
    BANDWIDTH,
    STATE,
    CLOCK,
    THROTTLE,
    FAN,
    ERRORS,
    PCIE,
    LINKS,
    NUMA,
    HELD_BY,
    USERS,
    HELD_FOR,
    IDLE_FOR,
    TREND,
    CARD_CELL_COUNT
};

#define SUMMARY_RANK 12 /* the overview does not show cells with a higher rank */

// clang-format off
static const struct card_cell card_cells[CARD_CELL_COUNT] = {
    [INDEX] = {"GPU", "index", NULL, write_plain, 0},
    [NAME] = {"NAME", "name", NULL, write_plain, 7, .left = true},
    [BUS_ID] = {"BUS-ID", "bus_id", NULL, write_plain, 8, .left = true},
    [TEMPERATURE] = {"TEMP", "temperature_celsius", NULL, write_temperature, 4},
    [POWER] = {"POWER", "power_watts", "power_limit_watts", write_power, 6, 8},
    [MEMORY] = {"MEMORY", "memory_used_bytes", "memory_total_bytes", write_memory, 3, 8},
    [METER] = {"", "busy_percent", .rank = 10, 8, .optional = true},
    [BUSY] = {"BUSY", "busy_percent", NULL, write_busy, 1},
    [SM] = {"SM", "sm_active_percent", NULL, write_busy, 9, 4, .optional = true},
    [TENSOR] = {"TENSOR", "tensor_active_percent", NULL, write_busy, 18, .optional = true},
    [BANDWIDTH] = {"MEM-BW", "memory_bandwidth_percent", NULL, write_busy, 19, .optional = true},
    [STATE] = {"STATE", "state", NULL, write_state, 5, .left = true},
    [CLOCK] = {"CLOCK", "clock_hertz", NULL, write_plain, 20, .optional = true},
    [THROTTLE] = {"THROTTLE", "throttle_reasons", NULL, write_throttle, 11, 0, true, true},
    [FAN] = {"FAN", "fan_rpm", "fan_percent", write_fan, 22, 4, .optional = true},
    [ERRORS] = {"ECC", "ecc_corrected_errors", "ecc_uncorrected_errors", write_errors, 13,
        .optional = true},
    [PCIE] = {"PCIE", "pcie_width", "pcie_max_width", write_pcie, 14, .optional = true},
    [LINKS] = {"LINKS", "peer_links_up", "peer_links", write_links, 21, .optional = true},
    [NUMA] = {"NUMA", "numa_node", NULL, write_plain, 23, .optional = true},
    [HELD_BY] = {"HELD BY", "held_by", NULL, write_clients, 2, 10, .left = true},
    [USERS] = {"USER", "users", NULL, write_if_held, 15, 0, true, true},
    [HELD_FOR] = {"HELD", "held_seconds", NULL, write_if_held, 16, 6, .optional = true},
    [IDLE_FOR] = {"IDLE", "idle_seconds", NULL, write_if_held, 17, 6, .optional = true},
    [TREND] = {"", "busy_percent", .rank = 12, 14, .optional = true},
};
// clang-format on

struct card_table {
    struct ui *ui;
    struct list *list;
    int last_rank;
    int widths[CARD_CELL_COUNT]; /* 0 for a column that is left out */
    int gap;
};

struct shown_row card_in(struct ui *ui, const struct list *list, size_t line)
{
    return (struct shown_row){ui, list->relation, view_key(&list->view, line),
                              view_row_pair(&list->view, line)};
}

static struct shown_row card_on(const struct card_table *table, size_t line)
{
    return card_in(table->ui, table->list, line);
}

/* Returns 0 for an optional column that has a value for no card. */
static int width_needed(const struct card_table *table, const struct card_cell *spec)
{
    char text[CARD_CELL_SIZE];
    int width = MAX(spec->least_width, (int)strlen(spec->header));
    bool seen = !spec->optional;
    for (size_t line = 0; line < table->list->count; line++) {
        struct shown_row card = card_on(table, line);
        bool known = row_fetch(card, spec->column).known || row_fetch(card, spec->second).known;
        if (spec->write) {
            spec->write(text, card, spec);
            width = MAX(width, text_width(&table->ui->canvas, text));
        }
        seen |= known && (!spec->write || *text);
    }
    return seen ? width : 0;
}

static void widen_to(int *width, int wanted, int *room)
{
    int more = *width ? CLAMP(wanted - *width, 0, *room) : 0;
    *width += more;
    *room -= more;
}

/* Names may be cut, and are widened after the main columns have room. Numbers are never cut. */
static void lay_out_cards(struct card_table *table, int width)
{
    int room = width + 1, shown = 0, needed[CARD_CELL_COUNT] = {0}, *widths = table->widths;
    for (int rank = 0; rank <= table->last_rank; rank++) {
        int i = 0;
        while (card_cells[i].rank != rank)
            i++;
        needed[i] = width_needed(table, &card_cells[i]);
        int first = i == HELD_BY ? card_cells[i].least_width
                    : i == NAME  ? MIN(needed[i], 16)
                                 : needed[i];
        widths[i] = first < room ? first : 0;
        room -= widths[i] + (widths[i] > 0);
        shown += widths[i] > 0;
        if (i != BUS_ID)
            continue;
        widen_to(&widths[NAME], MIN(needed[NAME], 28), &room);
        widen_to(&widths[HELD_BY], MIN(needed[HELD_BY], 20), &room);
    }
    widen_to(&widths[HELD_BY], MIN(needed[HELD_BY], 40), &room);
    table->gap = room >= shown ? 2 : 1;
    room -= (table->gap - 1) * shown;
    widen_to(&widths[METER], MIN(8 + room / 3, 20), &room);
    widen_to(&widths[widths[TREND] ? TREND : HELD_BY], width, &room);
}

static void draw_heading(const struct card_table *table, int which, struct rect rect)
{
    char span[NUMBER_SIZE], label[64];
    struct list *list = table->list;
    const struct card_cell *spec = &card_cells[which];
    const struct field *field = relation_field(list->relation, spec->column);
    struct pen pen = pen_in(&table->ui->canvas, rect);
    if (which == TREND)
        pen_right(&pen, STYLE_DIM,
                  FORMAT(label, "BUSY over %s", ui_span(span, table->ui, rect.width)));
    if (!spec->write || !field)
        return;
    pen.bold = field == list->order.field && (which != INDEX || list->order.reversed);
    pen.x = spec->left ? pen.x : pen.end - (int)strlen(spec->header);
    pen_text(&pen, pen.bold ? STYLE_ACCENT : STYLE_HEADER, spec->header);
    if (pen.bold)
        canvas_put(pen.canvas, pen.x, pen.y,
                   order_descends(&list->order) ? SYMBOL(U'▾', 'v') : SYMBOL(U'▴', '^'),
                   STYLE_ACCENT);
    if (table->last_rank > SUMMARY_RANK)
        ui_hotspot(table->ui, (struct hotspot){rect, HOT_HEADER, list, .field = field});
}

static void draw_card_cell(const struct card_table *table, int which, struct shown_row card,
                           struct rect rect)
{
    char text[CARD_CELL_SIZE];
    struct pen pen = pen_in(&table->ui->canvas, rect);
    /* With no room for STATE, any state but "available" is shown in the HELD BY column. */
    if (which == HELD_BY && !table->widths[STATE] && !equals(card_text(card, "state"), "available"))
        which = STATE;
    const struct card_cell *spec = &card_cells[which];
    struct value value = row_fetch(card, spec->column);
    if (spec->write) {
        enum style style = spec->write(text, card, spec);
        if (spec->left)
            pen_text(&pen, style, text);
        else
            pen_right(&pen, style, text);
    } else if (which == TREND) {
        struct graph graph = row_graph(card, spec->column, STYLE_CPU);
        graph.without_scale = true;
        draw_graph(pen.canvas, rect, &graph);
    } else if (value.known) {
        draw_meter(pen.canvas, rect, &(struct segment){value.number / 100, STYLE_CPU}, 1);
    }
}

static void draw_card_line(const struct card_table *table, size_t line, struct rect rect)
{
    for (int i = 0; i < CARD_CELL_COUNT && !rect_is_empty(rect); i++) {
        if (!table->widths[i])
            continue;
        struct rect cell = cut_left(&rect, table->widths[i]);
        cut_left(&rect, table->gap);
        if (line == HEADER)
            draw_heading(table, i, cell);
        else
            draw_card_cell(table, i, card_on(table, line), cell);
    }
}

static struct panel draw_cards_panel(const struct card_table *table, struct rect rect, bool focused)
{
    size_t count = table->list->count, idle = 0, busy = 0, waiting = 0;
    for (size_t line = 0; line < count; line++) {
        idle += card_is_free(card_on(table, line));
        waiting += card_is_waiting(card_on(table, line));
        busy += !card_is_waiting(card_on(table, line)) &&
                row_fetch(card_on(table, line), "busy_percent").number >= 5;
    }
    struct panel panel = draw_panel(&table->ui->canvas, rect, "Accelerators", focused);
    pen_format(&panel.top, STYLE_DIM, "%zu ", count);
    if (busy)
        pen_format(&panel.top, STYLE_CPU, " %zu busy ", busy);
    if (waiting)
        pen_format(&panel.top, STYLE_WARNING, " %zu waiting ", waiting);
    if (idle)
        pen_format(&panel.top, STYLE_GOOD, " %zu free ", idle);
    return panel;
}

/* A note about the card's state matters most, then one about waiting, and a hidden card's least. */
static int note_rank(struct shown_row card)
{
    if (!*card_text(card, "note"))
        return card_is_waiting(card) ? 2 : 0;
    return equals(card_text(card, "state"), "hidden") ? 1 : 3;
}

/*
 * Writes a card's note, starting the search at the selected card. If no card has a note, writes why
 * a main column is unknown.
 */
static void explain_cards(const struct card_table *table, struct pen *bottom)
{
    const struct list *list = table->list;
    struct shown_row noted = {0};
    int best = 0;
    for (size_t step = 0; step < list->count; step++) {
        struct shown_row card = card_on(table, (list->selected + step) % list->count);
        noted = note_rank(card) > best ? card : noted;
        best = MAX(best, note_rank(card));
    }
    if (best) {
        char index[NUMBER_SIZE], note[CARD_NOTE_SIZE];
        enum style style = write_card_note(note, noted);
        pen_format(bottom, style, " GPU %s: %s ", row_fetch_text(index, noted, "index"), note);
        return;
    }
    static const int main_cells[] = {BUSY, MEMORY, TEMPERATURE, POWER, HELD_BY};
    array_each(which, main_cells) {
        const struct field *field = relation_field(
            list->relation, *which == HELD_BY ? "holders" : card_cells[*which].column);
        const char *reason = field ? field_missing_sentence(table->ui->shown, field) : NULL;
        if (!reason || !table->widths[*which])
            continue;
        pen_format(bottom, STYLE_DIM, " %s: %s ", card_cells[*which].header, reason);
        return;
    }
}

typedef VECTOR(size_t) line_vector;

/* If not all cards fit, the free ones get no line and are listed by index, unless all are free. */
static void choose_lines(const struct card_table *table, size_t rows, line_vector *lines,
                         struct buffer *left_out)
{
    size_t count = table->list->count;
    bool any_taken = false;
    for (size_t line = 0; line < count; line++)
        any_taken |= !card_is_free(card_on(table, line));
    for (size_t line = 0; line < count; line++) {
        char index[NUMBER_SIZE];
        if (count > rows && any_taken && card_is_free(card_on(table, line)))
            buffer_printf(left_out, "%s%s", left_out->length ? "," : "free: ",
                          row_fetch_text(index, card_on(table, line), "index"));
        else
            vector_push(lines, line);
    }
}

static double importance_of(struct shown_row card)
{
    enum style style = card_state_style(card_text(card, "state"));
    return style == STYLE_WARNING || style == STYLE_CRITICAL
               ? INFINITY
               : row_fetch(card, "busy_percent").number;
}

/* Keeps the cards that have a warning or a fault, and after them the busiest. */
static void keep_at_most(const struct card_table *table, line_vector *lines, size_t most)
{
    while (lines->count > most) {
        size_t least = 0;
        for (size_t i = 1; i < lines->count; i++)
            if (importance_of(card_on(table, lines->items[i])) <=
                importance_of(card_on(table, lines->items[least])))
                least = i;
        vector_remove(lines, least);
    }
}

/* If there are too few lines, the cards are drawn side by side, with fewer columns. */
static void draw_summary(struct card_table *table, struct rect *rect)
{
    struct buffer left_out = {0};
    line_vector lines = {0};
    size_t rows = (size_t)MAX(
        MIN(rect->height - LEAST_PROCESS_LINES, rect->height * 3 / 5) - LIST_BORDER_LINES, 0);
    choose_lines(table, rows, &lines, &left_out);
    size_t most_columns = (size_t)MAX((rect->width - 2) / (LEAST_TABLE_WIDTH + 2), 1);
    size_t columns = CLAMP(rows ? (lines.count + rows - 1) / rows : 1, 1, most_columns);
    rows = MIN(rows, (lines.count + columns - 1) / columns);
    if (lines.count > rows * columns)
        buffer_printf(&left_out, "%s%zu more in the Accelerators tab", left_out.length ? "; " : "",
                      lines.count - rows * columns);
    keep_at_most(table, &lines, rows * columns);

    struct panel panel =
        draw_cards_panel(table, cut_top(rect, rows ? (int)rows + LIST_BORDER_LINES : 2), false);
    int width = (panel.inside.width + 2) / (int)columns - 2;
    lay_out_cards(table, width);
    for (size_t column = 0; column < columns && rows; column++) {
        struct rect part = cut_left(&panel.inside, width);
        cut_left(&panel.inside, 2);
        draw_card_line(table, HEADER, cut_top(&part, 1));
        for (size_t i = column * rows; i < MIN(lines.count, (column + 1) * rows); i++)
            draw_card_line(table, lines.items[i], cut_top(&part, 1));
    }
    if (left_out.length)
        panel_note(&panel.bottom, STYLE_DIM, left_out.bytes);
    explain_cards(table, &panel.bottom);
    buffer_free(&left_out);
    vector_free(&lines);
}

void draw_accelerator_summary(struct ui *ui, struct rect *rect)
{
    struct list list;
    if (!table_size(snapshot_table(ui->shown, "accelerators")) ||
        rect->height < LEAST_PROCESS_LINES + 2 || rect->width < 24)
        return;
    list_init(&list, ui->schema, "", "accelerators", "");
    list_refresh(ui, &list);
    if (list.count)
        draw_summary(&(struct card_table){ui, &list, SUMMARY_RANK}, rect);
    list_free(&list);
}

/* Marks the list's visible columns, which the help and the sort actions use. */
static void mark_shown(const struct card_table *table)
{
    vector_each(column, &table->list->columns) {
        const char *name = column->field->column->name;
        column->shown = false;
        for (int i = 0; i < CARD_CELL_COUNT; i++)
            column->shown |= table->widths[i] && equals(name, card_cells[i].column);
    }
}

void draw_cards(struct ui *ui, struct list *list, struct rect rect, bool focused)
{
    char note[160];
    struct card_table table = {ui, list, CARD_CELL_COUNT - 1};
    if (!list->count || rect.height <= LIST_BORDER_LINES || rect.width < 24) {
        draw_list(ui, list, rect, focused);
        return;
    }
    struct panel panel = draw_cards_panel(&table, rect, focused);
    ui_hotspot(ui, (struct hotspot){rect, HOT_LIST, list});
    lay_out_cards(&table, panel.inside.width);
    mark_shown(&table);
    draw_card_line(&table, HEADER, cut_top(&panel.inside, 1));

    size_t rows = (size_t)(list->rows_shown = panel.inside.height);
    list_scroll_to_selection(list);
    for (size_t line = list->top; line < MIN(list->count, list->top + rows); line++) {
        struct rect row = cut_top(&panel.inside, 1);
        draw_card_line(&table, line, row);
        if (line == list->selected && focused)
            canvas_select(&ui->canvas, (struct rect){row.x - 1, row.y, row.width + 2, 1});
        ui_hotspot(ui, (struct hotspot){row, HOT_ROW, list, .line = line});
    }
    if (list->filter.words)
        panel_note(&panel.top, STYLE_WARNING, FORMAT(note, "filter: %s", list->filter.words));
    if (list->count > rows)
        panel_note(&panel.top, STYLE_DIM,
                   FORMAT(note, "%zu-%zu of %zu", list->top + 1, list->top + rows, list->count));
    explain_cards(&table, &panel.bottom);
}
