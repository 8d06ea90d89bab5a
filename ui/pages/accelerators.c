/* The Accelerators tab, and one card's page. */
#include "ui/pages/accelerators.h"

#include "ui/widgets/list_layout.h"

#define CLIENT_COLUMNS                                                                        \
    "pid,memory_bytes,command,container,user,cpu_percent,busy_percent,rss_bytes,age_seconds," \
    "evidence,instance,foreign_pid"
#define LEAST_GRAPH_LINES 4
#define HISTORY_IN_TABLE_WIDTH 170

/* Beside the holder's RSS, a plain MEM would not say whose memory it is. */
static struct list *add_holders(struct ui *ui, struct page *page, const char *columns)
{
    static const struct cell_format memory = {"GPU-MEM"}, busy = {"GPU%"};
    struct list *list = page_add_list(ui, page, "Holders", "accelerator_clients", columns);
    vector_each(column, &list->columns) {
        const char *name = column->field->column->name;
        column->format = equals(name, "memory_bytes")   ? &memory
                         : equals(name, "busy_percent") ? &busy
                                                        : NULL;
    }
    return list;
}

/* If a card stops answering, keep showing its graph: the last values say more than the reason. */
static void draw_card_graph(struct shown_row card, const char *title, const char *column,
                            struct graph graph, struct rect rect)
{
    if (!graph_has_values(&graph) || row_fetch(card, column).known) {
        draw_graph_panel(card, title, column, graph, rect);
        return;
    }
    struct panel panel = draw_panel(&card.ui->canvas, rect, title, false);
    pen_text(&panel.top, STYLE_DIM, "- ");
    draw_graph(&card.ui->canvas, panel.inside, &graph);
    note_span(card.ui, &panel);
}

enum card_graphs {
    OF_THIS_PAGE, /* the page is about this card */
    OF_SELECTED,  /* the titles name the card */
    BESIDES_BUSY, /* the same, where every card has a graph of its utilisation */
};

static void draw_card_graphs(struct shown_row card, enum card_graphs kind, struct rect band)
{
    static const struct {
        const char *title, *subject, *column, *limit;
        enum style style;
    } graphs[] = {
        {"Busy", "busy", "busy_percent", NULL, STYLE_CPU},
        {"Memory", "memory", "memory_used_bytes", "memory_total_bytes", STYLE_MEMORY},
        {"Power", "power", "power_watts", "power_limit_watts", STYLE_OUT},
        {"Temperature", "temperature", "temperature_celsius", NULL, STYLE_KERNEL},
    };
    char index[NUMBER_SIZE], title[64];
    bool is_wide = band.width >= 120;
    int first = kind == BESIDES_BUSY;
    int end = MIN(first + MAX(band.width / 25, 1), (int)COUNT_OF(graphs));
    for (int i = first; i < end; i++) {
        struct graph graph = row_graph(card, graphs[i].column, graphs[i].style);
        graph.top = row_fetch(card, graphs[i].limit).number;
        graph.least_top = equals(graphs[i].column, "memory_used_bytes") ? graph.least_top : 100;
        FORMAT(title, "GPU %s %s", row_fetch_text(index, card, "index"), graphs[i].subject);
        bool names_card = kind != OF_THIS_PAGE && (i == first || is_wide);
        draw_card_graph(card, names_card ? title : graphs[i].title, graphs[i].column, graph,
                        cut_left(&band, band.width / (end - i)));
    }
}

struct graph_grid {
    int across, height; /* `height` is 0 if there is no room for a graph of each card */
};

static struct graph_grid plan_every_graph(int count, int width, int spare_lines)
{
    int least_width = count <= 8 && spare_lines >= 24 ? 50 : 25;
    int most_across = MAX(width / least_width, 1),
        down = MAX((count + most_across - 1) / most_across, 1);
    int height = MIN(spare_lines / down, 8);
    return (struct graph_grid){(count + down - 1) / down,
                               count > 1 && height >= LEAST_GRAPH_LINES ? height : 0};
}

static void draw_every_graph(struct ui *ui, struct list *list, struct graph_grid grid,
                             struct rect *rect)
{
    struct rect row = {0};
    for (int i = 0; i < (int)list->count && grid.height; i++) {
        char index[NUMBER_SIZE], title[64];
        struct shown_row card = card_in(ui, list, (size_t)i);
        row = i % grid.across ? row : cut_top(rect, grid.height);
        draw_card_graph(card, FORMAT(title, "GPU %s busy", row_fetch_text(index, card, "index")),
                        "busy_percent", row_graph(card, "busy_percent", STYLE_CPU),
                        cut_left(&row, row.width / (grid.across - i % grid.across)));
    }
}

