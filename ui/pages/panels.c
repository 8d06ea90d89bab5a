/* Parts shared by the pages. */
#include "ui/pages/pages.h"

#define LEAST_RATE_SCALE 65536
#define LIST_FRAME 3 /* two borders and a header */

const struct screen *const tab_screens[] = {
    &overview_screen,
    &processes_screen,
    &containers_screen,
    &accelerators_screen,
    &disks_screen,
    &network_screen,
    &counters_screen,
    &events_screen,
    &cpus_screen,
    &trace_screen,
    NULL,
};

const struct flow disk_flow = {"read", "read_bytes_per_second", "write", "write_bytes_per_second"};
const struct flow network_flow = {"rx", "receive_bytes_per_second", "tx",
                                  "transmit_bytes_per_second"};
const struct flow system_disk_flow = {"read", "disk_read_bytes_per_second", "write",
                                      "disk_write_bytes_per_second"};
const struct flow system_network_flow = {"rx", "network_receive_bytes_per_second", "tx",
                                         "network_transmit_bytes_per_second"};

struct subject subject_of(struct ui *ui, const char *table, struct key key)
{
    struct subject subject = {ui, schema_relation(ui->schema, table), key};
    if (subject.relation)
        subject.pair = row_pair_find(ui->shown, subject.relation->slot, key);
    return subject;
}

struct subject system_subject(struct ui *ui)
{
    return subject_of(ui, "system", (struct key){0});
}

struct subject selected_subject(struct ui *ui, struct list *list)
{
    list_refresh(ui, list);
    return (struct subject){ui, list->relation, list->selected_key, list_record(list)};
}

struct value subject_value(struct subject subject, const char *name)
{
    const struct field *field = relation_field(subject.relation, name);
    request_field(&subject.ui->request, field);
    return field_value(subject.ui->shown, field, subject.pair);
}

const char *subject_text(char out[NUMBER_SIZE], struct subject subject, const char *name)
{
    const struct field *field = relation_field(subject.relation, name);
    return field ? with_unit(out, field->column, subject_value(subject, name)) : "-";
}

struct graph subject_graph(struct subject subject, const char *name, enum style style)
{
    const struct field *field = relation_field(subject.relation, name);
    struct history *history = &subject.ui->history;
    bool is_percent = field && field->column->unit == UNIT_PERCENT;
    return (struct graph){history, history_series(history, field, subject.key), .style = style,
                          .least_top = is_percent ? 100 : LEAST_RATE_SCALE};
}

bool pen_field(struct pen *pen, struct subject subject, const char *label, const char *name)
{
    char text[NUMBER_SIZE];
    const struct field *field = relation_field(subject.relation, name);
    if (!field)
        return false;
    struct value value = subject_value(subject, name);
    bool rounds_to_zero = field->column->unit == UNIT_PERCENT && value.number < 0.5;
    return pen_figure(pen, label, rounds_to_zero ? STYLE_DIM : style_of_value(field->column, value),
                      with_unit(text, field->column, value));
}

void pen_use(struct pen *pen, struct subject subject, const char *label, const char *used,
             const char *limit)
{
    char amount[NUMBER_SIZE], most[NUMBER_SIZE], text[3 * NUMBER_SIZE];
    struct value bound = subject_value(subject, limit);
    FORMAT(text, "%s%s%s", subject_text(amount, subject, used), bound.known ? " of " : "",
           bound.known ? subject_text(most, subject, limit) : "");
    double percent =
        bound.number > 0 ? 100 * subject_value(subject, used).number / bound.number : 0;
    if (pen_figure(pen, label, style_of_fill(percent, STYLE_TEXT), text) && pen->x - 2 < pen->end)
        canvas_put(pen->canvas, pen->x - 2, pen->y, BLANK, STYLE_TEXT);
}

