#include "ui/pages/cpu_grid.h"

#include "ui/widgets/widgets.h"

#define NODE_WIDTH 8
#define NARROWEST_BAR 5
#define IDLE_PERCENT 3
#define BUSY_PERCENT 50

static int compare_loads(const void *left, const void *right)
{
    const struct cpu_load *a = left, *b = right;
    return a->node != b->node ? COMPARE(a->node, b->node) : COMPARE(a->id, b->id);
}

void read_cpu_loads(const struct view *cpus, load_vector *loads)
{
    const struct relation *relation = schema_relation(cpus->snapshot->schema, "cpus");
    const struct field *busy = relation_field(relation, "busy_percent"),
                       *user = relation_field(relation, "user_percent"),
                       *node = relation_field(relation, "numa_node");
    for (size_t line = 0; line < cpus->lines.count; line++)
        vector_push(loads,
                    (struct cpu_load){to_int(view_value(cpus, line, node)),
                                      (int)view_key(cpus, line).id, view_value(cpus, line, busy),
                                      view_value(cpus, line, user).number, line});
    vector_sort(loads, compare_loads);
}

void draw_cpu_bar(struct canvas *canvas, struct rect rect, const struct cpu_load *load,
                  const char *prefix, int id_width)
{
    char number[NUMBER_SIZE], text[NUMBER_SIZE + 1];
    struct pen id = pen_in(canvas, cut_left(&rect, id_width)),
               percent = pen_in(canvas, cut_right(&rect, 5));
    double busy = load->busy.number;
    pen_right(&id, STYLE_DIM, FORMAT(text, "%s%d", prefix, load->id));
    pen_right(&percent, busy < 0.5 ? STYLE_DIM : STYLE_TEXT,
              load->busy.known ? FORMAT(text, "%s%%", format_fixed(number, busy, 0)) : "-");
    cut_left(&rect, 1);
    /* In a very short bar, rounding would give the kernel far more than its share. */
    double user = rect.width < NARROWEST_BAR ? busy : load->user;
    draw_meter(canvas, rect,
               (struct segment[]){{user / 100, STYLE_CPU}, {(busy - user) / 100, STYLE_KERNEL}}, 2);
}

size_t node_end(const load_vector *loads, size_t first)
{
    size_t end = first;
    while (end < loads->count && loads->items[end].node == loads->items[first].node)
        end++;
    return end;
}

struct cpu_load node_load(const load_vector *loads, size_t first)
{
    struct cpu_load mean = {loads->items[first].node, loads->items[first].node};
    double known = 0;
    for (size_t i = first, end = node_end(loads, first); i < end; i++) {
        mean.busy.number += loads->items[i].busy.number;
        mean.user += loads->items[i].user;
        known += loads->items[i].busy.known;
    }
    mean.busy = (struct value){.known = known > 0, .number = mean.busy.number / MAX(known, 1)};
    mean.user /= MAX(known, 1);
    return mean;
}

/* The end of the CPUs of one node whose numbers rise in equal steps. */
static size_t range_end(const load_vector *loads, size_t first)
{
    const struct cpu_load *cpus = loads->items;
    size_t end = node_end(loads, first);
    for (size_t i = first + 2; i < end; i++)
        if (cpus[i].id - cpus[i - 1].id != cpus[first + 1].id - cpus[first].id)
            return i;
    return end;
}

static size_t run_end(const struct cpu_grid *grid, const load_vector *loads, size_t first)
{
    return grid->form >= GRID_FIGURES ? range_end(loads, first) : node_end(loads, first);
}

static size_t line_end(const struct cpu_grid *grid, const load_vector *loads, size_t first)
{
    return MIN(run_end(grid, loads, first), first + (size_t)grid->per_line);
}

/* "28-41", or as taskset writes every second CPU: "0-26:2". */
static const char *format_range(char out[NUMBER_SIZE], const struct cpu_load *cpus, size_t count)
{
    if (count == 1)
        return format_fixed(out, cpus->id, 0);
    int step = cpus[1].id - cpus->id;
    return step == 1
               ? format_into(out, NUMBER_SIZE, "%d-%d", cpus->id, cpus[count - 1].id)
               : format_into(out, NUMBER_SIZE, "%d-%d:%d", cpus->id, cpus[count - 1].id, step);
}

static int gap_after_cpu(const struct cpu_grid *grid)
{
    return grid->form == GRID_BARS ? 2 : grid->form == GRID_TILES;
}

struct cpu_grid plan_cpu_grid(const load_vector *loads, enum cpu_grid_form form, int width)
{
    char text[NUMBER_SIZE];
    struct cpu_grid grid = {form};
    int longest_run = 1, highest = 0, nodes = 0;
    vector_each(load, loads)
        highest = MAX(highest, load->id);
    grid.id_width = (int)strlen(format_fixed(text, highest, 0));
    for (size_t first = 0; first < loads->count; first = node_end(loads, first))
        nodes++;
    for (size_t first = 0, end; first < loads->count; first = end) {
        end = run_end(&grid, loads, first);
        longest_run = MAX(longest_run, (int)(end - first));
        bool has_step = strchr(format_range(text, loads->items + first, end - first), ':');
        if (form >= GRID_FIGURES)
            grid.range_width = MAX(grid.range_width, 2 * grid.id_width + (has_step ? 4 : 2));
    }
    grid.has_headings = nodes > 1 && form < GRID_FIGURES;
    grid.node_width = nodes > 1 && !grid.has_headings ? NODE_WIDTH : 0;
    grid.lines = grid.has_headings ? nodes : 0;
    grid.gap_lines = MAX(nodes - 1, 0);

