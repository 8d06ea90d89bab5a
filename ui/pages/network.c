/* The Network tab: interfaces, RDMA ports, and TCP traffic by process and connection. */
#include "ui/pages/pages.h"

enum {
    INTERFACES,
    RDMA_PORTS,
    PROCESSES,
    CONNECTIONS,
    LISTENERS
};

static void open_network(struct ui *ui, struct page *page)
{
    page_add_list(ui, page, "Interfaces", "interfaces", NULL);
    page_add_list(ui, page, "RDMA ports", "rdma_ports", NULL)->optional = true;

    struct list *list =
        page_add_list(ui, page, "TCP by process", "processes",
                      "pid,receive_bytes_per_second,transmit_bytes_per_second,command,user,"
                      "container,cpu_percent");
    list->order.field = relation_field(list->relation, "receive_bytes_per_second");

    page_add_list(ui, page, "Busiest connections", "connections", NULL)->empty =
        "No TCP connection is carrying data";
    page_add_list(ui, page, "Listening ports", "listeners", NULL)->empty =
        "No process listens on a port";
}

static void draw_tcp_panel(struct ui *ui, struct rect rect)
{
    static const struct flow remainder = {"rx", "unattributed_receive_bytes_per_second", "tx",
                                          "unattributed_transmit_bytes_per_second"};
    struct shown_row system = system_row(ui);
    struct panel panel =
        draw_panel(&ui->canvas, rect, has_cgroup_scope(ui) ? "Machine's TCP" : "TCP", false);
    char text[NUMBER_SIZE];
    pen_format(&panel.top, STYLE_DIM, "%s connections ",
               row_fetch_text(text, system, "tcp_connections"));

    struct pen pen = pen_in(&ui->canvas, cut_top(&panel.inside, 1));
    pen_field(&pen, system, "retransmits", "tcp_retransmits_per_second");
    if (row_fetch(system, "tcp_retransmits_per_second").number > 0)
        pen_field(&pen, system, "", "tcp_retransmit_percent");
    pen_field(&pen, system, "loopback", "loopback_bytes_per_second");

    pen = pen_in(&ui->canvas, cut_top(&panel.inside, 1));
    pen_text(&pen, STYLE_DIM, "unattributed ");
    pen_flow(&pen, system, &remainder);
    pen = pen_in(&ui->canvas, cut_top(&panel.inside, 1));
    pen_text(&pen, STYLE_DIM, "(headers, UDP, short connections)");
}

static void draw_network(struct ui *ui, struct page *page, struct rect rect)
{
    struct rect band = cut_top(&rect, band_height(rect) * 4 / 5);
    struct list *links = page->lists[page->focus == RDMA_PORTS ? RDMA_PORTS : INTERFACES];
    struct shown_row link = selected_row(ui, links);
    struct traffic_source source = traffic_source(ui);

    draw_tcp_panel(ui, cut_right(&band, band.width >= 76 ? MAX(band.width * 3 / 8, 39) : 0));
    if (link.pair.now && (links->pinned || page->focus == RDMA_PORTS))
        draw_flow_panel(link, &network_flow, text_or(row_fetch(link, "name").text, "-"), band);
    else
        draw_flow_panel(source.row, source.network,
                        source.is_cgroup ? source.network_title : "Physical links", band);
    stack_lists(ui, page, rect);
}

const struct page_ops network_page = {
    .name = "Network",
    .short_name = "Net",
    .table = "interfaces",
    .open = open_network,
    .draw = draw_network,
};
