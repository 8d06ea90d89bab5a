#include "ui/widgets/widgets.h"

#include <math.h>

#define BRAILLE 0x2800
#define DOT_ROWS 4

struct panel draw_panel(struct canvas *canvas, struct rect rect, const char *title, bool focused)
{
    if (rect.width < 4 || rect.height < 2)
        return (struct panel){.top = {canvas}, .bottom = {canvas}};
    enum style style = focused ? STYLE_ACCENT : STYLE_BORDER;
    int right = rect.x + rect.width - 1, bottom = rect.y + rect.height - 1;
    canvas_fill(canvas, (struct rect){rect.x, rect.y, rect.width, 1},
                SYMBOL(U'─', focused ? '=' : '-'), style);
    canvas_fill(canvas, (struct rect){rect.x, bottom, rect.width, 1}, SYMBOL(U'─', '-'), style);
    canvas_fill(canvas, (struct rect){rect.x, rect.y, 1, rect.height}, SYMBOL(U'│', '|'), style);
    canvas_fill(canvas, (struct rect){right, rect.y, 1, rect.height}, SYMBOL(U'│', '|'), style);
    canvas_put(canvas, rect.x, rect.y, SYMBOL(U'╭', '+'), style);
    canvas_put(canvas, right, rect.y, SYMBOL(U'╮', '+'), style);
    canvas_put(canvas, rect.x, bottom, SYMBOL(U'╰', '+'), style);
    canvas_put(canvas, right, bottom, SYMBOL(U'╯', '+'), style);

    struct panel panel = {
        .inside = {rect.x + 2, rect.y + 1, rect.width - 4, rect.height - 2},
        .top = pen_in(canvas, (struct rect){rect.x + 1, rect.y, rect.width - 2, 1}),
        .bottom = pen_in(canvas, (struct rect){rect.x + 1, bottom, rect.width - 2, 1}),
    };
    pen_format(&panel.top, STYLE_TITLE, " %s ", title);
    return panel;
}

bool panel_note(struct pen *border, enum style style, const char *text)
{
    char spaced[256];
    return *text && pen_right(border, style, FORMAT(spaced, " %s ", text));
}

bool pen_labeled(struct pen *pen, const char *label, enum style style, const char *value)
{
    if (text_width(pen->canvas, label) + (*label != '\0') + text_width(pen->canvas, value) >
        pen_room(pen))
        return false;
    pen_text(pen, STYLE_DIM, label);
    pen->x += *label != '\0';
    pen_text(pen, style, value);
    pen->x += 2;
    return true;
}

int paragraph_lines(const struct canvas *canvas, const char *text, int width, int most_lines)
{
    int lines = 0;
    for (; *text && lines < most_lines; lines++)
        text += wrap_length(canvas, text, width);
    return lines;
}

void draw_paragraph(struct canvas *canvas, struct rect *rect, enum style style, const char *text,
                    int indent, int most_lines)
{
    for (int left = MIN(most_lines, rect->height); *text && left > 0; left--) {
        struct pen pen = pen_in(canvas, cut_top(rect, 1));
        pen.x += indent;
        size_t length = left > 1 ? wrap_length(canvas, text, pen_room(&pen)) : strlen(text);
        pen_format(&pen, style, "%.*s", (int)length - (text[length - 1] == ' '), text);
        text += length;
    }
}

const char *with_unit(char out[NUMBER_SIZE], const struct column *column, struct value value)
{
    char digits[NUMBER_SIZE];
    if (!value.known || value.text)
        return value_brief(out, column, value);
    if (column->unit == UNIT_PERCENT)
        return format_into(out, NUMBER_SIZE, "%s%%",
                           format_fixed(digits, value.number,
                                        column->flags & COLUMN_TENTHS && value.number < 9.95));
    const char *suffix = column->unit == UNIT_CELSIUS ? "C" : "";
    if ((column_is_rate(column) || ends_with(column->name, "_per_second")) &&
        column->unit != UNIT_DECIMAL && value.number != 0)
        suffix = column->unit == UNIT_BYTES && value.number < 999.5 ? "B/s" : "/s";
    return format_into(out, NUMBER_SIZE, "%s%s", value_brief(digits, column, value), suffix);
}

enum style style_of_value(const struct column *column, struct value value)
{
    if (value.text || (value.known && column->unit == UNIT_ID && value.number != 0))
        return STYLE_TEXT;
    if (!value.known || fabs(value.number) < (column->unit == UNIT_PERCENT ? 0.05 : 1e-9))
        return STYLE_DIM;
    if (column->flags & COLUMN_WARN_NONZERO)
        return STYLE_WARNING;
    return column->flags & COLUMN_SATURATION ? style_of_fill(value.number, STYLE_TEXT) : STYLE_TEXT;
}

