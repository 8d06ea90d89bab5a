/* The Disks tab: devices, remote mounts, file systems, and the processes that use them. */
#include "ui/pages/pages.h"

enum {
    DEVICES,
    REMOTE_MOUNTS,
    WAITERS,
    FILESYSTEMS,
    PROCESSES
};

/* Each snap package has a loop device, which is read once and then rests. */
static bool is_idle_loop_device(void *owner, struct row_pair pair)
{
    struct ui *ui = owner;
    struct shown_row disk = {ui, schema_relation(ui->schema, "disks"), pair.now->key, pair};
    if (!starts_with(text_or(row_fetch(disk, "name").text, ""), "loop"))
        return false;
    const char *const rates[] = {disk_flow.in_column, disk_flow.out_column};
    array_each(rate, rates) {
        const struct series *series =
            series_get(&ui->series, relation_field(disk.relation, *rate), disk.key);
        for (int back = 0; back < ui->series.length; back++)
            if (series_value(&ui->series, series, back) > 0)
                return false;
    }
    return true;
}

static void write_device_counts(struct pen *pen, const struct list *list)
{
    pen_format(pen, STYLE_DIM, "%zu ", list->count);
    if (has_cgroup_scope(list->owner))
        pen_text(pen, STYLE_DIM, "of the whole machine ");
    if (list->hidden_count)
        pen_count(pen, STYLE_DIM, list->hidden_count,
                  list->hidden_count == 1 ? "idle loop device hidden" : "idle loop devices hidden",
                  false);
}

static void open_disks(struct ui *ui, struct page *page)
{
    struct list *list = page_add_list(ui, page, "Devices", "disks", NULL);
    list->meter = "busy_percent";
    list->empty = "No block devices";
    list->hides = is_idle_loop_device;
    list->write_counts = write_device_counts;
    list->owner = ui;

    page_add_list(ui, page, "Remote mounts", "remote_mounts", NULL)->optional = true;

    add_detail_list(ui, page, "Waiting for a silent server", "mount_waiters")->only_with =
        "silent_seconds";

    list = page_add_list(ui, page, "File systems", "filesystems", NULL);
    list->meter = "used_percent";

    list = page_add_list(
        ui, page, "Processes", "processes",
        "pid,read_bytes_per_second,write_bytes_per_second,command,user,state,"
        "container,exited_children_write_bytes_per_second,exited_children_read_bytes_per_second,"
        "major_faults_per_second,cpu_percent");
    list->order.field = relation_field(list->relation, "read_bytes_per_second");
}

/* A FUSE mount has only its queue. */
static void draw_mount_panels(struct shown_row mount, struct rect band, struct rect side)
{
    const char *point = text_or(row_fetch(mount, "mount_point").text, "-");
    bool is_fuse = starts_with(text_or(row_fetch(mount, "type").text, ""), "fuse");
    const char *column = is_fuse ? "queued_requests" : "operations_per_second";
    struct graph graph = row_graph(mount, column, STYLE_CPU);
    graph.least_top = 10;
    if (is_fuse) {
        char title[PAGE_LABEL_SIZE];
        band.width += side.width;
        draw_graph_panel(mount, FORMAT(title, "Queue of %s", point), column, graph, band);
    } else {
        draw_flow_panel(mount, &disk_flow, point, band);
        draw_graph_panel(mount, "Operations", column, graph, side);
    }
}

/* On a low screen, the lists matter more than the graphs. */
static int graph_lines(struct ui *ui, struct page *page, struct rect rect)
{
    int lines = band_height(rect) * 4 / 5, needed = lines;
    for (int i = 0; i < page->list_count; i++) {
        struct list *list = page->lists[i];
        list_refresh(ui, list);
        if (list->count || !list->optional)
            needed += LIST_BORDER_LINES + (int)CLAMP(list->count, 1, 2);
    }
    return needed <= MAX(rect.height, ui->canvas.height - 3) || rect.height >= 28 ? lines : 0;
}

static void draw_disks(struct ui *ui, struct page *page, struct rect rect)
{
    struct rect band = cut_top(&rect, graph_lines(ui, page, rect));
    struct list *devices = page->lists[DEVICES];
    struct shown_row disk = selected_row(ui, devices);
    struct traffic_source source = traffic_source(ui);
    bool one = devices->pinned && disk.pair.now;

    struct rect side = cut_right(&band, band.width >= 76 ? band.width * 3 / 8 : 0);
    struct shown_row mount = selected_row(ui, page->lists[REMOTE_MOUNTS]);
    if (page->focus == REMOTE_MOUNTS && mount.pair.now) {
        draw_mount_panels(mount, band, side);
    } else if (one) {
        draw_flow_panel(disk, &disk_flow, text_or(row_fetch(disk, "name").text, "-"), band);
        draw_graph_panel(disk, "Busy", "busy_percent", row_graph(disk, "busy_percent", STYLE_CPU),
                         side);
    } else {
        draw_flow_panel(source.row, source.disk, source.is_cgroup ? "Cgroup I/O" : "All disks",
                        band);
        draw_graph_panel(source.row, "Pressure", "io_pressure_percent",
                         row_graph(source.row, "io_pressure_percent", STYLE_WARNING), side);
    }
    stack_lists(ui, page, rect);
}

const struct page_ops disks_page = {
    .name = "Disks",
    .short_name = "Disk",
    .table = "disks",
    .open = open_disks,
    .draw = draw_disks,
};
