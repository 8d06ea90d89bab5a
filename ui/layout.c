#include "ui/layout.h"

#include "ui/widgets/graph.h"

void draw_screen(struct ui *ui, int width, int height)
{
    struct rect rect = {0, 0, width, height};
    struct surface surface = ui_surface(ui);
    canvas_reset(&ui->canvas, rect.width, rect.height, ui->settings->switches[SWITCH_ASCII]);
    ui->hotspots.count = 0;
    ui->series.length = graph_length(width);
    ui->request.interval_ns = ui->settings->interval_ns;
    ui->request.slots = (struct slot_set){0};
    ui->request.focus.count = 0;
    ui->request.stack_pids.count = 0;
    ui->request.cgroup = drilldown_path(ui) ? hash_string(drilldown_path(ui)) : 0;
    vector_copy(&ui->request.watched, &ui->setup->filter->pids);

    ui->periods.wants_whole = ui->periods.wants_narrow = false;
    graph_history_prepare(ui);

    struct rect whole = rect;
    struct page *page = ui_page(ui);
    draw_header(ui, &rect);
    draw_footer(ui, &rect);
    int footer_y = rect.y + rect.height;
    if (!page->ops->has_own_timeline)
        draw_timeline(ui, &rect);
    if (!page->ops->hides_last_event)
        draw_last_event(ui, &rect);
    draw_scope_line(ui, &rect);
    page->ops->draw(ui, page, rect);
    draw_row_marks(ui);
    dialog_draw(&surface, &ui->dialog, whole, footer_y);
    ui->request.all_threads = !ui->request.focus.count;
    tracing_request(ui);
    graph_history_note_new_graphs(ui);
}
