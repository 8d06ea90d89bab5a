/* The Memory tab: what fills the machine's memory, each NUMA node, and the largest processes. */
#include "ui/pages/pages.h"

#define LABEL_WIDTH 11
#define FIGURE_WIDTH 6
#define LEAST_PANEL_WIDTH 24
#define WIDEST_BAR 30
#define NOTE_WIDTH 34
#define MOST_PARTS 9

enum {
    NODES,
    PLACEMENT,
    POOLS,
    PROCESSES
};

/* One line of a panel. */
struct part {
    const char *label, *column, *note;
    bool is_optional;  /* it is left out while it is 0 */
    const char *whole; /* the column that fills the bar, if that is not the panel's total */
};

struct breakdown {
    const char *title;
    const char *total; /* the column that the parts add up to; NULL stands for all memory */
    enum style style;
    bool keeps_largest; /* if lines are short; otherwise the first parts stay */
    struct part parts[MOST_PARTS];
};

// clang-format off
static const struct breakdown breakdowns[] = {
    {"Used", "memory_used_bytes", STYLE_MEMORY, true, {
        {"programs", "memory_anonymous_bytes", "heaps and stacks"},
        {"shared", "memory_shared_bytes", "shared memory and tmpfs"},
        {"huge pages", "huge_pages_bytes", "pools, whether in use or free", true},
        {"slab", "memory_slab_unreclaimable_bytes", "kernel objects that must stay"},
        {"page tables", "memory_page_tables_bytes", "and the kernel's stacks"},
        {"zswap", "zswap_bytes", "swapped pages, compressed", true},
        {"ZFS minimum", "zfs_cache_kept_bytes", "cache that ZFS keeps", true},
        {"other", "memory_other_bytes", "drivers, sockets, zram"}}},
    {"Cache", "memory_cache_bytes", STYLE_CACHE, false, {
        {"files", "memory_file_cache_bytes", "contents of files and disks"},
        {"ZFS", "zfs_cache_reclaimable_bytes", "ZFS's cache above its minimum", true},
        {"slab", "memory_slab_reclaimable_bytes", "names and inodes of files"},
        {"dirty", "memory_dirty_bytes", "of the files: not yet written"},
        {"writeback", "memory_writeback_bytes", "of the files: being written"}}},
    {"Room and limits", NULL, STYLE_ACCENT, false, {
        {"available", "memory_available_bytes", "what programs can still get"},
        {"free", "memory_free_bytes", "not even used as cache"},
        {"swap used", "swap_used_bytes", "of all swap space", .whole = "swap_total_bytes"},
        {"in zswap", "zswap_stored_bytes", "swapped, but still in memory", true, "swap_total_bytes"},
        {"huge free", "huge_pages_free_bytes", "of all pools of huge pages", true, "huge_pages_bytes"},
        {"committed", "memory_committed_bytes", "allocated, perhaps never touched"},
        {"locked", "memory_locked_bytes", "cannot be swapped or dropped"},
        {"THP", "memory_transparent_huge_bytes", "transparent huge pages"}}},
};
// clang-format on

/* The parts to draw in this many lines. Returns their number. */
static int choose_parts(struct shown_row system, const struct breakdown *breakdown, int lines,
                        const struct part *chosen[MOST_PARTS])
{
    int count = 0;
    array_each(part, breakdown->parts) {
        struct value value = part->label ? row_fetch(system, part->column) : (struct value){0};
        if (value.known && (value.number > 0 || !part->is_optional))
            chosen[count++] = part;
    }
    for (; count > MAX(lines, 0); count--) {
        int dropped = count - 1;
        for (int i = 0; breakdown->keeps_largest && i < count; i++)
            if (row_fetch(system, chosen[i]->column).number <
                row_fetch(system, chosen[dropped]->column).number)
                dropped = i;
        for (; dropped + 1 < count; dropped++)
            chosen[dropped] = chosen[dropped + 1];
    }
    return count;
}

static void draw_part(struct shown_row system, const struct breakdown *breakdown,
                      const struct part *part, struct rect line)
{
    char figure[NUMBER_SIZE];
    struct canvas *canvas = &system.ui->canvas;
    double amount = row_fetch(system, part->column).number;
    const char *total = breakdown->total ? breakdown->total : "memory_total_bytes";
    double whole = row_fetch(system, part->whole ? part->whole : total).number;
    enum style style = breakdown->style;
    struct pen pen = pen_in(canvas, cut_left(&line, LABEL_WIDTH + FIGURE_WIDTH));
    pen_right(&pen, amount > 0 ? STYLE_TEXT : STYLE_DIM,
              row_fetch_text(figure, system, part->column));
    pen_text(&pen, STYLE_DIM, part->label);
    if (whole <= 0)
        return;
    cut_left(&line, 1);
    bool has_note = line.width >= NOTE_WIDTH + 10;
    struct rect bar =
        cut_left(&line, has_note ? MIN(line.width - NOTE_WIDTH, WIDEST_BAR) : line.width);
    draw_meter(canvas, bar, &(struct segment){amount / whole, style, style == STYLE_CACHE}, 1);
    pen = pen_in(canvas, line);
    if (has_note)
        pen_format(&pen, STYLE_DIM, "  %s", part->note);
}

