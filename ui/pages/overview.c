/* The first screen: what is busy, and who is doing it. */
#include "query/card_use.h"
#include "ui/pages/container_list.h"
#include "ui/pages/counters.h"
#include "ui/pages/finding_panel.h"

#define LEAST_PROCESS_LINES 7
#define HEIGHT_FOR_CONTAINERS 28 /* on a lower page, the containers get one line */
#define WIDTH_FOR_BOTH 120       /* for cards and containers side by side */
#define WIDTH_FOR_MEMORY_BARS 72
#define USUAL_CARDS 8
#define CONTAINER_ROWS 5

/* These lists take no keys, so they are not among the page's own. */
struct overview {
    struct list cards, containers;
};

static void draw_pressure(struct shown_row system, struct rect line)
{
    struct pen pen = pen_in(&system.ui->canvas, line);
    if (line.width >= 32)
        pen_text(&pen, STYLE_DIM, "pressure ");
    else if (line.width >= 23)
        pen_text(&pen, STYLE_DIM, "psi ");
    static const char *const resources[][2] = {{"cpu", "cpu_pressure_percent"},
                                               {"mem", "memory_pressure_percent"},
                                               {"io", "io_pressure_percent"}};
    array_each(resource, resources) {
        pen_field(&pen, system, (*resource)[0], (*resource)[1]);
        pen.x -= line.width < 40;
    }
}

static void draw_memory_figures(struct shown_row system, struct rect first, struct rect second)
{
    char text[NUMBER_SIZE];
    struct pen pen = pen_in(&system.ui->canvas, first);
    pen_labeled(&pen, "used", STYLE_MEMORY, row_fetch_text(text, system, "memory_used_bytes"));
    pen_labeled(&pen, "cache", STYLE_CACHE, row_fetch_text(text, system, "memory_cache_bytes"));
    pen_field(&pen, system, "free", "memory_free_bytes");
    pen_field(&pen, system, "shared", "memory_shared_bytes");

    pen = pen_in(&system.ui->canvas, second);
    pen_field(&pen, system, second.width >= 32 ? "available" : "avail", "memory_available_bytes");
    if (value_or(row_fetch(system, "swap_total_bytes"), 1) == 0)
        pen_labeled(&pen, "", STYLE_DIM, "no swap");
    else if (pen_field(&pen, system, "swap", "swap_used_bytes") && pen.x--)
        pen_field(&pen, system, "of", "swap_total_bytes");
}

static void draw_memory_panel(struct ui *ui, struct rect rect)
{
    char used[NUMBER_SIZE], total[NUMBER_SIZE];
    struct shown_row system = system_row(ui);
    struct panel panel = draw_panel(&ui->canvas, rect, "Memory", false);
    struct rect inside = panel.inside;
    if (rect_is_empty(inside))
        return;
    double size = row_fetch(system, "memory_total_bytes").number;
    double percent = row_fetch(system, "memory_used_percent").number;
    pen_format(&panel.top, style_of_fill(percent, STYLE_TEXT), "%s ",
               row_fetch_text(used, system, "memory_used_bytes"));
    if (pen_room(&panel.top) >= 9)
        pen_format(&panel.top, STYLE_DIM, "of %s ",
                   row_fetch_text(total, system, "memory_total_bytes"));

    if (row_fetch(system, "cpu_pressure_percent").known || !ui->shown->interval_ns)
        draw_pressure(system, cut_bottom(&inside, 1));
    struct rect second = cut_bottom(&inside, 1), first = cut_bottom(&inside, 1);
    draw_memory_figures(system, first, second);
    double cache = size > 0 ? row_fetch(system, "memory_cache_bytes").number / size : 0;
    draw_meter(&ui->canvas, cut_bottom(&inside, 1),
               (struct segment[]){{percent / 100, style_of_fill(percent, STYLE_MEMORY)},
                                  {cache, STYLE_CACHE, true}},
               2);

    struct graph graph = row_graph(system, "memory_used_bytes", STYLE_MEMORY);
    graph.top = size;
    draw_graph(&ui->canvas, inside, &graph);
    if (inside.height)
        note_span(ui, &panel);
}

/* Writes the name and value of the row with the highest value, if that is at least `least`. */
static void note_busiest(struct ui *ui, struct pen *pen, const char *table, const char *name,
                         double least)
{
    const struct field *field = schema_field(ui->schema, table, name);
    struct view view = {0};
    view_build(&view, ui->shown, &(struct query){field ? field->relation : NULL, .order = {field}});
    struct value most = view.lines.count ? view_value(&view, 0, field) : (struct value){0};
    if (field && most.number >= least) {
        char figure[NUMBER_SIZE], note[96];
        struct value row_name = view_value(&view, 0, relation_field(field->relation, "name"));
        panel_note(pen, style_of_value(field->column, most),
                   FORMAT(note, "%s %s", text_or(row_name.text, "-"),
                          with_unit(figure, field->column, most)));
    }
    view_free(&view);
}