static void enter_client(struct ui *ui)
{
    if (has_process(ui))
        open_process(ui, selected_process(ui));
    else if (ui_list(ui)->count && relation_find_field(ui_list(ui)->relation, "pid"))
        ui_say(ui, "hwtop cannot see this process");
}

/* One card's page. */

static void open_card(struct ui *ui, struct page *page)
{
    add_holders(ui, page, CLIENT_COLUMNS)->empty = "No process is known to hold this accelerator";
    page_add_list(ui, page, "Instances", "accelerator_instances",
                  "instance,name,memory_used_bytes,memory_total_bytes,busy_percent,"
                  "sm_active_percent,tensor_active_percent,memory_bandwidth_percent,uuid")
        ->optional = true;
    for (int i = 0; i < page->list_count; i++)
        page->lists[i]->only_id = &page->row_key.id;
}

/* Continues on the pen's line. When that is full, takes a new line from `*rect`. */
static void add_fact(struct pen *pen, struct rect *rect, const char *label, enum style style,
                     const char *text)
{
    if (!*text || equals(text, "-") || pen_labeled(pen, label, style, text))
        return;
    *pen = pen_in(pen->canvas, cut_top(rect, 1));
    pen_labeled(pen, label, style, text);
}

static void draw_card_facts(struct shown_row card, struct rect *rect)
{
    static const struct card_cell facts[] = {
        {"bus", "bus_id", NULL, write_plain},
        {"used by", "users", NULL, write_if_held},
        {"held for", "held_seconds", NULL, write_if_held},
        {"idle for", "idle_seconds", NULL, write_if_held},
        {"SMs", "sm_active_percent", NULL, write_busy},
        {"tensor", "tensor_active_percent", NULL, write_busy},
        {"memory bandwidth", "memory_bandwidth_percent", NULL, write_busy},
        {"video", "video_busy_percent", NULL, write_busy},
        {"temperature", "temperature_celsius", NULL, write_temperature},
        {"memory temperature", "memory_temperature_celsius", NULL, write_temperature},
        {"power", "power_watts", "power_limit_watts", write_power},
        {"memory", "memory_used_bytes", "memory_total_bytes", write_memory},
        {"clock", "clock_hertz", NULL, write_plain},
        {"memory clock", "memory_clock_hertz", NULL, write_plain},
        {"throttle", "throttle_reasons", NULL, write_throttle},
        {"fan", "fan_rpm", "fan_percent", write_fan},
        {"ECC corrected/not", "ecc_corrected_errors", "ecc_uncorrected_errors", write_errors},
        {"rows remapped", "remapped_rows_corrected", "remapped_rows_uncorrected", write_remapped},
        {"PCIe", "pcie_width", "pcie_max_width", write_pcie},
        {"PCIe in", "pcie_received_bytes_per_second", NULL, write_plain},
        {"PCIe out", "pcie_sent_bytes_per_second", NULL, write_plain},
        {"PCIe replays", "pcie_replays", NULL, write_plain},
        {"links up", "peer_links_up", "peer_links", write_links},
        {"links in", "peer_received_bytes_per_second", NULL, write_plain},
        {"links out", "peer_sent_bytes_per_second", NULL, write_plain},
        {"link errors", "peer_link_errors", NULL, write_plain},
        {"NUMA node", "numa_node", NULL, write_plain},
        {"driver", "driver", NULL, write_plain},
        {"version", "driver_version", NULL, write_plain},
        {"runtime", "runtime_version", NULL, write_plain},
        {"firmware", "firmware_version", NULL, write_plain},
        {"vendor's number", "vendor_index", NULL, write_plain},
        {"UUID", "uuid", NULL, write_plain},
    };
    char text[CARD_CELL_SIZE], note[CARD_NOTE_SIZE];
    struct canvas *canvas = &card.ui->canvas;
    struct rect inside = {rect->x + 2, rect->y + 1, rect->width - 4,
                          rect->height - LIST_BORDER_LINES - 3};
    struct pen pen = {canvas};
    if (inside.height < 1 || inside.width < 20)
        return;
    enum style note_style = write_card_note(note, card);
    draw_paragraph(canvas, &inside, note_style, note, 0, 2);
    array_each(fact, facts) {
        enum style style = fact->write(text, card, fact);
        add_fact(&pen, &inside, fact->header, style, text);
    }
    struct panel panel =
        draw_panel(canvas, cut_top(rect, inside.y - rect->y + 1), card_text(card, "name"), false);
    const char *state = card_text(card, "state");
    const char *use =
        card_value_in_words(card.ui->shown, relation_field(card.relation, "state"), card.pair);
    pen_format(&panel.top, use ? card_use_style(use_of(card)) : card_state_style(state), "%s ",
               use ? use : state);
}

