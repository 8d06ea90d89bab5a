#include "ui/pages/panels.h"

#define LEAST_RATE_SCALE 65536

const struct flow disk_flow = {"read", "read_bytes_per_second", "write", "write_bytes_per_second"};
const struct flow network_flow = {"rx", "receive_bytes_per_second", "tx",
                                  "transmit_bytes_per_second"};
static const struct flow system_disk_flow = {"read", "disk_read_bytes_per_second", "write",
                                             "disk_write_bytes_per_second"};
static const struct flow system_network_flow = {"rx", "network_receive_bytes_per_second", "tx",
                                                "network_transmit_bytes_per_second"};

struct graph row_graph(struct shown_row row, const char *name, enum style style)
{
    const struct field *field = relation_field(row.relation, name);
    struct series_store *store = ui_series(row.ui);
    bool is_percent = field && field->column->unit == UNIT_PERCENT;
    return (struct graph){store, series_to_draw(store, field, row.key), .style = style,
                          .least_top = is_percent ? 100 : LEAST_RATE_SCALE};
}

bool pen_field(struct pen *pen, struct shown_row row, const char *label, const char *name)
{
    char text[NUMBER_SIZE];
    const struct field *field = relation_field(row.relation, name);
    if (!field)
        return false;
    struct value value = row_fetch(row, name);
    bool rounds_to_zero = field->column->unit == UNIT_PERCENT && value.number < 0.5;
    return pen_labeled(pen, label,
                       rounds_to_zero ? STYLE_DIM : style_of_value(field->column, value),
                       with_unit(text, field->column, value));
}

void pen_usage(struct pen *pen, struct shown_row row, const char *label, const char *used,
               const char *limit)
{
    char amount[NUMBER_SIZE], most[NUMBER_SIZE], text[3 * NUMBER_SIZE];
    struct value bound = row_fetch(row, limit);
    FORMAT(text, "%s%s%s", row_fetch_text(amount, row, used), bound.known ? " of " : "",
           bound.known ? row_fetch_text(most, row, limit) : "");
    double percent = bound.number > 0 ? 100 * row_fetch(row, used).number / bound.number : 0;
    if (pen_labeled(pen, label, style_of_fill(percent, STYLE_TEXT), text) && pen->x - 2 < pen->end)
        canvas_put(pen->canvas, pen->x - 2, pen->y, BLANK, STYLE_TEXT);
}

/* Writes one rate with its label, and returns the width. A NULL pen only measures. */
static int flow_part(struct pen *pen, struct shown_row row, const char *label, const char *name,
                     enum style style, int shortening)
{
    char figure[NUMBER_SIZE];
    const char *text = row_fetch_text(figure, row, name);
    int letters = shortening > 0 && strlen(label) > 2 ? 1 : (int)strlen(label);
    int digits = (int)(shortening > 1 ? strcspn(text, "/") : strlen(text));
    if (pen) {
        pen_format(pen, style, "%.*s ", letters, label);
        pen_format(pen, row_fetch(row, name).number > 0 ? STYLE_TEXT : STYLE_DIM, "%.*s", digits,
                   text);
        pen_symbol(pen, STYLE_TEXT, BLANK);
    }
    return letters + 1 + digits;
}

/* If there is little room, "read 50.0M/s" becomes "r 50.0M/s" and then "r 50.0M". */
void pen_flow(struct pen *pen, struct shown_row row, const struct flow *flow)
{
    /* The full labels fit in this width with any values, so they do not change with the values. */
    const int steady_room = 27;
    for (int shortening = pen_room(pen) < steady_room; shortening <= 2; shortening++) {
        if (flow_part(NULL, row, flow->in_label, flow->in_column, STYLE_IN, shortening) + 1 +
                flow_part(NULL, row, flow->out_label, flow->out_column, STYLE_OUT, shortening) >
            pen_room(pen))
            continue;
        flow_part(pen, row, flow->in_label, flow->in_column, STYLE_IN, shortening);
        flow_part(pen, row, flow->out_label, flow->out_column, STYLE_OUT, shortening);
        return;
    }
}

