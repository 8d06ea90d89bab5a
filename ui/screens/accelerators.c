/*
 * The Accelerators tab, one card's page, and the overview's table of cards. The table pairs its
 * figures as the vendors' tools do, "220/350W", which is what fits all of it in 80 columns.
 */
#include <math.h>

#include "ui/keys.h"
#include "ui/narrowing.h"

#define FRAME 3 /* two borders and a header */
#define FIGURE_SIZE 128
#define LEAST_PROCESS_LINES 7
#define LEAST_TABLE_WIDTH 36
#define HEADER SIZE_MAX
#define HOLDER_COLUMNS \
    "pid,memory_bytes,container,evidence,user,busy_percent,command,instance,foreign_pid"

static const char *text_of(struct subject card, const char *name)
{
    return text_or(subject_value(card, name).text, "");
}

static bool is_free(struct subject card)
{
    const char *state = text_of(card, "state");
    return value_or(subject_value(card, "holders"), 1) == 0 &&
           (equals(state, "available") || equals(state, "asleep") || equals(state, "resting"));
}

static enum style state_style(const char *state)
{
    static const struct {
        const char *state;
        enum style style;
    } styles[] = {
        {"available", STYLE_TEXT},       {"asleep", STYLE_DIM},   {"resting", STYLE_DIM},
        {"starting", STYLE_DIM},         {"vfio", STYLE_TEXT},    {"fault", STYLE_CRITICAL},
        {"unavailable", STYLE_CRITICAL}, {"lost", STYLE_CRITICAL}};
    array_each(entry, styles)
        if (equals(entry->state, state))
            return entry->style;
    return STYLE_WARNING;
}

/* A figure is made of one or two columns. */
struct figure {
    const char *header, *column, *second;
    enum style (*write)(char out[FIGURE_SIZE], struct subject card, const struct figure *figure);
    int rank;        /* the lowest is placed first */
    int least_width; /* room for the values to come */
    bool left, optional;
};

static enum style write_plain(char out[FIGURE_SIZE], struct subject card,
                              const struct figure *figure)
{
    char number[NUMBER_SIZE];
    struct value value = subject_value(card, figure->column);
    format_into(out, FIGURE_SIZE, "%s", subject_text(number, card, figure->column));
    return value.known && !equals(out, "none") ? STYLE_TEXT : STYLE_DIM;
}

static enum style write_temperature(char out[FIGURE_SIZE], struct subject card,
                                    const struct figure *figure)
{
    double celsius = subject_value(card, figure->column).number;
    enum style usual = write_plain(out, card, figure);
    return celsius >= 95 ? STYLE_CRITICAL : celsius >= 85 ? STYLE_WARNING : usual;
}

static enum style write_busy(char out[FIGURE_SIZE], struct subject card,
                             const struct figure *figure)
{
    write_plain(out, card, figure);
    return subject_value(card, figure->column).number >= 0.5 ? STYLE_CPU : STYLE_DIM;
}

static enum style write_state(char out[FIGURE_SIZE], struct subject card,
                              const struct figure *figure)
{
    write_plain(out, card, figure);
    return state_style(out);
}

static enum style write_throttle(char out[FIGURE_SIZE], struct subject card,
                                 const struct figure *figure)
{
    return write_plain(out, card, figure) == STYLE_DIM ? STYLE_DIM : STYLE_WARNING;
}

static enum style write_fan(char out[FIGURE_SIZE], struct subject card, const struct figure *figure)
{
    bool in_rpm = subject_value(card, figure->column).known;
    return write_plain(out, card,
                       &(struct figure){.column = in_rpm ? figure->column : figure->second});
}

/* "first/second", or what is known of that. Returns the first as a percentage of the second. */
static double write_pair(char out[FIGURE_SIZE], struct subject card, const struct figure *figure,
                         double step, const char *unit)
{
    char first[NUMBER_SIZE], second[NUMBER_SIZE];
    struct value a = subject_value(card, figure->column), b = subject_value(card, figure->second);
    bool fine = step > 1 && a.number < 99.95 * step;
    format_into(out, FIGURE_SIZE, "%s%s%s%s",
                a.known ? format_fixed(first, a.number / step, fine) : "-", b.known ? "/" : "",
                b.known ? format_exact(second, b.number / step, step > 1 && b.number < 9.95 * step)
                        : "",
                a.known || b.known ? unit : "");
    return a.known && b.number > 0 ? 100 * a.number / b.number : NAN;
}

