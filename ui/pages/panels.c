/* Parts shared by the pages. */
#include "ui/pages/pages.h"

#define LEAST_RATE_SCALE 65536
#define LIST_BORDER_LINES 3 /* two borders and a header */

const struct page_ops *const tab_registry[] = {
    &overview_page, &processes_page, &containers_page, &accelerators_page, &disks_page,
    &network_page,  &counters_page,  &events_page,     &cpus_page,         &trace_page,
    NULL,
};

const struct flow disk_flow = {"read", "read_bytes_per_second", "write", "write_bytes_per_second"};
const struct flow network_flow = {"rx", "receive_bytes_per_second", "tx",
                                  "transmit_bytes_per_second"};
const struct flow system_disk_flow = {"read", "disk_read_bytes_per_second", "write",
                                      "disk_write_bytes_per_second"};
const struct flow system_network_flow = {"rx", "network_receive_bytes_per_second", "tx",
                                         "network_transmit_bytes_per_second"};

struct shown_row find_row(struct ui *ui, const char *table, struct key key)
{
    struct shown_row row = {ui, schema_relation(ui->schema, table), key};
    if (row.relation)
        row.pair = row_pair_find(ui->shown, row.relation->slot, key);
    return row;
}

struct shown_row system_row(struct ui *ui)
{
    return find_row(ui, "system", (struct key){0});
}

struct shown_row selected_row(struct ui *ui, struct list *list)
{
    list_refresh(ui, list);
    return (struct shown_row){ui, list->relation, list->selected_key, list_selected_pair(list)};
}

struct value row_fetch(struct shown_row row, const char *name)
{
    const struct field *field = relation_field(row.relation, name);
    request_field(&row.ui->request, field);
    return field_value(row.ui->shown, field, row.pair);
}

const char *row_fetch_text(char out[NUMBER_SIZE], struct shown_row row, const char *name)
{
    const struct field *field = relation_field(row.relation, name);
    return field ? with_unit(out, field->column, row_fetch(row, name)) : "-";
}

struct graph row_graph(struct shown_row row, const char *name, enum style style)
{
    const struct field *field = relation_field(row.relation, name);
    struct series_store *store = &row.ui->series;
    bool is_percent = field && field->column->unit == UNIT_PERCENT;
    return (struct graph){store, series_get(store, field, row.key), .style = style,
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

/* Returns its width, and writes it if there is a pen. */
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

/* Where room is short, "read 50.0M/s" becomes "r 50.0M/s" and then "r 50.0M". */
void pen_flow(struct pen *pen, struct shown_row row, const struct flow *flow)
{
    const int steady_room =
        27; /* holds the full labels at any figures, so that they do not flicker */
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
    out.downward = true;
    if (rect.height >= 3) {
        draw_graph(&row.ui->canvas, cut_bottom(&rect, rect.height / 2), &out);
    } else { /* too low for two: one graph of their sum */
        in.plus = out.series;
        in.style = STYLE_ACCENT;
    }
    draw_graph(&row.ui->canvas, rect, &in);
}

void note_span(const struct ui *ui, struct panel *panel)
{
    char span[NUMBER_SIZE];
    panel_note(&panel->bottom, STYLE_DIM, ui_span(span, ui, panel->inside.width));
}

/* In place of a graph that has nothing to show, says why. */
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

void stack_lists(struct ui *ui, struct page *page, struct rect rect)
{
    int wanted[PAGE_LISTS] = {0}, heights[PAGE_LISTS] = {0}, left = rect.height, last = page->focus;
    for (int step = 0; step < page->list_count; step++) {
        int i = (page->focus + step) % page->list_count; /* the focused one is served first */
        struct list *list = page->lists[i];
        list_refresh(ui, list);
        list->rows_shown = 0;
        if (step && (left <= LIST_BORDER_LINES || (list->optional && !list->count)))
            continue;
        wanted[i] = LIST_BORDER_LINES + (int)CLAMP(list->count, 1, 1000);
        left -= heights[i] = MIN(LIST_BORDER_LINES + 1, left);
        last = MAX(last, i);
    }
    for (bool growing = true; growing;) {
        growing = false;
        for (int i = 0; i < page->list_count && left > 0; i++) {
            bool grows = heights[i] < wanted[i];
            heights[i] += grows;
            left -= grows;
            growing |= grows;
        }
    }
    heights[last] += left;
    for (int i = 0; i < page->list_count; i++)
        if (heights[i])
            list_draw(ui, page->lists[i], cut_top(&rect, heights[i]), i == page->focus);
}

void draw_focused_list(struct ui *ui, struct page *page, struct rect rect, char key)
{
    char note[64];
    struct list *list = page->lists[page->focus];
    for (int i = 0; i < page->list_count; i++)
        page->lists[i]->rows_shown = 0;
    list_draw(ui, list, rect, true);
    struct rect corner = {rect.x + rect.width / 2, rect.y, rect.width / 2 - 1,
                          rect.height >= 4 && !list->filter.words};
    struct pen top = pen_in(&ui->canvas, corner);
    if (panel_note(
            &top, STYLE_ACCENT,
            FORMAT(note, "%c: %s", key, page->lists[(page->focus + 1) % page->list_count]->title)))
        ui_hotspot(ui, (struct hotspot){corner, HOT_KEY, .key = key});
}