static void draw_card(struct ui *ui, struct page *page, struct rect rect)
{
    struct shown_row card = find_row(ui, "accelerators", page->row_key);
    draw_card_graphs(card, OF_THIS_PAGE, cut_top(&rect, band_height(rect) * 4 / 5));
    if (card.pair.now)
        draw_card_facts(card, &rect);
    stack_lists(ui, page, rect);
}

static void enter_from_card(struct ui *ui, struct page *page)
{
    enter_client(ui);
}

static const struct page_ops card_page = {
    .name = "Accelerator",
    .table = "accelerators",
    .open = open_card,
    .draw = draw_card,
    .enter = enter_from_card,
};

/* The tab. */

enum {
    CARDS,
    CLIENTS
};

static void open_accelerators(struct ui *ui, struct page *page)
{
    struct list *list = page_add_list(ui, page, "Accelerators", "accelerators", NULL);
    field_vector fields = {0};
    if (list->relation)
        relation_all_fields(list->relation, &fields);
    list_use_fields(list, &fields);
    vector_free(&fields);

    list = add_holders(ui, page, "index," CLIENT_COLUMNS);
    list->empty = "No process is known to hold an accelerator";
}

static void draw_no_accelerators(struct ui *ui, struct rect rect)
{
    const struct table *table = snapshot_table(ui->shown, "accelerators");
    const char *reason = table ? table_reason_sentence(table, WHOLE_TABLE) : "Not collected";
    struct panel panel = draw_panel(&ui->canvas, rect, "Accelerators", false);
    draw_paragraph(&ui->canvas, &panel.inside, STYLE_DIM,
                   reason ? reason
                          : "No GPU, NPU or other accelerator is on the PCI bus. A management "
                            "controller's or a hypervisor's display chip does not count. In a "
                            "virtual machine, a card shows only if it is passed through.",
                   0, panel.inside.height);
}

static void draw_accelerators(struct ui *ui, struct page *page, struct rect rect)
{
    struct list *cards = page->lists[CARDS], *clients = page->lists[CLIENTS];
    struct shown_row card = selected_row(ui, cards);
    list_refresh(ui, clients);
    cards->rows_shown = clients->rows_shown = 0;
    cards->empty = "No accelerator is held by the chosen processes";
    if (!table_size(snapshot_table(ui->shown, "accelerators"))) {
        draw_no_accelerators(ui, rect);
        return;
    }
    if (rect.height < 13) {
        if (page->focus == CARDS)
            draw_cards(ui, cards, rect, true, true);
        else
            draw_list(ui, clients, rect, true);
        return;
    }
    /* Lines go first to eight cards, then to the graphs, and then to any further cards. */
    int most_rows = MAX(rect.height - 13, MIN(8, rect.height - 2 * LIST_BORDER_LINES - 1));
    int rows = CLAMP((int)cards->count, 1, most_rows);
    int graph_lines = band_height(rect) * 4 / 5;
    struct rect table = cut_top(&rect, rows + LIST_BORDER_LINES);
    int spare_lines = rect.height - graph_lines - LIST_BORDER_LINES;
    bool has_graphs = card.pair.now && spare_lines > 0;
    struct graph_grid grid = plan_every_graph((int)cards->count, rect.width,
                                              spare_lines - (int)CLAMP(clients->count, 1, 16));
    /* Each card's utilisation is drawn once: in the grid, in the table, or else below it. */
    bool in_table = !grid.height && cards->count > 1 && rect.width >= HISTORY_IN_TABLE_WIDTH;
    draw_cards(ui, cards, table, page->focus == CARDS, in_table || !has_graphs);
    draw_every_graph(ui, cards, grid, &rect);
    if (has_graphs)
        draw_card_graphs(card, grid.height || in_table ? BESIDES_BUSY : OF_SELECTED,
                         cut_top(&rect, graph_lines));
    draw_list(ui, clients, rect, page->focus == CLIENTS);
}

void open_accelerator(struct shown_row card)
{
    char index[NUMBER_SIZE], label[PAGE_LABEL_SIZE];
    ui_open_page(card.ui, &card_page, card.key,
                 FORMAT(label, "GPU %s", row_fetch_text(index, card, "index")));
}

static void enter_from_tab(struct ui *ui, struct page *page)
{
    struct shown_row card = selected_row(ui, page->lists[CARDS]);
    if (page->focus == CLIENTS)
        enter_client(ui);
    else if (card.pair.now)
        open_accelerator(card);
}

const struct page_ops accelerators_page = {
    .name = "Accelerators",
    .short_name = "GPUs",
    .table = "accelerators",
    .open = open_accelerators,
    .draw = draw_accelerators,
    .enter = enter_from_tab,
};
