/* The Network tab: interfaces, RDMA ports, and TCP traffic by process and connection. */
#include "ui/state/drilldown.h"

enum {
    INTERFACES,
    RDMA_PORTS,
    PROCESSES,
    CONNECTIONS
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
}

static void draw_tcp_panel(struct ui *ui, struct rect rect)
{
    static const struct flow remainder = {"rx", "unattributed_receive_bytes_per_second", "tx",
                                          "unattributed_transmit_bytes_per_second"};
    struct subject system = system_subject(ui);
    struct panel panel =
        draw_panel(&ui->canvas, rect, is_narrowed(ui) ? "Machine's TCP" : "TCP", false);
    char text[NUMBER_SIZE];
    pen_format(&panel.top, STYLE_DIM, "%s connections ",
               subject_text(text, system, "tcp_connections"));

    struct pen pen = pen_in(&ui->canvas, cut_top(&panel.inside, 1));
    pen_field(&pen, system, "retransmits", "tcp_retransmits_per_second");
    if (subject_value(system, "tcp_retransmits_per_second").number > 0)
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
    struct subject link = selected_subject(ui, links);
    struct traffic_source source = traffic_source(ui);

    draw_tcp_panel(ui, cut_right(&band, band.width >= 76 ? MAX(band.width * 3 / 8, 39) : 0));
    if (link.pair.now && (links->pinned || page->focus == RDMA_PORTS))
        draw_flow_panel(link, &network_flow, text_or(subject_value(link, "name").text, "-"), band);
    else
        draw_flow_panel(source.subject, source.network,
                        source.narrowed ? source.network_title : "Physical links", band);
    stack_lists(ui, page, rect);
}

const struct screen network_screen = {"Network", "interfaces", open_network, draw_network,
                                      .short_name = "Net"};