static enum style write_power(char out[FIGURE_SIZE], struct subject card,
                              const struct figure *figure)
{
    return write_pair(out, card, figure, 1, "W") >= 95 ? STYLE_WARNING
           : *out == '-'                               ? STYLE_DIM
                                                       : STYLE_TEXT;
}

/* Servers fill a card's memory on purpose, so a full one is no alarm. */
static enum style write_memory(char out[FIGURE_SIZE], struct subject card,
                               const struct figure *figure)
{
    return write_pair(out, card, figure, 0x1p30, "G") >= 10 ? STYLE_MEMORY
           : *out == '-'                                    ? STYLE_DIM
                                                            : STYLE_TEXT;
}

static enum style write_errors(char out[FIGURE_SIZE], struct subject card,
                               const struct figure *figure)
{
    write_pair(out, card, figure, 1, "");
    return subject_value(card, figure->second).number > 0   ? STYLE_CRITICAL
           : subject_value(card, figure->column).number > 0 ? STYLE_TEXT
                                                            : STYLE_DIM;
}

/* With none up, the card most likely has no bridge fitted. */
static enum style write_links(char out[FIGURE_SIZE], struct subject card,
                              const struct figure *figure)
{
    double percent = write_pair(out, card, figure, 1, "");
    return !(percent > 0) ? STYLE_DIM : percent < 100 ? STYLE_WARNING : STYLE_TEXT;
}

/* "5x16", or "4x8/5x16" if it could be more. Idle cards slow down, but do not give up lanes. */
static enum style write_pcie(char out[FIGURE_SIZE], struct subject card,
                             const struct figure *figure)
{
    char parts[4][NUMBER_SIZE], now[FIGURE_SIZE / 2], most[FIGURE_SIZE / 2];
    struct value lanes = subject_value(card, figure->column),
                 most_lanes = subject_value(card, figure->second);
    FORMAT(now, "%sx%s", subject_text(parts[0], card, "pcie_generation"),
           subject_text(parts[1], card, figure->column));
    FORMAT(most, "%sx%s", subject_text(parts[2], card, "pcie_max_generation"),
           subject_text(parts[3], card, figure->second));
    bool both = most_lanes.known && !equals(now, most);
    format_into(out, FIGURE_SIZE, "%s%s%s", lanes.known ? now : "-", both ? "/" : "",
                both ? most : "");
    return !lanes.known ? STYLE_DIM : lanes.number < most_lanes.number ? STYLE_WARNING : STYLE_TEXT;
}

static enum style write_holders(char out[FIGURE_SIZE], struct subject card,
                                const struct figure *figure)
{
    if (is_free(card)) {
        format_into(out, FIGURE_SIZE, "free");
        return STYLE_GOOD;
    }
    enum style usual = write_plain(out, card, figure);
    return usual == STYLE_DIM || starts_with(out, "open:") ? usual : STYLE_ACCENT;
}

enum {
    INDEX,
    NAME,
    BUS_ID,
    TEMPERATURE,
    POWER,
    MEMORY,
    METER,
    BUSY,
    STATE,
    CLOCK,
    THROTTLE,
    FAN,
    ERRORS,
    PCIE,
    LINKS,
    NUMA,
    HELD_BY,
    TREND,
    FIGURES
};

#define SUMMARY_RANK 11 /* the overview leaves the figures beyond this to the tab */

