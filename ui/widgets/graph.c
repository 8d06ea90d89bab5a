#include "ui/widgets/graph.h"

#include <math.h>

#include "ui/widgets/widgets.h"
#include "ui/widgets/zoomed_series.h"

#define BRAILLE 0x2800
#define DOT_ROWS 4

int graph_length(int screen_width)
{
    return screen_width < 110 ? 60 : screen_width < 200 ? 120 : 180;
}

static int dots_across(const struct canvas *canvas, int width)
{
    return canvas->ascii ? width : 2 * width;
}

static double dot_value(const struct series_store *store, const struct series *series, int back,
                        int dots)
{
    return store->span_ns ? zoomed_value(store, series, back, dots)
                          : series_part(store, series, back, dots);
}

/* `dots` is the graph's width in dots. */
static double graph_value(const struct graph *graph, int back, int dots)
{
    double extra = dot_value(graph->store, graph->plus, back, dots);
    return dot_value(graph->store, graph->series, back, dots) + (isnan(extra) ? 0 : extra);
}

static double highest_value(const struct graph *graph, int dots)
{
    double most = 0;
    for (int back = 0; back < dots; back++)
        most = fmax(most, graph_value(graph, back, dots));
    return most;
}

/* The scale: a round number at or above every visible value, so that it seldom changes. */
static double choose_top(const struct graph *graph, int samples)
{
    if (graph->top > 0 || !graph->series)
        return graph->top;
    double most = highest_value(graph, samples), top = MAX(graph->least_top, 1);
    bool is_percent = graph->series->field->column->unit == UNIT_PERCENT;
    while (top * (is_percent ? 1.02 : 0.95) < most)
        top *= 2;
    return top;
}

double graph_top(const struct canvas *canvas, const struct graph *graph, int width)
{
    return choose_top(graph, dots_across(canvas, width));
}

double graph_peak(const struct canvas *canvas, const struct graph *graph, int width)
{
    return highest_value(graph, dots_across(canvas, width));
}

bool graph_has_values(const struct graph *graph)
{
    return !isnan(graph_value(graph, 0, 1)) || !isnan(graph_value(graph, 1, 1));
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
    int per_cell = dots_across(canvas, 1), dots = dots_across(canvas, rect.width);
    for (int column = 0; column < rect.width; column++) {
        double newer = graph_value(graph, column * per_cell, dots);
        double older = graph_value(graph, column * per_cell + per_cell - 1, dots);
        int left = dots_for(older, top, rect.height), right = dots_for(newer, top, rect.height);
        bool idle = !(fmax(older, newer) > top / 500);
        for (int row = 0; row * DOT_ROWS < MAX(left, right); row++)
            canvas_put(canvas, rect.x + rect.width - 1 - column,
                       graph->downward ? rect.y + row : rect.y + rect.height - 1 - row,
                       dots_symbol(left - row * DOT_ROWS, right - row * DOT_ROWS, graph->downward),
                       idle ? STYLE_BORDER : graph->style);
    }
}

/* Marks the sample shown, where a zoomed graph goes on after it. */
static void draw_cursor(struct canvas *canvas, struct rect rect, const struct graph *graph)
{
    int back = graph->store->cursor_back * rect.width / ZOOMED_POINTS;
    if (back > 0 && rect.height > 1)
        canvas_fill(canvas,
                    (struct rect){rect.x + MAX(rect.width - 1 - back, 0), rect.y, 1, rect.height},
                    SYMBOL(U'│', '|'), STYLE_TITLE);
}

void draw_graph(struct canvas *canvas, struct rect rect, const struct graph *graph)
{
    if (rect_is_empty(rect) || !graph->series)
        return;
    double top = graph_top(canvas, graph, rect.width);
    draw_dots(canvas, rect, graph, top);
    draw_cursor(canvas, rect, graph);
    if (graph->without_scale)
        return;

    char scale[NUMBER_SIZE], cpus[NUMBER_SIZE];
    struct pen pen = pen_in(canvas, graph->downward ? cut_bottom(&rect, 1) : rect);
    with_unit(scale, graph->series->field->column, (struct value){.known = true, .number = top});
    if (graph->in_cpus)
        FORMAT(scale, "%s CPU%s", format_exact(cpus, top / 100, 2), top > 100 ? "s" : "");
    char *zero = strstr(scale, ".0");
    const char *rest = zero ? zero + 1 + strspn(zero + 1, "0") : NULL;
    if (zero && (*rest < '0' || *rest > '9'))
        memmove(zero, rest, strlen(rest) + 1);
    if (text_width(canvas, scale) * 2 <= rect.width)
        pen_format(&pen, STYLE_DIM, "%s ", scale);
}

void draw_sparkline(struct canvas *canvas, struct rect rect, const struct graph *graph)
{
    if (rect_is_empty(rect) || !graph->series)
        return;
    double top = choose_top(graph, rect.width);
    for (int back = 0; back < rect.width; back++) {
        double share = graph_value(graph, back, rect.width) / top;
        bool idle = share < 0.01;
        if (!isnan(share))
            canvas_put(canvas, rect.x + rect.width - 1 - back, rect.y,
                       idle ? dots_symbol(1, 1, false) : row_level_symbol(share),
                       idle ? STYLE_BORDER : graph->style);
    }
}

char *format_span(char out[NUMBER_SIZE], double seconds)
{
    if (seconds >= 1 && seconds < 119.5)
        return format_into(out, NUMBER_SIZE, "%.0fs", seconds);
    char *rest = format_duration(out, seconds < 1 ? seconds : round(seconds));
    rest += strspn(rest, "0123456789");
    if (strchr("mhd", *rest) && rest[1] == '0' && strspn(rest + 1, "0") == strlen(rest) - 2)
        rest[1] = '\0'; /* "5m00s" becomes "5m" */
    return out;
}

const char *graph_duration(char out[NUMBER_SIZE], const struct series_store *store,
                           int64_t interval_ns)
{
    char span[NUMBER_SIZE];
    format_span(span, series_span(store, interval_ns));
    return store->unread > 0
               ? format_into(out, NUMBER_SIZE, "%s, %.0f%% read", span, 100 - 100 * store->unread)
               : format_into(out, NUMBER_SIZE, "%s", span);
}
