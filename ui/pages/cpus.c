/* The CPUs tab. */
#include "ui/pages/pages.h"

static void open_cpus(struct ui *ui, struct page *page)
{
    struct list *cpus = page_add_list(ui, page, "CPUs", "cpus", NULL);
    cpus->meter = cpus->trend = "busy_percent";
}

static void draw_cpus(struct ui *ui, struct page *page, struct rect rect)
{
    struct shown_row system = system_row(ui), cgroup = scope_cgroup(ui);
    struct shown_row pressure_row = cgroup.relation ? cgroup : system;
    struct rect band = cut_top(&rect, band_height(rect));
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
        draw_cpu_panel(ui, band);
    stack_lists(ui, page, rect);
}

const struct page_ops cpus_page = {
    .name = "CPUs",
    .table = "cpus",
    .open = open_cpus,
    .draw = draw_cpus,
};