// clang-format off
static const struct figure figures[FIGURES] = {
    [INDEX] = {"GPU", "index", NULL, write_plain, 0},
    [NAME] = {"NAME", "name", NULL, write_plain, 7, .left = true},
    [BUS_ID] = {"BUS-ID", "bus_id", NULL, write_plain, 8, .left = true},
    [TEMPERATURE] = {"TEMP", "temperature_celsius", NULL, write_temperature, 4},
    [POWER] = {"POWER", "power_watts", "power_limit_watts", write_power, 6, 8},
    [MEMORY] = {"MEMORY", "memory_used_bytes", "memory_total_bytes", write_memory, 3, 8},
    [METER] = {"", "busy_percent", .rank = 9, 8, .optional = true},
    [BUSY] = {"BUSY", "busy_percent", NULL, write_busy, 1},
    [STATE] = {"STATE", "state", NULL, write_state, 5, .left = true},
    [CLOCK] = {"CLOCK", "clock_hertz", NULL, write_plain, 14, .optional = true},
    [THROTTLE] = {"THROTTLE", "throttle_reasons", NULL, write_throttle, 10, 0, true, true},
    [FAN] = {"FAN", "fan_rpm", "fan_percent", write_fan, 16, 4, .optional = true},
    [ERRORS] = {"ECC", "ecc_corrected_errors", "ecc_uncorrected_errors", write_errors, 12,
        .optional = true},
    [PCIE] = {"PCIE", "pcie_width", "pcie_max_width", write_pcie, 13, .optional = true},
    [LINKS] = {"LINKS", "peer_links_up", "peer_links", write_links, 15, .optional = true},
    [NUMA] = {"NUMA", "numa_node", NULL, write_plain, 17, .optional = true},
    [HELD_BY] = {"HELD BY", "held_by", NULL, write_holders, 2, 10, .left = true},
    [TREND] = {"", "busy_percent", .rank = 11, 14, .optional = true},
};
// clang-format on

struct card_table {
    struct ui *ui;
    struct list *list;
    int last_rank;
    int widths[FIGURES]; /* 0 for those that are left out */
    int gap;
};

static struct subject card_on(const struct card_table *table, size_t line)
{
    const struct view *view = &table->list->view;
    return (struct subject){table->ui, table->list->relation, view_key(view, line),
                            view_record(view, line)};
}

/* 0 for an optional figure that no card has. */
static int width_needed(const struct card_table *table, const struct figure *figure)
{
    char text[FIGURE_SIZE];
    int width = MAX(figure->least_width, (int)strlen(figure->header));
    bool seen = !figure->optional;
    for (size_t line = 0; line < table->list->count; line++) {
        struct subject card = card_on(table, line);
        seen |=
            subject_value(card, figure->column).known || subject_value(card, figure->second).known;
        if (!figure->write)
            continue;
        figure->write(text, card, figure);
        width = MAX(width, text_width(&table->ui->canvas, text));
    }
    return seen ? width : 0;
}

static void widen_to(int *width, int wanted, int *room)
{
    int more = *width ? CLAMP(wanted - *width, 0, *room) : 0;
    *width += more;
    *room -= more;
}

