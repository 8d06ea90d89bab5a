/* The CPU and memory panels while the screen is limited to one cgroup. */
#include "ui/pages/container_list.h"
#include "ui/pages/counters.h"

static void draw_cpu(struct shown_row cgroup, struct rect rect)
{
    struct panel panel = draw_panel(&cgroup.ui->canvas, rect, "CPU", false);
    pen_cpus(&panel.top, cgroup, "cpu_percent", "cpu_limit_percent");
    note_ipc(&panel.top, cgroup);
    note_span(cgroup.ui, &panel);

    struct pen pen = pen_in(&cgroup.ui->canvas, cut_bottom(&panel.inside, 1));
    pen_usage(&pen, cgroup, "tasks", "tasks", "task_limit");
    pen_field(&pen, cgroup, "processes", "processes");
    pen = pen_in(&cgroup.ui->canvas, cut_bottom(&panel.inside, 1));
    pen_field(&pen, cgroup, "throttled", "throttled_percent");
    pen_field(&pen, cgroup, panel.inside.width >= 28 ? "pressure" : "psi", "cpu_pressure_percent");

    struct graph graph = row_graph(cgroup, "cpu_percent", STYLE_CPU);
    graph.top = row_fetch(cgroup, "cpu_limit_percent").number;
    graph.in_cpus = true;
    draw_graph(&cgroup.ui->canvas, panel.inside, &graph);
}

static void draw_memory(struct shown_row cgroup, struct rect rect)
{
    struct canvas *canvas = &cgroup.ui->canvas;
    struct panel panel = draw_panel(canvas, rect, "Memory", false);
    pen_usage(&panel.top, cgroup, "", "memory_bytes", "memory_limit_bytes");

    struct pen pen = pen_in(canvas, cut_bottom(&panel.inside, 1));
    pen_field(&pen, cgroup, "OOM kills", "oom_kills");
    pen_field(&pen, cgroup, panel.inside.width >= 28 ? "pressure" : "psi",
              "memory_pressure_percent");
    pen = pen_in(canvas, cut_bottom(&panel.inside, 1));
    if (row_fetch(cgroup, "shm_bytes").known)
        pen_usage(&pen, cgroup, "shm", "shm_bytes", "shm_size_bytes");
    pen_field(&pen, cgroup, "swap", "swap_bytes");
    pen = pen_in(canvas, cut_bottom(&panel.inside, 1));
    pen_field(&pen, cgroup, "anon", "anonymous_bytes");
    pen_field(&pen, cgroup, "cache", "cache_bytes");

    struct value share = row_fetch(cgroup, "memory_of_limit_percent");
    if (share.known)
        draw_meter(canvas, cut_bottom(&panel.inside, 1),
                   &(struct segment){share.number / 100, style_of_fill(share.number, STYLE_MEMORY)},
                   1);
    struct graph graph = row_graph(cgroup, "memory_bytes", STYLE_MEMORY);
    graph.top = row_fetch(cgroup, "memory_limit_bytes").number;
    draw_graph(canvas, panel.inside, &graph);
    if (panel.inside.height)
        note_span(cgroup.ui, &panel);
}

void draw_cgroup_panels(struct shown_row cgroup, struct rect cpu, struct rect memory)
{
    draw_cpu(cgroup, cpu);
    draw_memory(cgroup, memory);
}
