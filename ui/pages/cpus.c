/* The CPUs tab. */
#include "ui/state/drilldown.h"

static void open_cpus(struct ui *ui, struct page *page)
{
    struct list *cpus = page_add_list(ui, page, "CPUs", "cpus", NULL);
    cpus->meter = cpus->trend = "busy_percent";
}

static void draw_cpus(struct ui *ui, struct page *page, struct rect rect)
{
    struct subject system = system_subject(ui), cgroup = narrowed_subject(ui);
    struct subject pressed = cgroup.relation ? cgroup : system;
    struct rect band = cut_top(&rect, band_height(rect));
    if (band.width >= 76) {
        struct panel panel =
            draw_graph_panel(pressed, "Pressure", "cpu_pressure_percent",
                             subject_graph(pressed, "cpu_pressure_percent", STYLE_WARNING),
                             cut_right(&band, band.width * 3 / 8));
        char text[NUMBER_SIZE], note[64];
        if (cgroup.relation) /* the rest is the machine's */
            panel.top = panel.bottom = (struct pen){&ui->canvas};
        panel_note(&panel.top, STYLE_DIM,
                   FORMAT(note, "running %s", subject_text(text, system, "running_threads")));
        panel_note(
            &panel.bottom, STYLE_DIM,
            FORMAT(note, "switches %s", subject_text(text, system, "context_switches_per_second")));
        panel_note(&panel.bottom, STYLE_DIM,
                   FORMAT(note, "forks %s", subject_text(text, system, "forks_per_second")));
    }
    if (cgroup.relation)
        draw_cgroup_panels(cgroup, band, (struct rect){0});
    else
        draw_cpu_panel(ui, band);
    stack_lists(ui, page, rect);
}

const struct screen cpus_screen = {"CPUs", "cpus", open_cpus, draw_cpus};