void draw_meter(struct canvas *canvas, struct rect rect, const struct segment *segments,
                size_t count)
{
    int width = rect.width, drawn = 0;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += segments[i].share;
        int end = (int)lround(CLAMP(sum, 0, 1) * width);
        canvas_fill(canvas, cut_left(&rect, end - drawn),
                    segments[i].faint ? SYMBOL(U'□', ':') : SYMBOL(U'■', '#'), segments[i].style);
        drawn = MAX(drawn, end);
    }
    canvas_fill(canvas, rect, SYMBOL(U'·', '.'), STYLE_BORDER);
}

struct symbol level_symbol(double share)
{
    int level = (int)lround(CLAMP(share, 0, 1) * 7);
    return SYMBOL(U'▁' + (uint32_t)level, "_.:-=*%#"[level]);
}

int graph_samples(const struct canvas *canvas, int width)
{
    return canvas->ascii ? width : 2 * width;
}

static double graph_value(const struct graph *graph, int back)
{
    double extra = series_value(graph->store, graph->plus, back);
    return series_value(graph->store, graph->series, back) + (isnan(extra) ? 0 : extra);
}

/* A round number at or above every value in sight, which seldom changes. */
static double choose_top(const struct graph *graph, int samples)
{
    double most = 0, top = MAX(graph->least_top, 1);
    for (int back = 0; back < samples; back++)
        most = fmax(most, graph_value(graph, back));
    bool is_percent = graph->series->field->column->unit == UNIT_PERCENT;
    while (top * (is_percent ? 1.02 : 0.95) < most)
        top *= 2;
    return top;
}

/* How many of a column's dots are set. Zero is one dot, so that it differs from unknown. */
static int dots_for(double value, double top, int height)
{
    return isnan(value)
               ? 0
               : (int)CLAMP(ceil(value / top * height * DOT_ROWS - 0.25), 1, height * DOT_ROWS);
}

static struct symbol dots_symbol(int left, int right, bool downward)
{
    static const uint32_t bits[2][DOT_ROWS] = {{0x01, 0x02, 0x04, 0x40}, {0x08, 0x10, 0x20, 0x80}};
    uint32_t code = BRAILLE;
    for (int dot = 0; dot < DOT_ROWS; dot++) {
        int row = downward ? dot : DOT_ROWS - 1 - dot;
        code |= (dot < left ? bits[0][row] : 0) | (dot < right ? bits[1][row] : 0);
    }
    return SYMBOL(code, (downward ? " '\"*#" : " _.:#")[CLAMP(right, 0, DOT_ROWS)]);
}

static void draw_dots(struct canvas *canvas, struct rect rect, const struct graph *graph,
                      double top)
{
    int per_cell = graph_samples(canvas, 1);
    for (int column = 0; column < rect.width; column++) {
        double newer = graph_value(graph, column * per_cell);
        double older = graph_value(graph, column * per_cell + per_cell - 1);
        int left = dots_for(older, top, rect.height), right = dots_for(newer, top, rect.height);
        bool idle = !(fmax(older, newer) > top / 500);
        for (int row = 0; row * DOT_ROWS < MAX(left, right); row++)
            canvas_put(canvas, rect.x + rect.width - 1 - column,
                       graph->downward ? rect.y + row : rect.y + rect.height - 1 - row,
                       dots_symbol(left - row * DOT_ROWS, right - row * DOT_ROWS, graph->downward),
                       idle ? STYLE_BORDER : graph->style);
    }
}

void draw_graph(struct canvas *canvas, struct rect rect, const struct graph *graph)
{
    if (rect_is_empty(rect) || !graph->series)
        return;
    double top = graph->top > 0 ? graph->top : choose_top(graph, graph_samples(canvas, rect.width));
    draw_dots(canvas, rect, graph, top);
    if (graph->without_scale)
        return;

    char scale[NUMBER_SIZE];
    struct pen pen = pen_in(canvas, graph->downward ? cut_bottom(&rect, 1) : rect);
    with_unit(scale, graph->series->field->column, (struct value){.known = true, .number = top});
    char *zero = strstr(scale, ".0");
    const char *rest = zero ? zero + 1 + strspn(zero + 1, "0") : NULL;
    if (zero && (*rest < '0' || *rest > '9'))
        memmove(zero, rest, strlen(rest) + 1);
    if (text_width(canvas, scale) * 2 <= rect.width)
        pen_format(&pen, STYLE_DIM, "%s ", scale);
}