    const int pitches[] = {[GRID_BARS] = grid.id_width + NARROWEST_BAR + 8,
                           [GRID_TILES] = grid.id_width + 6,
                           [GRID_FIGURES] = 4,
                           [GRID_CELLS] = 1};
    int room = width - grid.node_width - grid.range_width + gap_after_cpu(&grid);
    int most = MAX(room / pitches[form], 1), lines_of_run = (longest_run + most - 1) / most;
    grid.per_line = (longest_run + lines_of_run - 1) / lines_of_run;
    grid.pitch = CLAMP(room / grid.per_line, pitches[form], 2 * pitches[form]);
    for (size_t first = 0; first < loads->count; first = line_end(&grid, loads, first))
        grid.lines++;
    return grid;
}

static enum style figure_style(struct value busy)
{
    return busy.number < IDLE_PERCENT   ? STYLE_BORDER
           : busy.number < BUSY_PERCENT ? STYLE_TEXT
                                        : STYLE_CPU;
}

static void draw_cpu(struct canvas *canvas, const struct cpu_grid *grid,
                     const struct cpu_load *load, struct rect cell)
{
    char number[NUMBER_SIZE];
    struct pen pen = pen_in(canvas, cell);
    struct symbol level =
        load->busy.known ? row_level_symbol(load->busy.number / 100) : SYMBOL('-', '-');
    enum style level_style = load->busy.number < IDLE_PERCENT ? STYLE_BORDER : STYLE_CPU;
    const char *figure = load->busy.known ? format_fixed(number, load->busy.number, 0) : "-";
    switch (grid->form) {
    case GRID_BARS:
        draw_cpu_bar(canvas, cell, load, "", grid->id_width);
        break;
    case GRID_TILES:
        pen_format(&pen, STYLE_DIM, "%*d ", grid->id_width, load->id);
        pen_format(&pen, figure_style(load->busy), "%s%s", figure, load->busy.known ? "%" : "");
        if (load->busy.number >= BUSY_PERCENT && !rect_is_empty(cell))
            canvas_reverse(canvas, cell, STYLE_CPU);
        break;
    case GRID_FIGURES:
        pen_right(&pen, figure_style(load->busy), figure);
        break;
    case GRID_CELLS:
        canvas_fill(canvas, cell, level, level_style);
        break;
    }
}

/* The node's number, and the mean of its CPUs: on the same line if `rect` is a heading. */
static void draw_node_label(struct canvas *canvas, struct cpu_load node, struct rect rect)
{
    struct pen pen = pen_in(canvas, rect);
    pen_format(&pen, STYLE_TITLE, "node %d", node.id);
    pen.x += 2;
    if (rect.width <= NODE_WIDTH) {
        cut_top(&rect, 1);
        pen = pen_in(canvas, rect);
    }
    if (node.busy.known)
        pen_format(&pen, STYLE_CPU, "%.0f%%", node.busy.number);
}

static void draw_line(struct ui *ui, const struct cpu_grid *grid, const struct cpu_load *cpus,
                      size_t count, struct list *list, struct rect line)
{
    char range[NUMBER_SIZE];
    struct pen label = pen_in(&ui->canvas, cut_left(&line, grid->range_width));
    label.end--;
    pen_right(&label, STYLE_HEADER, format_range(range, cpus, count));
    for (size_t i = 0; i < count; i++) {
        struct rect cell = cut_left(&line, grid->pitch);
        cell.width = MIN(cell.width, grid->pitch - gap_after_cpu(grid));
        draw_cpu(&ui->canvas, grid, &cpus[i], cell);
        if (list->pinned && cpus[i].line == list->selected && !rect_is_empty(cell))
            canvas_select(&ui->canvas, cell);
        ui_hotspot(ui, (struct hotspot){cell, HOT_ROW, list, .line = cpus[i].line});
    }
}

void draw_cpu_grid(struct ui *ui, const struct cpu_grid *grid, const load_vector *loads,
                   struct list *list, struct rect rect)
{
    int gap = rect.height >= grid->lines + grid->gap_lines;
    for (size_t node = 0, end; node < loads->count && rect.height > 0; node = end) {
        struct rect label = grid->has_headings ? cut_top(&rect, 1)
                                               : (struct rect){rect.x, rect.y, grid->node_width, 0};
        end = node_end(loads, node);
        for (size_t first = node, next; first < end && rect.height > 0; first = next) {
            struct rect line = cut_top(&rect, 1);
            cut_left(&line, grid->node_width);
            next = line_end(grid, loads, first);
            draw_line(ui, grid, loads->items + first, next - first, list, line);
            label.height++;
        }
        draw_node_label(&ui->canvas, node_load(loads, node), label);
        cut_top(&rect, gap);
    }
}

void move_in_cpu_grid(struct list *list, int places)
{
    load_vector loads = {0};
    int at = 0;
    read_cpu_loads(&list->view, &loads);
    vector_each(load, &loads)
        at = load->line == list->selected ? (int)(load - loads.items) : at;
    if (loads.count)
        list_select(list, loads.items[CLAMP(at + places, 0, (int)loads.count - 1)].line);
    vector_free(&loads);
}