static void draw_breakdown(struct shown_row system, const struct breakdown *breakdown,
                           struct rect rect)
{
    char total[NUMBER_SIZE];
    const struct part *parts[MOST_PARTS];
    struct panel panel = draw_panel(&system.ui->canvas, rect, breakdown->title, false);
    if (breakdown->total)
        pen_format(&panel.top, breakdown->style, "%s ",
                   row_fetch_text(total, system, breakdown->total));
    int count = choose_parts(system, breakdown, panel.inside.height, parts);
    for (int i = 0; i < count; i++)
        draw_part(system, breakdown, parts[i], cut_top(&panel.inside, 1));
}

/* Draws as many of the panels as fit side by side, and shrinks `*rect`. */
static void draw_breakdowns(struct shown_row system, struct rect *rect, int most_lines)
{
    const struct part *parts[MOST_PARTS];
    int panels = MIN(rect->width / LEAST_PANEL_WIDTH, (int)COUNT_OF(breakdowns)), lines = 0;
    for (int i = 0; i < panels; i++) {
        int wanted = choose_parts(system, &breakdowns[i], most_lines, parts);
        lines = MAX(lines, wanted);
    }
    struct rect band = cut_top(rect, lines ? lines + 2 : 0);
    for (int i = 0; i < panels; i++)
        draw_breakdown(system, &breakdowns[i], cut_left(&band, band.width / (panels - i)));
}

static void draw_graphs(struct shown_row system, struct rect band)
{
    static const struct flow swap = {"in", "swap_in_bytes_per_second", "out",
                                     "swap_out_bytes_per_second"};
    char total[NUMBER_SIZE];
    int side = band.width / 3;
    if (band.width >= 76)
        draw_graph_panel(system, "Pressure", "memory_pressure_percent",
                         row_graph(system, "memory_pressure_percent", STYLE_WARNING),
                         cut_right(&band, band.width - 2 * side));
    if (side >= 32 && row_fetch(system, "swap_total_bytes").number > 0)
        draw_flow_panel(system, &swap, "Swap", cut_right(&band, band.width - side));

    struct graph graph = row_graph(system, "memory_used_bytes", STYLE_MEMORY);
    graph.top = row_fetch(system, "memory_total_bytes").number;
    const char *title = has_cgroup_scope(system.ui) ? "Machine's memory" : "Memory";
    struct panel panel = draw_graph_panel(system, title, "memory_used_bytes", graph, band);
    if (pen_room(&panel.top) >= 9)
        pen_format(&panel.top, STYLE_DIM, "of %s ",
                   row_fetch_text(total, system, "memory_total_bytes"));
}

static void open_memory(struct ui *ui, struct page *page)
{
    struct list *list = page_add_list(ui, page, "NUMA nodes", "numa_nodes", NULL);
    list->meter = "memory_used_percent";
    list->optional = true;

    add_detail_list(ui, page, "Distance from cards", "numa_placement");
    add_detail_list(ui, page, "Huge pages", "huge_page_pools")->meter = "used_percent";

    list = page_add_list(
        ui, page, "Processes", "processes",
        "pid,rss_bytes,command,user,memory_percent,container,swap_bytes,huge_page_bytes,"
        "shared_bytes,major_faults_per_second,virtual_bytes,cpu_percent");
    list->order.field = relation_field(list->relation, "rss_bytes");
    page->focus = PROCESSES;
}

/* The lines that a list needs to show all its rows, up to `most_rows`. */
static int list_lines(struct ui *ui, struct list *list, int most_rows)
{
    list_refresh(ui, list);
    return list->count ? LIST_BORDER_LINES + MIN((int)list->count, most_rows) : 0;
}

/* The graphs are also on the overview, so they are the first to leave a small screen. */
static void draw_memory(struct ui *ui, struct page *page, struct rect rect)
{
    struct shown_row system = system_row(ui);
    int lists = list_lines(ui, page->lists[NODES], 4) + list_lines(ui, page->lists[POOLS], 2) +
                list_lines(ui, page->lists[PLACEMENT], 4) + LIST_BORDER_LINES + 3;
    int parts = rect.height < 11 ? 0 : CLAMP(rect.height / 4, 5, MOST_PARTS);
    int graphs = MIN(band_height(rect), rect.height - lists - (parts + 2));
    if (graphs >= 5)
        draw_graphs(system, cut_top(&rect, graphs));
    draw_breakdowns(system, &rect, parts);
    stack_lists(ui, page, rect);
}

const struct page_ops memory_page = {
    .name = "Memory",
    .short_name = "Mem",
    .table = "numa_nodes",
    .open = open_memory,
    .draw = draw_memory,
};
