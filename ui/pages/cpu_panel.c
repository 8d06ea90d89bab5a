/* The CPU panel: a graph, and each CPU as a bar or, when there are many, as one cell. */
#include "ui/pages/counters.h"

#define NARROWEST_BAR 13
#define MOST_BARS 32
#define MOST_NODE_LINES 8

struct cpu_load {
    int node, id;
    struct value busy;
    double user;
};

typedef VECTOR(struct cpu_load) load_vector;

static int compare_loads(const void *left, const void *right)
{
    const struct cpu_load *a = left, *b = right;
    return a->node != b->node ? COMPARE(a->node, b->node) : COMPARE(a->id, b->id);
}

static void read_loads(const struct ui *ui, load_vector *loads)
{
    const struct snapshot *snapshot = ui->shown;
    const struct relation *cpus = schema_relation(ui->schema, "cpus");
    const struct field *busy = relation_field(cpus, "busy_percent"),
                       *user = relation_field(cpus, "user_percent");
    const struct field *node = relation_field(cpus, "numa_node");
    struct view view = {0};
    view_build(&view, snapshot, &(struct query){cpus});
    vector_each(cpu, &view.rows)
        vector_push(loads,
                    (struct cpu_load){(int)field_value(snapshot, node, *cpu).number,
                                      (int)cpu->now->key.id, field_value(snapshot, busy, *cpu),
                                      field_value(snapshot, user, *cpu).number});
    view_free(&view);
}

static void draw_bar(struct canvas *canvas, struct rect rect, const struct cpu_load *load,
                     int id_width)
{
    char number[NUMBER_SIZE], text[NUMBER_SIZE + 1];
    struct pen id = pen_in(canvas, cut_left(&rect, id_width)),
               percent = pen_in(canvas, cut_right(&rect, 5));
    double busy = load->busy.number;
    pen_right(&id, STYLE_DIM, format_fixed(number, load->id, 0));
    pen_right(&percent, busy < 0.5 ? STYLE_DIM : STYLE_TEXT,
              load->busy.known ? FORMAT(text, "%s%%", format_fixed(number, busy, 0)) : "-");
    cut_left(&rect, 1);
    draw_meter(canvas, rect,
               (struct segment[]){{load->user / 100, STYLE_CPU},
                                  {(busy - load->user) / 100, STYLE_KERNEL}},
               2);
}

/* Draws at the bottom of `*rect`, and shrinks it. False if the bars need over `most_lines`. */
static bool draw_bars(struct canvas *canvas, struct rect *rect, const load_vector *loads,
                      int most_lines)
{
    int count = (int)loads->count, most_columns = MAX((rect->width + 2) / (NARROWEST_BAR + 2), 1);
    int columns = CLAMP((count + 3) / 4, CLAMP(count, 1, 2), most_columns);
    columns = MIN(columns, most_columns);
    if ((count + columns - 1) / columns > most_lines)
        columns = most_columns;
    int lines = (count + columns - 1) / columns;
    if (count > MOST_BARS || lines > most_lines)
        return false;

    char number[NUMBER_SIZE];
    int id_width = (int)strlen(format_fixed(number, loads->items[count - 1].id, 0));
    int pitch = (rect->width + 2) / columns;
    struct rect area = cut_bottom(rect, lines);
    for (int i = 0; i < count; i++)
        draw_bar(canvas,
                 (struct rect){area.x + i / lines * pitch, area.y + i % lines, pitch - 2, 1},
                 &loads->items[i], id_width);
    return true;
}

struct grid {
    bool by_node;
    int width, per_cell;
};

static size_t run_end(const load_vector *loads, size_t first, const struct grid *grid)
{
    size_t end = first;
    while (end < loads->count &&
           (!grid->by_node || loads->items[end].node == loads->items[first].node))
        end++;
    return end;
}

static int grid_lines(const load_vector *loads, const struct grid *grid)
{
    int lines = 0, per_line = grid->width * grid->per_cell;
    for (size_t first = 0, end; first < loads->count; first = end) {
        end = run_end(loads, first, grid);
        lines += ((int)(end - first) + per_line - 1) / per_line;
    }
    return lines;
}

