/* The Accelerators tab, and one card's page. */
#include <math.h>

#include "ui/pages/accelerators.h"

#define CLIENT_COLUMNS \
    "pid,memory_bytes,container,evidence,user,busy_percent,command,instance,foreign_pid"

/* If a card stops answering, keep showing its graph: the last values say more than the reason. */
static void draw_card_graph(struct shown_row card, const char *title, const char *column,
                            struct graph graph, struct rect rect)
{
    bool has_values = false;
    for (int back = graph_samples(&card.ui->canvas, rect.width - 4); back-- > 0;)
        has_values |= !isnan(series_value(graph.store, graph.series, back));
    if (!has_values || row_fetch(card, column).known) {
        draw_graph_panel(card, title, column, graph, rect);
        return;
    }
    struct panel panel = draw_panel(&card.ui->canvas, rect, title, false);
    pen_text(&panel.top, STYLE_DIM, "- ");
    draw_graph(&card.ui->canvas, panel.inside, &graph);
    note_span(card.ui, &panel);
}

/* `title` replaces the first panel's, unless it is NULL. */
static void draw_card_graphs(struct shown_row card, const char *title, struct rect band)
{
    static const struct {
        const char *title, *column, *limit;
        enum style style;
    } graphs[] = {{"Busy", "busy_percent", NULL, STYLE_CPU},
                  {"Memory", "memory_used_bytes", "memory_total_bytes", STYLE_MEMORY},
                  {"Power", "power_watts", "power_limit_watts", STYLE_OUT},
                  {"Temperature", "temperature_celsius", NULL, STYLE_KERNEL}};
    int count = CLAMP(band.width / 25, 1, (int)COUNT_OF(graphs));
    for (int i = 0; i < count; i++) {
        struct graph graph = row_graph(card, graphs[i].column, graphs[i].style);
        graph.top = row_fetch(card, graphs[i].limit).number;
        graph.least_top = equals(graphs[i].column, "memory_used_bytes") ? graph.least_top : 100;
        draw_card_graph(card, i || !title ? graphs[i].title : title, graphs[i].column, graph,
                        cut_left(&band, band.width / (count - i)));
    }
}

/* Draws each card's utilisation, if the page has enough spare lines. */
static void draw_every_graph(struct ui *ui, struct list *list, struct rect *rect, int spare_lines)
{
    int count = (int)list->count, most_across = MAX(rect->width / 25, 1);
    int down = MAX((count + most_across - 1) / most_across, 1), across = (count + down - 1) / down;
    int height = MIN(spare_lines / down, 7);
    struct rect row = {0};
    for (int i = 0; i < count && count > 1 && height >= 4; i++) {
        char index[NUMBER_SIZE], title[64];
        struct shown_row card = card_in(ui, list, (size_t)i);
        row = i % across ? row : cut_top(rect, height);
        draw_card_graph(card, FORMAT(title, "GPU %s busy", row_fetch_text(index, card, "index")),
                        "busy_percent", row_graph(card, "busy_percent", STYLE_CPU),
                        cut_left(&row, row.width / (across - i % across)));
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
    page_add_list(ui, page, "Holders", "accelerator_clients", CLIENT_COLUMNS)->empty =
        "No process is known to hold this accelerator";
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
    pen_format(&panel.top, card_state_style(card_text(card, "state")), "%s ",
               card_text(card, "state"));
}

static void draw_card(struct ui *ui, struct page *page, struct rect rect)
{
    struct shown_row card = find_row(ui, "accelerators", page->row_key);
    draw_card_graphs(card, NULL, cut_top(&rect, band_height(rect) * 4 / 5));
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

    list = page_add_list(ui, page, "Holders", "accelerator_clients", "index," CLIENT_COLUMNS);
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
    char index[NUMBER_SIZE], title[64];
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
            draw_cards(ui, cards, rect, true);
        else
            draw_list(ui, clients, rect, true);
        return;
    }
    /* Lines go first to eight cards, then to the graphs, and then to any further cards. */
    int most_rows = MAX(rect.height - 13, MIN(8, rect.height - 2 * LIST_BORDER_LINES - 1));
    int rows = CLAMP((int)cards->count, 1, most_rows);
    int graph_lines = band_height(rect) * 4 / 5;
    draw_cards(ui, cards, cut_top(&rect, rows + LIST_BORDER_LINES), page->focus == CARDS);
    if (card.pair.now && rect.height - graph_lines > LIST_BORDER_LINES) {
        FORMAT(title, "GPU %s busy", row_fetch_text(index, card, "index"));
        draw_card_graphs(card, title, cut_top(&rect, graph_lines));
        draw_every_graph(ui, cards, &rect,
                         rect.height - LIST_BORDER_LINES - (int)CLAMP(clients->count, 1, 16));
    }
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
