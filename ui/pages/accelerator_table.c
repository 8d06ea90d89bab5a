/* The table of cards: complete on the Accelerators tab, and shortened on the overview. */
#include <math.h>

#include "ui/pages/accelerators.h"
#include "ui/widgets/abbreviation.h"

#define LEAST_TABLE_WIDTH 36
#define NARROWEST_BAR 5
#define ROOM_FOR_BARS (2 * (NARROWEST_BAR + 1) + 1)
#define WIDEST_BAR 20
#define WIDEST_HISTORY 60
#define HEADER SIZE_MAX

/* From left to right. */
enum {
    INDEX,
    NAME,
    BUS_ID,
    BUSY,
    HISTORY,
    SM,
    TENSOR,
    BANDWIDTH,
    MEMORY,
    TEMPERATURE,
    POWER,
    STATE,
    THROTTLE,
    HELD_BY,
    HELD_FOR,
    CLOCK,
    FAN,
    ERRORS,
    PCIE,
    LINKS,
    NUMA,
    CARD_CELL_COUNT
};

// clang-format off
static const struct card_cell card_cells[CARD_CELL_COUNT] = {
    [INDEX] = {"GPU", "index", NULL, write_plain},
    [NAME] = {"NAME", "name", NULL, write_plain, .left = true},
    [BUS_ID] = {"BUS-ID", "bus_id", NULL, write_plain, .left = true},
    [BUSY] = {"BUSY", "busy_percent", NULL, write_busy},
    [HISTORY] = {"", "busy_percent", .least_width = 12, .optional = true},
    [SM] = {"SM", "sm_active_percent", NULL, write_busy, 4, .optional = true},
    [TENSOR] = {"TENSOR", "tensor_active_percent", NULL, write_busy, .optional = true},
    [BANDWIDTH] = {"MEM-BW", "memory_bandwidth_percent", NULL, write_busy, .optional = true},
    [MEMORY] = {"MEMORY", "memory_used_bytes", "memory_total_bytes", write_memory, 8},
    [TEMPERATURE] = {"TEMP", "temperature_celsius", NULL, write_temperature},
    [POWER] = {"POWER", "power_watts", "power_limit_watts", write_power, 8},
    [STATE] = {"STATE", "state", NULL, write_state, 0, true, true},
    [THROTTLE] = {"THROTTLE", "throttle_reasons", NULL, write_throttle_if_any, 0, true, true},
    [HELD_BY] = {"HELD BY", "held_by", "users", write_clients, 10, .left = true},
    [HELD_FOR] = {"FOR", "held_seconds", "idle_seconds", write_held_time, 6, .optional = true},
    [CLOCK] = {"CLOCK", "clock_hertz", NULL, write_plain, .optional = true},
    [FAN] = {"FAN", "fan_rpm", "fan_percent", write_fan, 4, .optional = true},
    [ERRORS] = {"ECC", "ecc_corrected_errors", "ecc_uncorrected_errors", write_errors,
        .optional = true},
    [PCIE] = {"PCIE", "pcie_width", "pcie_max_width", write_pcie, .optional = true},
    [LINKS] = {"LINKS", "peer_links_up", "peer_links", write_links, .optional = true},
    [NUMA] = {"NUMA", "numa_node", NULL, write_plain, .optional = true},
};
// clang-format on