static void draw_flow(struct shown_row row, const char *label, const struct flow *flow,
                      struct rect rect)
{
    struct pen pen = pen_in(&row.ui->canvas, cut_top(&rect, 1));
    pen_format(&pen, STYLE_HEADER, "%s ", label);
    pen_flow(&pen, row, flow);
    draw_flow_graph(row, flow, rect);
}

static void draw_io_panels(struct ui *ui, struct rect rect)
{
    struct traffic_source source = traffic_source(ui);
    struct pen below_disk, below_network = {&ui->canvas};
    if (rect.width >= 64 || rect.height >= 10) {
        struct rect disk =
            rect.width >= 64 ? cut_left(&rect, rect.width / 2) : cut_top(&rect, rect.height / 2);
        below_disk = draw_flow_panel(source.row, source.disk, "Disk", disk).bottom;
        below_network =
            draw_flow_panel(source.row, source.network, source.network_title, rect).bottom;
    } else {
        struct panel panel = draw_panel(&ui->canvas, rect, "Disk and network", false);
        draw_flow(source.row, "disk", source.disk,
                  cut_top(&panel.inside, (panel.inside.height + 1) / 2));
        draw_flow(source.row, source.network_label, source.network, panel.inside);
        note_span(ui, &panel);
        below_disk = panel.bottom;
    }
    if (source.is_cgroup) {
        char text[NUMBER_SIZE], note[NUMBER_SIZE + 8];
        panel_note(
            &below_disk, STYLE_DIM,
            FORMAT(note, "io psi %s", row_fetch_text(text, source.row, "io_pressure_percent")));
        return;
    }
    note_busiest(ui, &below_disk, "disks", "busy_percent", 1);
    note_busiest(ui, &below_network, "rdma_ports", "receive_bytes_per_second", 1);
}

static void open_process_tab(struct ui *ui, struct page *page)
{
    page->lists[page->list_count++] = &ui->processes;
}

static void open_overview(struct ui *ui, struct page *page)
{
    struct overview *overview = page->state = xcalloc(1, sizeof *overview);
    open_process_tab(ui, page);
    list_init(&overview->cards, ui->schema, "", "accelerators", "");
    list_init(&overview->containers, ui->schema, "Containers", "cgroups", "");
    use_container_columns(&overview->containers, FEW_OF_CONTAINERS);
}

static void close_overview(struct page *page)
{
    struct overview *overview = page->state;
    list_free(&overview->cards);
    list_free(&overview->containers);
    free(overview);
}

/* Returns how many rows the list has. A list that is not wanted is not even built. */
static int rows_if(bool is_wanted, struct ui *ui, struct list *list)
{
    if (is_wanted)
        list_refresh(ui, list);
    return is_wanted ? (int)MIN(list->view.lines.count, INT16_MAX) : 0;
}

/* A filter for processes does not narrow the containers, so it would show ones that are outside it.
 */
static bool shows_containers(struct ui *ui, const struct page *page, struct shown_row cgroup)
{
    return !cgroup.relation && !filter_picks_processes(&page->scope) &&
           system_value(ui->shown, "containers").number > 0;
}

static void draw_band(struct ui *ui, struct shown_row cgroup, struct rect band)
{
    if (band.width >= 76)
        draw_io_panels(ui, cut_right(&band, band.width >= 180 ? band.width * 2 / 5
                                                              : MAX(band.width * 3 / 10, 26)));
    struct rect memory = cut_right(&band, band.width >= 48 ? MAX(band.width * 2 / 5, 27) : 0);
    if (cgroup.relation) {
        draw_cgroup_panels(cgroup, band, memory);
    } else {
        draw_cpu_panel(ui, band, true);
        draw_memory_panel(ui, memory);
    }
}

/* The list cannot scroll, so it ends with the panel. Its names get what the figures leave. */
static void fit_containers(struct list *containers, struct rect rect)
{
    size_t rows = (size_t)(rect.height - LIST_BORDER_LINES);
    if (containers->limit != rows)
        list_changed(containers);
    containers->limit = rows;
    if (containers->layout_width == rect.width - 4)
        return;
    bool is_narrow = rect.width < WIDTH_FOR_MEMORY_BARS;
    use_container_columns(containers, is_narrow ? FEWEST_OF_CONTAINERS : FEW_OF_CONTAINERS);
    containers->columns.items[0].max_text_width =
        MAX(is_narrow ? rect.width - 30 : rect.width * 3 / 8, 8);
}