/* Names may be cut, and get more room once the main figures have theirs. Numbers are never cut. */
static void lay_out_cards(struct card_table *table, int width)
{
    int room = width + 1, shown = 0, needed[FIGURES] = {0}, *widths = table->widths;
    for (int rank = 0; rank <= table->last_rank; rank++) {
        int i = 0;
        while (figures[i].rank != rank)
            i++;
        needed[i] = width_needed(table, &figures[i]);
        int first = i == HELD_BY ? figures[i].least_width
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
    const struct figure *figure = &figures[which];
    const struct field *field = relation_field(list->relation, figure->column);
    struct pen pen = pen_in(&table->ui->canvas, rect);
    if (which == TREND)
        pen_right(&pen, STYLE_DIM,
                  FORMAT(label, "BUSY over %s", ui_span(span, table->ui, rect.width)));
    if (!figure->write || !field)
        return;
    pen.bold = field == list->order.field && (which != INDEX || list->order.reversed);
    pen.x = figure->left ? pen.x : pen.end - (int)strlen(figure->header);
    pen_text(&pen, pen.bold ? STYLE_ACCENT : STYLE_HEADER, figure->header);
    if (pen.bold)
        canvas_put(pen.canvas, pen.x, pen.y,
                   order_descends(&list->order) ? SYMBOL(U'▾', 'v') : SYMBOL(U'▴', '^'),
                   STYLE_ACCENT);
    if (table->last_rank > SUMMARY_RANK)
        ui_hotspot(table->ui, (struct hotspot){rect, HOT_HEADER, list, .field = field});
}

static void draw_figure(const struct card_table *table, int which, struct subject card,
                        struct rect rect)
{
    char text[FIGURE_SIZE];
    struct pen pen = pen_in(&table->ui->canvas, rect);
    /* Where there is no room for the state, trouble takes the holders' place. */
    if (which == HELD_BY && !table->widths[STATE] && !equals(text_of(card, "state"), "available"))
        which = STATE;
    const struct figure *figure = &figures[which];
    struct value value = subject_value(card, figure->column);
    if (figure->write) {
        enum style style = figure->write(text, card, figure);
        if (figure->left)
            pen_text(&pen, style, text);
        else
            pen_right(&pen, style, text);
    } else if (which == TREND) {
        struct graph graph = subject_graph(card, figure->column, STYLE_CPU);
        graph.bare = true;
        draw_graph(pen.canvas, rect, &graph);
    } else if (value.known) {
        draw_meter(pen.canvas, rect, &(struct segment){value.number / 100, STYLE_CPU}, 1);
    }
}

static void draw_card_line(const struct card_table *table, size_t line, struct rect rect)
{
    for (int i = 0; i < FIGURES && !rect_is_empty(rect); i++) {
        if (!table->widths[i])
            continue;
        struct rect cell = cut_left(&rect, table->widths[i]);
        cut_left(&rect, table->gap);
        if (line == HEADER)
            draw_heading(table, i, cell);
        else
            draw_figure(table, i, card_on(table, line), cell);
    }
}

static struct panel draw_cards_panel(const struct card_table *table, struct rect rect, bool focused)
{
    size_t count = table->list->count, idle = 0, busy = 0;
    for (size_t line = 0; line < count; line++) {
        idle += is_free(card_on(table, line));
        busy += subject_value(card_on(table, line), "busy_percent").number >= 5;
    }
    struct panel panel = draw_panel(&table->ui->canvas, rect, "Accelerators", focused);
    pen_format(&panel.top, STYLE_DIM, "%zu ", count);
    if (busy)
        pen_format(&panel.top, STYLE_CPU, " %zu busy ", busy);
    if (idle)
        pen_format(&panel.top, STYLE_GOOD, " %zu free ", idle);
    return panel;
}

/* The chosen card's note, or else the first there is, or else why a main figure is unknown. */
static void explain_cards(const struct card_table *table, struct pen *bottom)
{
    const struct list *list = table->list;
    for (size_t step = 0; step < list->count; step++) {
        char index[NUMBER_SIZE];
        struct subject card = card_on(table, (list->selected + step) % list->count);
        if (!*text_of(card, "note"))
            continue;
        pen_format(bottom, state_style(text_of(card, "state")), " GPU %s: %s ",
                   subject_text(index, card, "index"), text_of(card, "note"));
        return;
    }
    static const int main_figures[] = {BUSY, MEMORY, TEMPERATURE, POWER, HELD_BY};
    array_each(which, main_figures) {
        const struct field *field =
            relation_field(list->relation, *which == HELD_BY ? "holders" : figures[*which].column);
        const char *reason = field ? field_excuse(table->ui->shown, field) : NULL;
        if (!reason || !table->widths[*which])
            continue;
        pen_format(bottom, STYLE_DIM, " %s: %s ", figures[*which].header, reason);
        return;
    }
}

typedef VECTOR(size_t) line_vector;

/* Where not all cards fit, the free ones are only named, unless there are no others. */
static void choose_lines(const struct card_table *table, size_t rows, line_vector *lines,
                         struct buffer *left_out)
{
    size_t count = table->list->count;
    bool any_taken = false;
    for (size_t line = 0; line < count; line++)
        any_taken |= !is_free(card_on(table, line));
    for (size_t line = 0; line < count; line++) {
        char index[NUMBER_SIZE];
        if (count > rows && any_taken && is_free(card_on(table, line)))
            buffer_printf(left_out, "%s%s", left_out->length ? "," : "free: ",
                          subject_text(index, card_on(table, line), "index"));
        else
            vector_push(lines, line);
    }
}

static double interest_of(struct subject card)
{
    enum style style = state_style(text_of(card, "state"));
    return style == STYLE_WARNING || style == STYLE_CRITICAL
               ? INFINITY
               : subject_value(card, "busy_percent").number;
}

/* Those in trouble stay, and then the busiest. */
static void keep_at_most(const struct card_table *table, line_vector *lines, size_t most)
{
    while (lines->count > most) {
        size_t dullest = 0;
        for (size_t i = 1; i < lines->count; i++)
            if (interest_of(card_on(table, lines->items[i])) <=
                interest_of(card_on(table, lines->items[dullest])))
                dullest = i;
        vector_remove(lines, dullest);
    }
}

/* Short of lines, the cards go side by side, with fewer figures. */
static void draw_summary(struct card_table *table, struct rect *rect)
{
    struct buffer left_out = {0};
    line_vector lines = {0};
    size_t rows =
        (size_t)MAX(MIN(rect->height - LEAST_PROCESS_LINES, rect->height * 3 / 5) - FRAME, 0);
    choose_lines(table, rows, &lines, &left_out);
    size_t most_columns = (size_t)MAX((rect->width - 2) / (LEAST_TABLE_WIDTH + 2), 1);
    size_t columns = CLAMP(rows ? (lines.count + rows - 1) / rows : 1, 1, most_columns);
    rows = MIN(rows, (lines.count + columns - 1) / columns);
    if (lines.count > rows * columns)
        buffer_printf(&left_out, "%s%zu more in the Accelerators tab", left_out.length ? "; " : "",
                      lines.count - rows * columns);
    keep_at_most(table, &lines, rows * columns);

    struct panel panel =
        draw_cards_panel(table, cut_top(rect, rows ? (int)rows + FRAME : 2), false);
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

/* Tells the list which of its columns are in sight, for the help and the keys that sort. */
static void mark_shown(const struct card_table *table)
{
    vector_each(column, &table->list->columns) {
        const char *name = column->field->column->name;
        column->shown = false;
        for (int i = 0; i < FIGURES; i++)
            column->shown |= table->widths[i] && equals(name, figures[i].column);
    }
}

static void draw_cards(struct ui *ui, struct list *list, struct rect rect, bool focused)
{
    char note[160];
    struct card_table table = {ui, list, FIGURES - 1};
    if (!list->count || rect.height <= FRAME || rect.width < 24) {
        list_draw(ui, list, rect, focused);
        return;
    }
    struct panel panel = draw_cards_panel(&table, rect, focused);
    ui_hotspot(ui, (struct hotspot){rect, HOT_LIST, list});
    lay_out_cards(&table, panel.inside.width);
    mark_shown(&table);
    draw_card_line(&table, HEADER, cut_top(&panel.inside, 1));

    size_t rows = (size_t)(list->rows_shown = panel.inside.height);
    list->top = MIN(list->top, list->count > rows ? list->count - rows : 0);
    list->top =
        CLAMP(list->top, list->selected >= rows ? list->selected - rows + 1 : 0, list->selected);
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

/* When a card stops answering, how it got there says more than the reason for the gap. */
static void draw_past(struct subject card, const char *title, const char *column,
                      struct graph graph, struct rect rect)
{
    bool has_past = false;
    for (int back = graph_samples(&card.ui->canvas, rect.width - 4); back-- > 0;)
        has_past |= !isnan(history_value(graph.history, graph.series, back));
    if (!has_past || subject_value(card, column).known) {
        draw_graph_panel(card, title, column, graph, rect);
        return;
    }
    struct panel panel = draw_panel(&card.ui->canvas, rect, title, false);
    pen_text(&panel.top, STYLE_DIM, "- ");
    draw_graph(&card.ui->canvas, panel.inside, &graph);
    note_span(card.ui, &panel);
}

/* `title` replaces the first panel's, unless it is NULL. */
static void draw_card_graphs(struct subject card, const char *title, struct rect band)
{
    static const struct {
        const char *title, *column, *limit;
        enum style style;
    } graphs[] = {{"Busy", "busy_percent", NULL, STYLE_CPU},
                  {"Memory", "memory_used_bytes", "memory_total_bytes", STYLE_MEMORY},
                  {"Power", "power_watts", "power_limit_watts", STYLE_OUT},
                  {"Temperature", "temperature_celsius", NULL, STYLE_KERNEL}};
    int count = CLAMP(band.width / 25, 1, (int)COUNT_OF(graphs));
    for (int i = 0; i < count; i++) {
        struct graph graph = subject_graph(card, graphs[i].column, graphs[i].style);
        graph.top = subject_value(card, graphs[i].limit).number;
        graph.least_top = equals(graphs[i].column, "memory_used_bytes") ? graph.least_top : 100;
        draw_past(card, i || !title ? graphs[i].title : title, graphs[i].column, graph,
                  cut_left(&band, band.width / (count - i)));
    }
}

/* Each card's utilisation, in the lines that nothing else needs. */
static void draw_every_graph(struct ui *ui, struct list *list, struct rect *rect, int spare_lines)
{
    struct card_table table = {ui, list};
    int count = (int)list->count, most_across = MAX(rect->width / 25, 1);
    int down = MAX((count + most_across - 1) / most_across, 1), across = (count + down - 1) / down;
    int height = MIN(spare_lines / down, 7);
    struct rect row = {0};
    for (int i = 0; i < count && count > 1 && height >= 4; i++) {
        char index[NUMBER_SIZE], title[64];
        struct subject card = card_on(&table, (size_t)i);
        row = i % across ? row : cut_top(rect, height);
        draw_past(card, FORMAT(title, "GPU %s busy", subject_text(index, card, "index")),
                  "busy_percent", subject_graph(card, "busy_percent", STYLE_CPU),
                  cut_left(&row, row.width / (across - i % across)));
    }
}

static void enter_holder(struct ui *ui)
{
    if (has_process(ui))
        open_process(ui, selected_process(ui));
    else if (ui_list(ui)->count && relation_field(ui_list(ui)->relation, "pid"))
        ui_say(ui, "Its process is not in sight from here");
}

/* One card's page. */

static void open_card(struct ui *ui, struct page *page)
{
    page_add_list(ui, page, "Holders", "accelerator_clients", HOLDER_COLUMNS)->empty =
        "No process is known to hold it";
    page_add_list(ui, page, "MIG instances", "accelerator_instances",
                  "instance,name,memory_used_bytes,memory_total_bytes")
        ->optional = true;
}

/* The rows of a card's clients and instances have its key's id. */
static void keep_rows_of(struct ui *ui, struct list *list, struct key card)
{
    struct key selected = list->selected_key;
    struct view *view = &list->view;
    size_t kept = 0;
    list_refresh(ui, list);
    for (size_t line = 0; line < view->lines.count; line++)
        if (view_key(view, line).id == card.id)
            view->lines.items[kept++] = view->lines.items[line];
    list->count = view->lines.count = kept;
    if (!list->pinned || !view_find(view, selected, &list->selected))
        list->selected = 0;
    if (kept)
        list->selected_key = view_key(view, list->selected);
}

/* Writes on, and takes another line off the rectangle when one is full. */
static void add_fact(struct pen *pen, struct rect *rect, const char *label, enum style style,
                     const char *text)
{
    if (equals(text, "-") || pen_figure(pen, label, style, text))
        return;
    *pen = pen_in(pen->canvas, cut_top(rect, 1));
    pen_figure(pen, label, style, text);
}

static void draw_card_facts(struct subject card, struct rect *rect)
{
    static const struct figure facts[] = {
        {"bus", "bus_id", NULL, write_plain},
        {"temperature", "temperature_celsius", NULL, write_temperature},
        {"power", "power_watts", "power_limit_watts", write_power},
        {"memory", "memory_used_bytes", "memory_total_bytes", write_memory},
        {"clock", "clock_hertz", NULL, write_plain},
        {"memory clock", "memory_clock_hertz", NULL, write_plain},
        {"throttle", "throttle_reasons", NULL, write_throttle},
        {"fan", "fan_rpm", "fan_percent", write_fan},
        {"ECC corrected/not", "ecc_corrected_errors", "ecc_uncorrected_errors", write_errors},
        {"PCIe", "pcie_width", "pcie_max_width", write_pcie},
        {"links up", "peer_links_up", "peer_links", write_links},
        {"NUMA node", "numa_node", NULL, write_plain},
        {"driver", "driver", NULL, write_plain},
        {"version", "driver_version", NULL, write_plain},
        {"runtime", "runtime_version", NULL, write_plain},
        {"firmware", "firmware_version", NULL, write_plain},
    };
    char text[FIGURE_SIZE];
    struct canvas *canvas = &card.ui->canvas;
    struct rect inside = {rect->x + 2, rect->y + 1, rect->width - 4, rect->height - FRAME - 3};
    struct pen pen = {canvas};
    if (inside.height < 1 || inside.width < 20)
        return;
    array_each(fact, facts) {
        enum style style = fact->write(text, card, fact);
        add_fact(&pen, &inside, fact->header, style, text);
    }
    draw_paragraph(canvas, &inside, state_style(text_of(card, "state")), text_of(card, "note"), 0,
                   2);
    struct panel panel =
        draw_panel(canvas, cut_top(rect, inside.y - rect->y + 1), text_of(card, "name"), false);
    pen_format(&panel.top, state_style(text_of(card, "state")), "%s ", text_of(card, "state"));
}

static void draw_card(struct ui *ui, struct page *page, struct rect rect)
{
    struct subject card = subject_of(ui, "accelerators", page->subject);
    for (int i = 0; i < page->list_count; i++)
        keep_rows_of(ui, page->lists[i], page->subject);
    draw_card_graphs(card, NULL, cut_top(&rect, band_height(rect) * 4 / 5));
    if (card.record.now)
        draw_card_facts(card, &rect);
    stack_lists(ui, page, rect);
}

static void enter_from_card(struct ui *ui, struct page *page)
{
    enter_holder(ui);
}

static const struct screen card_screen = {"Accelerator", "accelerators", open_card, draw_card,
                                          enter_from_card};

/* The tab. */

enum {
    CARDS,
    HOLDERS
};

static void open_accelerators(struct ui *ui, struct page *page)
{
    struct list *list = page_add_list(ui, page, "Accelerators", "accelerators", NULL);
    field_vector fields = {0};
    if (list->relation)
        relation_all_fields(list->relation, &fields);
    list_use_fields(list, &fields);
    vector_free(&fields);

    list = page_add_list(ui, page, "Holders", "accelerator_clients", "index," HOLDER_COLUMNS);
    list->empty = "No process is known to hold one";
}

static void draw_absence(struct ui *ui, struct rect rect)
{
    const struct table *table = snapshot_table(ui->shown, "accelerators");
    const char *reason = table ? table_reason(table, WHOLE_TABLE) : "Not collected";
    struct panel panel = draw_panel(&ui->canvas, rect, "Accelerators", false);
    draw_paragraph(&ui->canvas, &panel.inside, STYLE_DIM,
                   reason ? reason
                          : "No GPU, NPU or other accelerator is on the PCI bus. A management "
                            "controller's or a hypervisor's display chip does not count. In a "
                            "virtual machine, a card shows only if it is passed through.",
                   0, panel.inside.height);
}

static void draw_accelerators(struct ui *ui, struct page *page, struct rect rect)
{
    char index[NUMBER_SIZE], title[64];
    struct list *cards = page->lists[CARDS], *holders = page->lists[HOLDERS];
    struct subject card = selected_subject(ui, cards);
    list_refresh(ui, holders);
    cards->rows_shown = holders->rows_shown = 0;
    cards->empty = "Nothing that the screen is narrowed to holds one";
    if (!table_size(snapshot_table(ui->shown, "accelerators"))) {
        draw_absence(ui, rect);
        return;
    }
    if (rect.height < 13) {
        if (page->focus == CARDS)
            draw_cards(ui, cards, rect, true);
        else
            list_draw(ui, holders, rect, true);
        return;
    }
    /* The graphs give way to the first eight cards, and further cards to the graphs. */
    int most_rows = MAX(rect.height - 13, MIN(8, rect.height - 2 * FRAME - 1));
    int rows = CLAMP((int)cards->count, 1, most_rows);
    int graph_lines = band_height(rect) * 4 / 5;
    draw_cards(ui, cards, cut_top(&rect, rows + FRAME), page->focus == CARDS);
    if (card.record.now && rect.height - graph_lines > FRAME) {
        FORMAT(title, "GPU %s busy", subject_text(index, card, "index"));
        draw_card_graphs(card, title, cut_top(&rect, graph_lines));
        draw_every_graph(ui, cards, &rect, rect.height - FRAME - (int)CLAMP(holders->count, 1, 16));
    }
    list_draw(ui, holders, rect, page->focus == HOLDERS);
}

static void enter_from_tab(struct ui *ui, struct page *page)
{
    char index[NUMBER_SIZE], label[PROCESS_LABEL_SIZE];
    struct subject card = selected_subject(ui, page->lists[CARDS]);
    if (page->focus == HOLDERS)
        enter_holder(ui);
    else if (card.record.now)
        ui_open(ui, &card_screen, card.key,
                FORMAT(label, "GPU %s", subject_text(index, card, "index")));
}

const struct screen accelerators_screen = {"Accelerators", "accelerators", open_accelerators,
                                           draw_accelerators, enter_from_tab};
