/* The CPU panel: a graph, and each CPU as a bar or as one cell, or else each NUMA node as a bar. */
#include "ui/pages/counters.h"
#include "ui/pages/cpu_grid.h"

#define NARROWEST_BAR 13
#define NARROWEST_NODE_BAR 10
#define MOST_BARS 32
#define MOST_NODE_LINES 8

/* Draws at the bottom of `*rect`, and shrinks it. False if the bars need over `most_lines`. */
static bool draw_bars(struct canvas *canvas, struct rect *rect, const load_vector *loads,
                      const char *prefix, int most_lines)
{
    int narrowest = *prefix ? NARROWEST_NODE_BAR : NARROWEST_BAR;
    int count = (int)loads->count, most_columns = MAX((rect->width + 2) / (narrowest + 2), 1);
    int columns = CLAMP((count + 3) / 4, CLAMP(count, 1, 2), most_columns);
    columns = MIN(columns, most_columns);
    if ((count + columns - 1) / columns > most_lines)
        columns = most_columns;
    int lines = (count + columns - 1) / columns;
    if (count > MOST_BARS || lines > most_lines)
        return false;

    char number[NUMBER_SIZE];
    int id_width = 1;
    vector_each(load, loads)
        id_width = MAX(id_width, (int)(strlen(prefix) + strlen(format_fixed(number, load->id, 0))));
    int pitch = (rect->width + 2) / columns;
    struct rect area = cut_bottom(rect, lines);
    for (int i = 0; i < count; i++)
        draw_cpu_bar(canvas,
                     (struct rect){area.x + i / lines * pitch, area.y + i % lines, pitch - 2, 1},
                     &loads->items[i], prefix, id_width);
    return true;
}

struct grid {
    bool by_node;
    int width, per_cell;
};

static size_t run_end(const load_vector *loads, size_t first, const struct grid *grid)
{
    return grid->by_node ? node_end(loads, first) : loads->count;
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
        pen_symbol(&pen, busy < 3 ? STYLE_BORDER : STYLE_CPU,
                   loads[first].busy.known ? row_level_symbol(busy / 100) : SYMBOL('-', '-'));
    }
}

static struct grid plan_cells(const load_vector *loads, size_t nodes, int width, int most_lines)
{
    struct grid grid = {.by_node = nodes > 1 && nodes <= (size_t)MIN(most_lines, MOST_NODE_LINES),
                        .per_cell = 1};
    grid.width = MAX(width - (grid.by_node ? 3 : 0), 1);
    while (grid_lines(loads, &grid) > most_lines)
        grid.per_cell++;
    return grid;
}

static void draw_cells(struct canvas *canvas, struct rect *rect, const load_vector *loads,
                       const struct grid *grid)
{
    struct rect area = cut_bottom(rect, grid_lines(loads, grid));
    for (size_t first = 0, end; first < loads->count; first = end) {
        end = run_end(loads, first, grid);
        draw_run(canvas, &area, loads->items + first, (int)(end - first), grid);
    }
}

/* A bar for each node says more than cells that mix nodes, or that stand for several CPUs. */
static void draw_many_cpus(struct canvas *canvas, struct panel *panel, const load_vector *loads,
                           int most_lines)
{
    load_vector nodes = {0};
    for (size_t first = 0; first < loads->count; first = node_end(loads, first))
        vector_push(&nodes, node_load(loads, first));
    struct grid grid = plan_cells(loads, nodes.count, panel->inside.width, most_lines);
    bool prefers_nodes = nodes.count > 1 && (grid.per_cell > 1 || !grid.by_node);
    if (!prefers_nodes || !draw_bars(canvas, &panel->inside, &nodes, "n", most_lines)) {
        draw_cells(canvas, &panel->inside, loads, &grid);
        if (grid.per_cell > 1)
            pen_format(&panel->bottom, STYLE_DIM, " %d CPUs per cell ", grid.per_cell);
    }
    vector_free(&nodes);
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

/* Draws at the bottom of the panel, and shrinks its inside. */
static void draw_each_cpu(struct ui *ui, struct panel *panel)
{
    struct view view = {0};
    load_vector loads = {0};
    view_build(&view, ui->shown, &(struct query){schema_relation(ui->schema, "cpus")});
    read_cpu_loads(&view, &loads);
    int most_lines = panel->inside.height - MAX(panel->inside.height / 3, 1);
    if (loads.count > 1 && most_lines > 0 &&
        !draw_bars(&ui->canvas, &panel->inside, &loads, "", most_lines))
        draw_many_cpus(&ui->canvas, panel, &loads, most_lines);
    vector_free(&loads);
    view_free(&view);
}

void draw_cpu_panel(struct ui *ui, struct rect rect, bool shows_each_cpu)
{
    char text[NUMBER_SIZE];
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
    if (shows_each_cpu)
        draw_each_cpu(ui, &panel);

    struct graph graph = row_graph(system, "cpu_percent", STYLE_CPU);
    graph.top = 100;
    draw_graph(&ui->canvas, panel.inside, &graph);
}