void draw_flow_graph(struct shown_row row, const struct flow *flow, struct rect rect)
{
    struct graph in = row_graph(row, flow->in_column, STYLE_IN);
    struct graph out = row_graph(row, flow->out_column, STYLE_OUT);
    struct canvas *canvas = &row.ui->canvas;
    if (rect.height < 2) { /* no room for two graphs, so draw their sum */
        in.plus = out.series;
        in.style = STYLE_ACCENT;
        draw_graph(canvas, rect, &in);
        return;
    }
    struct rect below = cut_bottom(&rect, rect.height / 2);
    double share = (double)below.height / rect.height, peak = graph_peak(canvas, &out, rect.width);
    in.top = graph_top(canvas, &in, rect.width);
    while (in.top > 0 && in.top * share < peak)
        in.top *= 2;
    out.top = in.top * share;
    out.downward = out.without_scale = true;
    draw_graph(canvas, below, &out);
    draw_graph(canvas, rect, &in);
}

const char *ui_span(char out[NUMBER_SIZE], struct ui *ui)
{
    return graph_duration(out, ui_series(ui), ui_interval(ui));
}

void note_span(struct ui *ui, struct panel *panel)
{
    char span[NUMBER_SIZE];
    panel_note(&panel->bottom, STYLE_DIM, ui_span(span, ui));
}

/* If the value is missing, draws the reason in place of the graph and returns true. */
static bool draw_missing_reason(struct shown_row row, const char *name, struct rect rect)
{
    const struct field *field = relation_field(row.relation, name);
    const char *reason =
        field && row.pair.now ? field_missing_sentence(row.ui->shown, field) : NULL;
    if (!reason || row_fetch(row, name).known)
        return false;
    draw_paragraph(&row.ui->canvas, &rect, STYLE_DIM, reason, 0, rect.height);
    return true;
}

struct panel draw_flow_panel(struct shown_row row, const struct flow *flow, const char *title,
                             struct rect rect)
{
    struct panel panel = draw_panel(&row.ui->canvas, rect, title, false);
    struct pen figures = pen_room(&panel.top) >= 22
                             ? panel.top
                             : pen_in(panel.top.canvas, cut_top(&panel.inside, 1));
    pen_flow(&figures, row, flow);
    if (rect_is_empty(panel.inside) || draw_missing_reason(row, flow->in_column, panel.inside))
        return panel;
    draw_flow_graph(row, flow, panel.inside);
    note_span(row.ui, &panel);
    return panel;
}

struct panel draw_graph_panel(struct shown_row row, const char *title, const char *name,
                              struct graph graph, struct rect rect)
{
    char text[NUMBER_SIZE];
    struct panel panel = draw_panel(&row.ui->canvas, rect, title, false);
    const char *now = row_fetch_text(text, row, name);
    if (text_width(panel.top.canvas, now) < pen_room(&panel.top))
        pen_format(&panel.top, STYLE_TEXT, "%s ", now);
    if (!draw_missing_reason(row, name, panel.inside)) {
        draw_graph(&row.ui->canvas, panel.inside, &graph);
        note_span(row.ui, &panel);
    }
    return panel;
}

int band_height(struct rect page)
{
    return page.height < 13 || page.width < 24 ? 0 : CLAMP(page.height * 3 / 10 + 1, 6, 13);
}

struct traffic_source traffic_source(struct ui *ui)
{
    struct shown_row cgroup = scope_cgroup(ui);
    if (!cgroup.relation)
        return (struct traffic_source){system_row(ui), &system_disk_flow, &system_network_flow,
                                       "Network", "net"};
    bool by_tcp = equals(text_or(row_fetch(cgroup, "network").text, ""), "host");
    return (struct traffic_source){
        cgroup, &disk_flow, &network_flow, by_tcp ? "TCP" : "Network", by_tcp ? "tcp" : "net",
        true};
}
