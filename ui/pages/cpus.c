/* The CPUs tab: a list of the CPUs or, if there are too many for that, a grid. */
#include "ui/pages/cpu_grid.h"
#include "ui/pages/pages.h"

#define LEAST_LIST_LINES 8

struct cpus_state {
    bool prefers_list;
    bool needs_grid, shows_list; /* at the last drawing */
    int per_line;
};

static void open_cpus(struct ui *ui, struct page *page)
{
    struct list *cpus = page_add_list(ui, page, "CPUs", "cpus", NULL);
    cpus->meter = cpus->trend = "busy_percent";
    page->state = xcalloc(1, sizeof(struct cpus_state));
}

static void close_cpus(struct page *page)
{
    free(page->state);
}

static void draw_band(struct ui *ui, struct rect band)
{
    struct shown_row system = system_row(ui), cgroup = scope_cgroup(ui);
    struct shown_row pressure_row = cgroup.relation ? cgroup : system;
    if (band.width >= 76) {
        struct panel panel =
            draw_graph_panel(pressure_row, "Pressure", "cpu_pressure_percent",
                             row_graph(pressure_row, "cpu_pressure_percent", STYLE_WARNING),
                             cut_right(&band, band.width * 3 / 8));
        char text[NUMBER_SIZE], note[64];
        if (cgroup.relation) /* hide the notes below, which are about the whole machine */
            panel.top = panel.bottom = (struct pen){&ui->canvas};
        panel_note(&panel.top, STYLE_DIM,
                   FORMAT(note, "running %s", row_fetch_text(text, system, "running_threads")));
        panel_note(&panel.bottom, STYLE_DIM,
                   FORMAT(note, "switches %s",
                          row_fetch_text(text, system, "context_switches_per_second")));
        panel_note(&panel.bottom, STYLE_DIM,
                   FORMAT(note, "forks %s", row_fetch_text(text, system, "forks_per_second")));
    }
    if (cgroup.relation)
        draw_cgroup_panels(cgroup, band, (struct rect){0});
    else
        draw_cpu_panel(ui, band, false);
}

/* Figures for each CPU matter more than the graphs, so `*band` may become 0. */
static struct cpu_grid choose_grid(const load_vector *loads, struct rect page, int *band)
{
    static const struct {
        enum cpu_grid_form form;
        bool has_band;
    } choices[] = {{GRID_BARS, true},     {GRID_TILES, true}, {GRID_FIGURES, true},
                   {GRID_FIGURES, false}, {GRID_CELLS, true}, {GRID_CELLS, false}};
    struct cpu_grid grid = {0};
    array_each(choice, choices) {
        grid = plan_cpu_grid(loads, choice->form, page.width - 4);
        if (grid.lines + 2 <= page.height - (choice->has_band ? *band : 0)) {
            *band *= choice->has_band;
            return grid;
        }
    }
    *band = 0;
    return grid;
}

static void describe_selected(struct ui *ui, struct list *list, struct pen *border)
{
    static const char *const figures[][2] = {
        {"user", "user_percent"},   {"sys", "system_percent"},  {"iowait", "iowait_percent"},
        {"irq", "irq_percent"},     {"steal", "steal_percent"}, {"", "frequency_hertz"},
        {"", "temperature_celsius"}};
    char text[NUMBER_SIZE];
    struct shown_row cpu = selected_row(ui, list);
    pen_format(border, STYLE_TITLE, " CPU %s ", row_fetch_text(text, cpu, "cpu"));
    array_each(figure, figures) {
        const char *label = (*figure)[0];
        if (row_fetch(cpu, (*figure)[1]).known && pen_room(border) > 14)
            pen_format(border, STYLE_TEXT, " %s%s%s ", label, *label ? " " : "",
                       row_fetch_text(text, cpu, (*figure)[1]));
    }
}

static void offer_other_view(struct ui *ui, struct pen *border, const char *name)
{
    char note[64];
    int end = border->end;
    if (panel_note(border, STYLE_ACCENT,
                   FORMAT(note, "%s: %s", ui_key_name(ui, ACTION_VIEW_TREE).text, name)))
        ui_action_hotspot(ui, (struct rect){border->end, border->y, end - border->end, 1},
                          ACTION_VIEW_TREE);
}

static void draw_with_grid(struct ui *ui, struct page *page, struct rect rect)
{
    struct cpus_state *state = page->state;
    struct list *list = page->lists[0];
    load_vector loads = {0};
    char text[NUMBER_SIZE];
    int band = band_height(rect);
    read_cpu_loads(&list->view, &loads);
    struct cpu_grid grid = choose_grid(&loads, rect, &band);
    draw_band(ui, cut_top(&rect, band));

    int height = grid.lines + grid.gap_lines + 2;
    state->shows_list = rect.height - height >= LEAST_LIST_LINES;
    state->per_line = grid.per_line;
    struct panel panel =
        draw_panel(&ui->canvas, cut_top(&rect, state->shows_list ? height : rect.height),
                   "Busy by CPU", false);
    pen_format(&panel.top, STYLE_DIM, "%s of %zu%s ",
               row_fetch_text(text, system_row(ui), "cpu_percent"),
               table_size(ui->shown->now[list->relation->slot]),
               has_cgroup_scope(ui) ? ", the whole machine" : "");
    offer_other_view(ui, &panel.top, "list");
    draw_cpu_grid(ui, &grid, &loads, list, panel.inside);
    list->rows_shown = 0;
    if (state->shows_list)
        draw_list(ui, list, rect, true);
    else if (list->pinned)
        describe_selected(ui, list, &panel.bottom);
    vector_free(&loads);
}

static void draw_cpus(struct ui *ui, struct page *page, struct rect rect)
{
    struct cpus_state *state = page->state;
    struct list *list = page->lists[0];
    list_refresh(ui, list);
    int rows = rect.height - band_height(rect) - LIST_BORDER_LINES;
    state->needs_grid =
        list->count > (size_t)MAX(rows, 1) && rect.width >= 24 && !list->filter.words;
    state->shows_list = true;
    if (state->needs_grid && !state->prefers_list) {
        draw_with_grid(ui, page, rect);
        return;
    }
    draw_band(ui, cut_top(&rect, band_height(rect)));
    struct panel panel = draw_list(ui, list, rect, true);
    if (state->needs_grid)
        offer_other_view(ui, &panel.top, "grid");
}

/* The grid is always in the order of the numbers, so a key for sorting brings up the list. */
static bool handle_action(struct ui *ui, struct page *page, enum action action)
{
    struct cpus_state *state = page->state;
    struct list *list = ui_list(ui);
    if (action == ACTION_VIEW_TREE && state->needs_grid) {
        state->prefers_list = !state->prefers_list;
        return true;
    }
    if (state->shows_list)
        return false;
    state->prefers_list = action >= ACTION_SORT_PREVIOUS && action <= ACTION_SORT_REVERSE;
    int step = action == ACTION_MOVE_RIGHT  ? 1
               : action == ACTION_MOVE_LEFT ? -1
               : action == ACTION_MOVE_DOWN ? state->per_line
               : action == ACTION_MOVE_UP   ? -state->per_line
                                            : 0;
    if (step)
        move_in_cpu_grid(list, list->pinned ? step : 0);
    return step != 0;
}

const struct page_ops cpus_page = {
    .name = "CPUs",
    .table = "cpus",
    .open = open_cpus,
    .draw = draw_cpus,
    .handle = handle_action,
    .close = close_cpus,
};
