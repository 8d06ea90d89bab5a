/* Parts shared by the pages. */
#include "ui/screens/screens.h"

#define LEAST_RATE_SCALE 65536
#define LIST_FRAME 3 /* two borders and a header */
#define MOST_ROWS_WITH_HISTORY 64

const struct screen *const tab_screens[] = {
    &overview_screen, &processes_screen, &cpus_screen, &disks_screen, &network_screen, NULL,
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
        subject.record = record_find(ui->shown, subject.relation->slot, key);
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
    return field_value(subject.ui->shown, field, subject.record);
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

void pen_flow(struct pen *pen, struct subject subject, const struct flow *flow)
{
    char in[NUMBER_SIZE], out[NUMBER_SIZE];
    const char *in_text = subject_text(in, subject, flow->in_column);
    const char *out_text = subject_text(out, subject, flow->out_column);
    /* "r" and "w" where "read" and "write" would not fit at the widest figures. */
    int letters = pen_room(pen) >= 27 || strlen(flow->in_label) <= 2 ? 8 : 1;
    if (pen_room(pen) < (int)(strlen(in_text) + strlen(out_text)) + MIN(letters, 2) * 2 + 3)
        return;
    pen_format(pen, STYLE_IN, "%.*s ", letters, flow->in_label);
    pen_format(pen, subject_value(subject, flow->in_column).number > 0 ? STYLE_TEXT : STYLE_DIM,
               "%s ", in_text);
    pen_format(pen, STYLE_OUT, "%.*s ", letters, flow->out_label);
    pen_text(pen, subject_value(subject, flow->out_column).number > 0 ? STYLE_TEXT : STYLE_DIM,
             out_text);
    pen_symbol(pen, STYLE_TEXT, BLANK);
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
        field && subject.record.now ? field_excuse(subject.ui->shown, field) : NULL;
    if (!reason || subject_value(subject, name).known)
        return false;
    while (*reason && rect.height > 0) {
        struct pen pen = pen_in(&subject.ui->canvas, cut_top(&rect, 1));
        size_t length = wrap_length(pen.canvas, reason, rect.width);
        pen_format(&pen, STYLE_DIM, "%.*s", (int)length - (reason[length - 1] == ' '), reason);
        reason += length;
    }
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

static void keep_series(struct ui *ui, const struct relation *relation, struct key key,
                        const char *const *names)
{
    for (; *names; names++)
        history_series(&ui->history, relation_field(relation, *names), key);
}

void keep_history(struct ui *ui)
{
    static const struct {
        const char *table;
        size_t most_rows;
        const char *columns[10];
    } kept[] = {
        {"system",
         1,
         {"cpu_percent", "memory_used_bytes", "cpu_pressure_percent", "io_pressure_percent",
          "disk_read_bytes_per_second", "disk_write_bytes_per_second",
          "network_receive_bytes_per_second", "network_transmit_bytes_per_second"}},
        {"cpus", 256, {"busy_percent"}},
        {"disks",
         MOST_ROWS_WITH_HISTORY,
         {"read_bytes_per_second", "write_bytes_per_second", "busy_percent"}},
        {"interfaces",
         MOST_ROWS_WITH_HISTORY,
         {"receive_bytes_per_second", "transmit_bytes_per_second"}},
        {"rdma_ports",
         MOST_ROWS_WITH_HISTORY,
         {"receive_bytes_per_second", "transmit_bytes_per_second"}},
    };
    array_each(entry, kept) {
        const struct relation *relation = schema_relation(ui->schema, entry->table);
        const struct table *table = relation ? ui->latest->now[relation->slot] : NULL;
        for (size_t i = 0; table && i < MIN(table->rows.count, entry->most_rows); i++)
            keep_series(ui, relation, table->rows.items[i]->key, entry->columns);
    }
}

void keep_process_history(struct ui *ui, struct record process)
{
    static const char *const columns[] = {"cpu_percent", "rss_bytes", "read_bytes_per_second",
                                          "write_bytes_per_second", NULL};
    const struct field *cpu = schema_field(ui->schema, "processes", "cpu_percent");
    if (field_value(ui->shown, cpu, process).number >= 1)
        keep_series(ui, cpu->relation, process.now->key, columns);
}
