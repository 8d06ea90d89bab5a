#include "ui/pages/finding_links.h"

#include "findings/findings.h"
#include "ui/pages/pages.h"

/* The text of a finding whose condition holds is refreshed sooner than this. */
#define OLD_TEXT (7 * SECOND)

const struct row *worst_finding(struct ui *ui, size_t *count)
{
    const struct relation *findings = schema_relation(ui->schema, finding_spec.name);
    *count = 0;
    if (!findings || !table_size(ui->shown->now[findings->slot]))
        return NULL;
    struct filter filter = {0};
    struct view view = {0};
    filter_copy(&filter, ui->setup->filter);
    filter_set(&filter.within, drilldown_path(ui));
    view_build(
        &view, ui->shown,
        &(struct query){findings, &filter, {relation_field(findings, findings->spec->order)}});
    for (size_t line = 0; line < view.lines.count; line++)
        *count += !line || !finding_is_explained(view_row_pair(&view, line).now);
    const struct row *worst = *count ? view_row_pair(&view, 0).now : NULL;
    view_free(&view);
    filter_free(&filter);
    return worst;
}

/* A finding stays for a while after its condition was last true. Its words are then from earlier.
 */
static const char *text_with_time(char *out, size_t size, const struct ui *ui,
                                  const struct row *finding)
{
    char time[TIME_TEXT_SIZE];
    int64_t as_of_ns = row_number(finding, FINDING_AS_OF_NS);
    if (as_of_ns <= 0 || ui->shown->wall_ns - as_of_ns < OLD_TEXT)
        return row_string(finding, FINDING_TEXT);
    return format_into(out, size, "at %s: %s", format_local(time, "%H:%M:%S", as_of_ns),
                       row_string(finding, FINDING_TEXT));
}

void draw_finding_line(struct ui *ui, struct rect *rect)
{
    const int indent = 3;
    size_t count;
    const struct row *worst = rect->height >= 5 ? worst_finding(ui, &count) : NULL;
    if (!worst)
        return;
    char more[NUMBER_SIZE] = "";
    if (count > 1 && rect->width >= 60)
        FORMAT(more, "+%zu more", count - 1);
    int aside = *more ? (int)strlen(more) + 2 : 0;
    char timed[1100];
    const char *text = text_with_time(timed, sizeof timed, ui, worst);
    enum severity severity = finding_severity(worst);
    int lines = paragraph_lines(&ui->canvas, text, rect->width - indent - aside,
                                rect->height >= 12 ? 2 : 1);
    struct rect area = cut_bottom(rect, lines), corner = cut_right(&area, aside);
    struct pen pen = pen_in(&ui->canvas, corner);
    pen_format(&pen, STYLE_DIM, " %s", more);
    ui_action_hotspot(ui, area, ACTION_OPEN_FINDING);
    ui_tab_hotspot(ui, corner, ui_tab_of(ui, &events_page));
    canvas_put(&ui->canvas, area.x + 1, area.y, severity_symbol(severity),
               severity_style(severity));
    draw_paragraph(&ui->canvas, &area, severity_style(severity), text, indent, lines);
}

static void select_in_tab(struct ui *ui, const struct page_ops *ops, const char *table,
                          struct key key)
{
    ui_switch_tab(ui, ui_tab_of(ui, ops));
    struct page *page = ui_page(ui);
    for (int i = 0; i < page->list_count; i++) {
        struct list *list = page->lists[i];
        size_t line;
        if (!list->relation || !equals(list->relation->spec->name, table))
            continue;
        page->focus = i;
        list_refresh(ui, list);
        if (view_find(&list->view, key, &line))
            list_select(list, line);
    }
}

static void show_events_of(struct ui *ui, const char *subject)
{
    ui_switch_tab(ui, ui_tab_of(ui, &events_page));
    struct page *page = ui_page(ui);
    page->focus = page->list_count - 1;
    filter_set(&ui_list(ui)->filter.words, subject);
    list_changed(ui_list(ui));
}

void open_finding(struct ui *ui, const struct row *finding)
{
    const char *table = row_string(finding, FINDING_EVIDENCE);
    const char *kind = row_string(finding, FINDING_KIND);
    struct shown_row row =
        find_row(ui, table,
                 (struct key){row_counter(finding, FINDING_EVIDENCE_ID),
                              row_counter(finding, FINDING_EVIDENCE_GENERATION)});
    if (equals(kind, "restart_loop")) /* its starts, stops and exits are the evidence */
        show_events_of(ui, row_string(finding, FINDING_SUBJECT));
    else if (!row.pair.now && cgroup_at(ui->shown, row_string(finding, FINDING_CGROUP)).now &&
             !row_has(finding, FINDING_PID))
        drilldown_push(ui, row_string(finding, FINDING_CGROUP), true);
    else if (!row.pair.now)
        ui_say(ui, "%s is gone", row_string(finding, FINDING_SUBJECT));
    else if (equals(table, "cgroups"))
        drilldown_push(ui, row_string(finding, FINDING_CGROUP), true);
    else if (equals(table, "processes"))
        open_process(ui, row.pair);
    else if (equals(table, "accelerators"))
        open_accelerator(row);
    else if (equals(table, "disks") || equals(table, "filesystems"))
        select_in_tab(ui, &disks_page, table, row.key);
    else if (equals(kind, "network_loss"))
        select_in_tab(ui, &network_page, table, row.key);
    else
        ui_switch_tab(ui, equals(kind, "cpu_steal") ? ui_tab_of(ui, &cpus_page) : 0);
}