static void draw_run(struct canvas *canvas, struct rect *area, const struct cpu_load *loads,
                     int count, const struct grid *grid)
{
    struct pen pen = {canvas};
    for (int first = 0; first < count; first += grid->per_cell) {
        if (pen_room(&pen) <= 0) {
            pen = pen_in(canvas, cut_top(area, 1));
            if (grid->by_node && first == 0)
                pen_format(&pen, STYLE_DIM, "n%d", loads->node);
            pen.x = pen.end - grid->width;
        }
        int members = MIN(grid->per_cell, count - first);
        double busy = 0;
        for (int i = first; i < first + members; i++)
            busy += loads[i].busy.number / members;
        pen_symbol(&pen,
                   busy < 3    ? STYLE_BORDER
                   : busy < 90 ? STYLE_CPU
                               : STYLE_WARNING,
                   loads[first].busy.known ? level_symbol(busy / 100) : SYMBOL('-', '-'));
    }
}

/* Returns how many CPUs share a cell. */
static int draw_cells(struct canvas *canvas, struct rect *rect, load_vector *loads, int most_lines)
{
    vector_sort(loads, compare_loads);
    int nodes = 1;
    for (size_t i = 1; i < loads->count; i++)
        nodes += loads->items[i].node != loads->items[i - 1].node;
    struct grid grid = {.by_node = nodes > 1 && nodes <= MIN(most_lines, MOST_NODE_LINES),
                        .per_cell = 1};
    grid.width = MAX(rect->width - (grid.by_node ? 3 : 0), 1);
    while (grid_lines(loads, &grid) > most_lines)
        grid.per_cell++;

    struct rect area = cut_bottom(rect, grid_lines(loads, &grid));
    for (size_t first = 0, end; first < loads->count; first = end) {
        end = run_end(loads, first, &grid);
        draw_run(canvas, &area, loads->items + first, (int)(end - first), &grid);
    }
    return grid.per_cell;
}

static void draw_shares(struct shown_row system, struct rect line)
{
    static const struct {
        const char *label, *name;
        enum style style;
    } shares[] = {
        {"user", "cpu_user_percent", STYLE_CPU},
        {"sys", "cpu_system_percent", STYLE_KERNEL},
        {"iowait", "cpu_iowait_percent", STYLE_WARNING},
        {"steal", "cpu_steal_percent", STYLE_WARNING},
        {"irq", "cpu_irq_percent", STYLE_KERNEL},
    };
    struct pen pen = pen_in(&system.ui->canvas, line);
    array_each(share, shares) {
        char text[NUMBER_SIZE];
        struct value value = row_fetch(system, share->name);
        bool roomy = line.width >= 46;
        pen_labeled(&pen, share->label, value.number < 0.5 ? STYLE_DIM : share->style,
                    roomy || !value.known ? row_fetch_text(text, system, share->name)
                                          : format_fixed(text, value.number, 0));
        pen.x -= !roomy;
    }
}

void draw_cpu_panel(struct ui *ui, struct rect rect)
{
    char text[NUMBER_SIZE], note[48];
    struct shown_row system = system_row(ui);
    struct panel panel = draw_panel(&ui->canvas, rect, "CPU", false);
    if (rect_is_empty(panel.inside))
        return;
    pen_format(&panel.top, STYLE_TEXT, "%s ", row_fetch_text(text, system, "cpu_percent"));
    pen_format(&panel.top, STYLE_DIM, "of %s ", row_fetch_text(text, system, "cpu_count"));
    note_ipc(&panel.top, system);
    if (row_fetch(system, "cpu_temperature_celsius").known)
        panel_note(&panel.top, STYLE_TEXT, row_fetch_text(text, system, "cpu_temperature_celsius"));
    if (row_fetch(system, "cpu_frequency_hertz").known)
        panel_note(&panel.top, STYLE_DIM, row_fetch_text(text, system, "cpu_frequency_hertz"));
    note_span(ui, &panel);

    draw_shares(system, cut_bottom(&panel.inside, 1));
    load_vector loads = {0};
    read_loads(ui, &loads);
    int most_lines = panel.inside.height - MAX(panel.inside.height / 3, 1);
    if (loads.count > 1 && most_lines > 0 &&
        !draw_bars(&ui->canvas, &panel.inside, &loads, most_lines)) {
        int per_cell = draw_cells(&ui->canvas, &panel.inside, &loads, most_lines);
        if (per_cell > 1)
            pen_text(&panel.bottom, STYLE_DIM, FORMAT(note, " %d CPUs per cell ", per_cell));
    }
    vector_free(&loads);

    struct graph graph = row_graph(system, "cpu_percent", STYLE_CPU);
    graph.top = 100;
    draw_graph(&ui->canvas, panel.inside, &graph);
}