struct card_table {
    struct ui *ui;
    struct list *list;
    bool is_complete, has_history;
    int widths[CARD_CELL_COUNT]; /* without a bar; 0 for a column that is left out */
    int bar_width, gap;
    int room; /* what the layout has not given out yet */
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

static void widen_to(struct card_table *table, int which, int wanted)
{
    int more = table->widths[which] ? CLAMP(wanted - table->widths[which], 0, table->room) : 0;
    table->widths[which] += more;
    table->room -= more;
}

static void add_cell(struct card_table *table, int which, int most_width)
{
    int width = table->widths[which] || table->room < 2
                    ? 0
                    : MIN(width_needed(table, &card_cells[which]), most_width);
    if (!width || width >= table->room)
        return;
    table->widths[which] = width;
    table->room -= width + 1;
}

/* The name of every card, or NULL if they differ. */
static const char *common_name(const struct card_table *table)
{
    const char *name = card_text(card_on(table, 0), "name");
    for (size_t line = 1; line < table->list->count; line++)
        if (!equals(name, card_text(card_on(table, line), "name")))
            return NULL;
    return name;
}

/* Gives out the room, the most important first. Names may be cut, but numbers never are. */
static void lay_out_cards(struct card_table *table, int width)
{
    static const int details[] = {ERRORS, PCIE, TENSOR, BANDWIDTH, CLOCK, LINKS, FAN, NUMA};
    int holder_width = width_needed(table, &card_cells[HELD_BY]), shown = 0;
    table->room = width + 1;
    add_cell(table, INDEX, width);
    add_cell(table, BUSY, width);
    add_cell(table, HELD_BY, card_cells[HELD_BY].least_width);
    add_cell(table, MEMORY, width);
    add_cell(table, STATE, width);
    if (!common_name(table))
        add_cell(table, NAME, 16);
    add_cell(table, TEMPERATURE, width);
    add_cell(table, HELD_FOR, width);
    add_cell(table, POWER, width);
    table->bar_width = table->room >= ROOM_FOR_BARS ? NARROWEST_BAR : 0;
    table->room -= table->bar_width ? ROOM_FOR_BARS : 0;
    widen_to(table, HELD_BY, MIN(holder_width, 22));
    add_cell(table, SM, width);
    add_cell(table, THROTTLE, width);
    add_cell(table, NAME, 16);
    widen_to(table, NAME, MIN(width_needed(table, &card_cells[NAME]), 28));
    if (table->is_complete)
        add_cell(table, BUS_ID, width);
    widen_to(table, HELD_BY, MIN(holder_width, MAX(width / 4, 32)));
    if (table->has_history)
        add_cell(table, HISTORY, width);
    for (size_t i = 0; table->is_complete && i < COUNT_OF(details); i++)
        add_cell(table, details[i], width);

    array_each(cell_width, table->widths)
        shown += *cell_width > 0;
    table->gap = table->room >= shown ? 2 : 1;
    table->room -= (table->gap - 1) * (shown - 1);
    int more = table->bar_width ? MIN(table->room / 4, WIDEST_BAR - NARROWEST_BAR) : 0;
    table->bar_width += more;
    table->room -= 2 * more;
    widen_to(table, HELD_BY, holder_width);
    widen_to(table, HISTORY, WIDEST_HISTORY);
}

static bool has_bar(const struct card_table *table, int which)
{
    return table->bar_width && (which == BUSY || which == MEMORY);
}

static void draw_heading(const struct card_table *table, int which, struct rect rect)
{
    char span[NUMBER_SIZE];
    struct list *list = table->list;
    const struct card_cell *spec = &card_cells[which];
    const struct field *field = relation_field(list->relation, spec->column);
    struct pen pen = pen_in(&table->ui->canvas, rect);
    if (which == HISTORY)
        pen_format(&pen, STYLE_HEADER, "LAST %s", ui_span(span, table->ui));
    if (!spec->write || !field)
        return;
    pen.bold = field == list->order.field && (which != INDEX || list->order.reversed);
    pen.x = spec->left || has_bar(table, which) ? pen.x : pen.end - (int)strlen(spec->header);
    pen_text(&pen, pen.bold ? STYLE_ACCENT : STYLE_HEADER, spec->header);
    if (pen.bold)
        canvas_put(pen.canvas, pen.x, pen.y,
                   order_descends(&list->order) ? SYMBOL(U'▾', 'v') : SYMBOL(U'▴', '^'),
                   STYLE_ACCENT);
    if (table->is_complete)
        ui_hotspot(table->ui, (struct hotspot){rect, HOT_HEADER, list, .field = field});
}

/* If the room is short, the holder's name is shortened, and a long user's name is left out. */
static void draw_holder(const struct card_table *table, struct shown_row card, struct pen *pen,
                        enum style style, const struct text *holder)
{
    const char *users = card_text(card, "users");
    int width = text_width(pen->canvas, holder->bytes), aside = text_width(pen->canvas, users) + 3;
    if (!*users || (width + aside > pen_room(pen) && aside > pen_room(pen) * 2 / 5))
        aside = 0;
    pen->end -= aside;
    struct nearby_texts nearby = {0};
    if (width <= pen_room(pen))
        pen_text(pen, style, holder->bytes);
    else
        pen_abbreviated(pen, style, holder->bytes,
                        first_difference(&nearby, table->list,
                                         relation_field(card.relation, "held_by"), holder));
    vector_free(&nearby.texts);
    pen->end += aside;
    if (aside)
        pen_format(pen, STYLE_DIM, " (%s)", users);
}

static struct segment bar_of(struct shown_row card, int which)
{
    struct value percent = row_fetch(card, which == BUSY ? "busy_percent" : "memory_used_percent");
    return (struct segment){value_or(percent, NAN) / 100, which == BUSY ? STYLE_CPU : STYLE_MEMORY};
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
    if (which == HISTORY) {
        struct graph graph = row_graph(card, spec->column, STYLE_CPU);
        draw_sparkline(pen.canvas, rect, &graph);
        return;
    }
    enum style style = spec->write(text, card, spec);
    const struct text *holder = which == HELD_BY ? row_fetch(card, spec->column).text : NULL;
    if (has_bar(table, which))
        draw_labeled_meter(
            pen.canvas, rect,
            &(struct labeled_meter){bar_of(card, which), text, style, table->widths[which]});
    else if (holder)
        draw_holder(table, card, &pen, style, holder);
    else if (spec->left)
        pen_text(&pen, style, text);
    else
        pen_right(&pen, style, text);
}

static void draw_card_line(const struct card_table *table, size_t line, struct rect rect)
{
    for (int i = 0; i < CARD_CELL_COUNT && !rect_is_empty(rect); i++) {
        if (!table->widths[i])
            continue;
        /* The memory's bar must not seem to belong to the figure before it. */
        cut_left(&rect, i == MEMORY && table->bar_width);
        struct rect cell =
            cut_left(&rect, table->widths[i] + (has_bar(table, i) ? table->bar_width + 1 : 0));
        cut_left(&rect, table->gap);
        if (line == HEADER)
            draw_heading(table, i, cell);
        else
            draw_card_cell(table, i, card_on(table, line), cell);
    }
}

static struct panel draw_cards_panel(const struct card_table *table, struct rect rect, bool focused)
{
    struct panel panel = draw_panel(&table->ui->canvas, rect, "Accelerators", focused);
    pen_format(&panel.top, STYLE_DIM, "%zu  ", table->list->count);
    pen_card_counts(&panel.top, &table->list->view);
    return panel;
}

/* Cards of one model need no column for its name. */
static void note_model(const struct card_table *table, struct pen *top)
{
    if (!table->widths[NAME] && common_name(table))
        panel_note(top, STYLE_DIM, common_name(table));
}

/* A note about the card's state matters most, then one about waiting, and a hidden card's least. */
static int note_rank(struct shown_row card)
{
    if (!*card_text(card, "note"))
        return use_of(card) == USE_WAITING ? 2 : 0;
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
        const char *reason = field ? card_missing_sentence(&list->view, field) : NULL;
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
        any_taken |= use_of(card_on(table, line)) != USE_FREE;
    for (size_t line = 0; line < count; line++) {
        char index[NUMBER_SIZE];
        if (count > rows && any_taken && use_of(card_on(table, line)) == USE_FREE)
            buffer_printf(left_out, "%s%s", left_out->length ? " " : "free: ",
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

static void draw_one_line(const struct card_table *table, struct rect line)
{
    struct pen pen = pen_in(&table->ui->canvas, line);
    pen_text(&pen, STYLE_TITLE, "  Cards ");
    pen_card_row(&pen, &table->list->view, (int)table->list->count * 3 <= line.width / 3);
    pen.x += 2;
    pen_card_counts(&pen, &table->list->view);
}

static void draw_side_by_side(struct card_table *table, struct rect rect, const line_vector *lines,
                              size_t columns)
{
    size_t rows = (lines->count + columns - 1) / columns;
    int width = (rect.width + 2) / (int)columns - 2;
    lay_out_cards(table, width);
    for (size_t column = 0; column < columns; column++) {
        struct rect part = cut_left(&rect, width);
        cut_left(&rect, 2);
        draw_card_line(table, HEADER, cut_top(&part, 1));
        for (size_t i = column * rows; i < MIN(lines->count, (column + 1) * rows); i++)
            draw_card_line(table, lines->items[i], cut_top(&part, 1));
    }
}

/* With too few lines, the cards are drawn side by side, and with fewer still as one line. */
static int draw_summary(struct card_table *table, struct rect rect, int least_lines)
{
    struct buffer left_out = {0};
    line_vector lines = {0};
    size_t rows = (size_t)MAX(rect.height - LIST_BORDER_LINES, 0);
    choose_lines(table, rows, &lines, &left_out);
    size_t most_columns = (size_t)MAX((rect.width - 2) / (LEAST_TABLE_WIDTH + 2), 1);
    size_t columns = CLAMP(rows ? (lines.count + rows - 1) / rows : 1, 1, most_columns);
    rows = MIN(rows, (lines.count + columns - 1) / columns);
    if (lines.count > rows * columns)
        buffer_printf(&left_out, "%s%zu more in the Accelerators tab", left_out.length ? "; " : "",
                      lines.count - rows * columns);
    if (rows < 3 && lines.count > rows * columns) {
        rect.height = 1;
        draw_one_line(table, rect);
    } else {
        rect.height = MAX((int)rows + LIST_BORDER_LINES, least_lines);
        keep_at_most(table, &lines, rows * columns);
        struct panel panel = draw_cards_panel(table, rect, false);
        draw_side_by_side(table, panel.inside, &lines, columns);
        note_model(table, &panel.top);
        if (left_out.length)
            panel_note(&panel.bottom, STYLE_DIM, left_out.bytes);
        explain_cards(table, &panel.bottom);
    }
    ui_tab_hotspot(table->ui, rect, ui_tab_of(table->ui, &accelerators_page));
    buffer_free(&left_out);
    vector_free(&lines);
    return rect.height;
}

int draw_accelerator_summary(struct ui *ui, struct list *cards, struct rect rect, int least_lines)
{
    cards->rows_shown = (int)cards->count;
    return cards->count && rect.height > 0 && rect.width >= 24
               ? draw_summary(&(struct card_table){ui, cards, .has_history = true}, rect,
                              least_lines)
               : 0;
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

void draw_cards(struct ui *ui, struct list *list, struct rect rect, bool focused, bool with_history)
{
    char note[160];
    struct card_table table = {ui, list, .is_complete = true, .has_history = with_history};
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
    note_model(&table, &panel.top);
    explain_cards(&table, &panel.bottom);
}