/* Returns its width, and writes it if there is a pen. */
static int flow_part(struct pen *pen, struct subject subject, const char *label, const char *name,
                     enum style style, int brevity)
{
    char figure[NUMBER_SIZE];
    const char *text = subject_text(figure, subject, name);
    int letters = brevity > 0 && strlen(label) > 2 ? 1 : (int)strlen(label);
    int digits = (int)(brevity > 1 ? strcspn(text, "/") : strlen(text));
    if (pen) {
        pen_format(pen, style, "%.*s ", letters, label);
        pen_format(pen, subject_value(subject, name).number > 0 ? STYLE_TEXT : STYLE_DIM, "%.*s",
                   digits, text);
        pen_symbol(pen, STYLE_TEXT, BLANK);
    }
    return letters + 1 + digits;
}

/* Where room is short, "read 50.0M/s" becomes "r 50.0M/s" and then "r 50.0M". */
void pen_flow(struct pen *pen, struct subject subject, const struct flow *flow)
{
    const int steady_room =
        27; /* holds the full labels at any figures, so that they do not flicker */
    for (int brevity = pen_room(pen) < steady_room; brevity <= 2; brevity++) {
        if (flow_part(NULL, subject, flow->in_label, flow->in_column, STYLE_IN, brevity) + 1 +
                flow_part(NULL, subject, flow->out_label, flow->out_column, STYLE_OUT, brevity) >
            pen_room(pen))
            continue;
        flow_part(pen, subject, flow->in_label, flow->in_column, STYLE_IN, brevity);
        flow_part(pen, subject, flow->out_label, flow->out_column, STYLE_OUT, brevity);
        return;
    }
}

void draw_flow_graph(struct subject subject, const struct flow *flow, struct rect rect)
{
    struct graph in = subject_graph(subject, flow->in_column, STYLE_IN);
    struct graph out = subject_graph(subject, flow->out_column, STYLE_OUT);
    out.hangs = true;
    if (rect.height >= 3) {
        draw_graph(&subject.ui->canvas, cut_bottom(&rect, rect.height / 2), &out);
    } else { /* too low for two: one graph of their sum */
        in.plus = out.series;
        in.style = STYLE_ACCENT;
    }
    draw_graph(&subject.ui->canvas, rect, &in);
}

void note_span(const struct ui *ui, struct panel *panel)
{
    char span[NUMBER_SIZE];
    panel_note(&panel->bottom, STYLE_DIM, ui_span(span, ui, panel->inside.width));
}

/* In place of a graph that has nothing to show, says why. */
static bool explain_absence(struct subject subject, const char *name, struct rect rect)
{
    const struct field *field = relation_field(subject.relation, name);
    const char *reason =
        field && subject.pair.now ? field_missing_sentence(subject.ui->shown, field) : NULL;
    if (!reason || subject_value(subject, name).known)
        return false;
    draw_paragraph(&subject.ui->canvas, &rect, STYLE_DIM, reason, 0, rect.height);
    return true;
}

struct panel draw_flow_panel(struct subject subject, const struct flow *flow, const char *title,
                             struct rect rect)
{
    struct panel panel = draw_panel(&subject.ui->canvas, rect, title, false);
    struct pen figures = pen_room(&panel.top) >= 22
                             ? panel.top
                             : pen_in(panel.top.canvas, cut_top(&panel.inside, 1));
    pen_flow(&figures, subject, flow);
    if (rect_is_empty(panel.inside) || explain_absence(subject, flow->in_column, panel.inside))
        return panel;
    draw_flow_graph(subject, flow, panel.inside);
    note_span(subject.ui, &panel);
    return panel;
}

struct panel draw_graph_panel(struct subject subject, const char *title, const char *name,
                              struct graph graph, struct rect rect)
{
    char text[NUMBER_SIZE];
    struct panel panel = draw_panel(&subject.ui->canvas, rect, title, false);
    const char *now = subject_text(text, subject, name);
    if (text_width(panel.top.canvas, now) < pen_room(&panel.top))
        pen_format(&panel.top, STYLE_TEXT, "%s ", now);
    if (!explain_absence(subject, name, panel.inside)) {
        draw_graph(&subject.ui->canvas, panel.inside, &graph);
        note_span(subject.ui, &panel);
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
        if (step && (left <= LIST_FRAME || (list->optional && !list->count)))
            continue;
        wanted[i] = LIST_FRAME + (int)CLAMP(list->count, 1, 1000);
        left -= heights[i] = MIN(LIST_FRAME + 1, left);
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