static void draw_containers(struct ui *ui, struct list *containers, struct rect rect)
{
    if (rect.height > LIST_BORDER_LINES) {
        fit_containers(containers, rect);
        struct panel panel = draw_list_unasked(ui, containers, rect, false);
        note_container_totals(&panel.bottom, containers);
    } else if (rect.height > 0) {
        struct pen pen = pen_in(&ui->canvas, rect);
        pen.x += 2;
        pen_busiest_containers(&pen, containers);
    }
    ui_tab_hotspot(ui, rect, ui_tab_of(ui, &containers_page));
}

/* Draws the cards and the busiest containers at the top of `area`. Returns the lines taken. */
static int draw_tenants(struct ui *ui, struct overview *overview, int cards, int containers,
                        struct rect area)
{
    bool is_tall = ui->canvas.height >= HEIGHT_FOR_CONTAINERS;
    int wanted = MIN(containers, CONTAINER_ROWS) + LIST_BORDER_LINES, used = 0;
    if (cards && containers && is_tall && area.width >= WIDTH_FOR_BOTH &&
        area.height >= LIST_BORDER_LINES + 3) {
        struct rect side = cut_right(&area, MAX(area.width * 2 / 5, 44));
        side.height =
            draw_accelerator_summary(ui, &overview->cards, area, MIN(wanted, area.height));
        draw_containers(ui, &overview->containers, side);
        return side.height;
    }
    if (cards)
        used = draw_accelerator_summary(ui, &overview->cards, area, 0);
    cut_top(&area, used);
    bool has_panel = is_tall && area.height >= MIN(wanted, LIST_BORDER_LINES + 3);
    area.height = containers ? MIN(area.height, has_panel ? wanted : 1) : 0;
    draw_containers(ui, &overview->containers, area);
    return used + area.height;
}

static int lines_for_cards_in_use(const struct list *cards)
{
    size_t counts[CARD_USES];
    count_card_uses(&cards->view, counts);
    return LIST_BORDER_LINES + (int)MIN(cards->count - counts[USE_FREE], USUAL_CARDS);
}

static void draw_overview(struct ui *ui, struct page *page, struct rect rect)
{
    struct overview *overview = page->state;
    struct shown_row cgroup = scope_cgroup(ui);
    int cards =
        rows_if(table_size(snapshot_table(ui->shown, "accelerators")), ui, &overview->cards);
    int containers = rows_if(shows_containers(ui, page, cgroup), ui, &overview->containers);
    /* A message above the footer takes its lines from the processes, so that no panel moves. */
    struct rect whole = rect;
    whole.height = CLAMP(ui->canvas.height - 1 - rect.y, rect.height, rect.height + 3);
    int message_lines = whole.height - rect.height, band = band_height(whole);
    if (cards || containers)
        band = MIN(band, MAX(whole.height / 4 + 1, 7));
    draw_band(ui, cgroup, cut_top(&rect, band));
    if (cgroup.relation && rect.height >= 10 && has_counters(cgroup)) {
        struct rect line = cut_top(&rect, 1);
        cut_left(&line, 2);
        draw_counter_line(cgroup, line);
    }

    struct finding_panel findings;
    struct rect area = rect;
    area.height += message_lines - LEAST_PROCESS_LINES;
    bool is_crowded = (cards || containers) && ui->canvas.height < HEIGHT_FOR_FINDINGS_BORDER;
    finding_panel_plan(&findings, ui, area, MAX(whole.height / 7, 2), !is_crowded);
    area.height -= findings.height;
    if (is_crowded && findings.height) /* the lines of the border go to the processes */
        area.height = MAX(area.height - 2, MIN(area.height, 2));
    /* The processes keep a third of the page, unless the cards in use need those lines. */
    area.height = MAX(area.height - MAX(whole.height / 3 - LEAST_PROCESS_LINES, 0),
                      cards ? MIN(area.height, lines_for_cards_in_use(&overview->cards)) : 0);
    area.height = MAX(area.height, cards && rect.height > LEAST_PROCESS_LINES);
    cut_top(&rect, draw_tenants(ui, overview, cards, containers, area));
    finding_panel_draw(&findings, ui, cut_top(&rect, findings.height));
    stack_lists(ui, page, rect);
}

const struct page_ops overview_page = {
    .name = "Overview",
    .short_name = "All",
    .table = "processes",
    .open = open_overview,
    .draw = draw_overview,
    .close = close_overview,
};
const struct page_ops processes_page = {
    .name = "Processes",
    .short_name = "Proc",
    .table = "processes",
    .open = open_process_tab,
    .draw = stack_lists,
};
