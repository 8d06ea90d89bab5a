#include "ui/pages/finding_links.h"

#include "findings/findings.h"
#include "query/job_time.h"
#include "ui/pages/pages.h"

/* The text of a finding whose condition holds is refreshed sooner than this. */
#define OLD_TEXT (7 * SECOND)
#define TEXT_SIZE 1100
#define INDENT 3
#define MOST_LINES 5
/* The stacks of a finding are in a recording within this many samples after its start. */
#define EVIDENCE_SAMPLES 8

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

static int lines_of(const struct ui *ui, const struct row *finding, int width, int most_lines)
{
    char timed[TEXT_SIZE];
    return paragraph_lines(&ui->canvas, text_with_time(timed, sizeof timed, ui, finding),
                           width - INDENT, most_lines);
}

static void draw_finding(struct ui *ui, const struct row *finding, struct rect area)
{
    char timed[TEXT_SIZE];
    enum severity severity = finding_severity(finding);
    canvas_put(&ui->canvas, area.x + 1, area.y, severity_symbol(severity),
               severity_style(severity));
    draw_paragraph(&ui->canvas, &area, severity_style(severity),
                   text_with_time(timed, sizeof timed, ui, finding), INDENT, area.height);
}

void draw_finding_line(struct ui *ui, struct rect *rect)
{
    size_t count;
    const struct row *worst = rect->height >= 5 ? worst_finding(ui, &count) : NULL;
    if (!worst)
        return;
    char more[NUMBER_SIZE] = "";
    if (count > 1 && rect->width >= 60)
        FORMAT(more, "+%zu more", count - 1);
    int aside = *more ? (int)strlen(more) + 2 : 0;
    int lines = lines_of(ui, worst, rect->width - aside, CLAMP(rect->height - 7, 1, MOST_LINES));
    struct rect area = cut_bottom(rect, lines), corner = cut_right(&area, aside);
    struct pen pen = pen_in(&ui->canvas, corner);
    pen_format(&pen, STYLE_DIM, " %s", more);
    ui_action_hotspot(ui, area, ACTION_OPEN_FINDING);
    ui_tab_hotspot(ui, corner, ui_tab_of(ui, &events_page));
    draw_finding(ui, worst, area);
}

void draw_findings_of(struct ui *ui, const struct filter *filter, struct rect *rect)
{
    const struct relation *findings = schema_relation(ui->schema, finding_spec.name);
    int room = MIN(rect->height / 4, MOST_LINES);
    struct view view = {0};
    view_build(
        &view, ui->shown,
        &(struct query){findings, filter, {relation_field(findings, findings->spec->order)}});
    for (size_t line = 0; line < view.lines.count && room > 0; line++) {
        const struct row *finding = view_row_pair(&view, line).now;
        int lines = lines_of(ui, finding, rect->width - 1, line ? room + 1 : room);
        bool has_subject = row_has(finding, FINDING_PID) || row_has(finding, FINDING_CGROUP);
        if (lines > room || !has_subject || finding_is_explained(finding))
            continue;
        struct rect area = cut_top(rect, lines);
        cut_right(&area, 1);
        draw_finding(ui, finding, area);
        room -= lines;
    }
    view_free(&view);
}

static bool has_stacks_of(const struct snapshot *snapshot, struct key process)
{
    const struct table *stacks = snapshot_table(snapshot, "thread_stacks");
    const struct field *pid = schema_field(snapshot->schema, "thread_stacks", "pid");
    for (size_t i = 0; i < table_size(stacks); i++)
        if (row_counter(stacks->rows.items[i], pid->index) == process.id)
            return true;
    return false;
}

struct evidence_search {
    struct key process;
    int samples_left;
    uint64_t position; /* of the first sample with its stacks */
};

static bool check_for_stacks(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct evidence_search *search = context;
    bool has_stacks = has_stacks_of(snapshot, search->process);
    search->position = has_stacks ? position : search->position;
    return !has_stacks && --search->samples_left > 0;
}

/* Stacks are taken just after a finding has begun, so its first sample lacks them. */
static void advance_to_stacks(struct ui *ui, struct key process)
{
    struct playback *playback = &ui->playback;
    struct evidence_search search = {process, EVIDENCE_SAMPLES, playback->position};
    if (!playback->in_history || has_stacks_of(ui->shown, process))
        return;
    playback->timeline->read(playback->timeline, playback->position + 1, check_for_stacks, &search);
    if (search.position != playback->position)
        playback_seek(ui, search.position, FORWARDS);
}

/* This may free the finding. */
static void open_suspect(struct ui *ui, struct key process,
                         void (*open)(struct ui *ui, struct row_pair process))
{
    advance_to_stacks(ui, process);
    if (find_process(ui, process).now)
        open(ui, find_process(ui, process));
    else
        ui_say(ui, "Process %d is gone", (int)process.id);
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
    for (int i = 0; i < page->list_count; i++)
        if (equals(page->lists[i]->relation->spec->name, "events"))
            page->focus = i;
    filter_set(&ui_list(ui)->filter.words, subject);
    list_changed(ui_list(ui));
}

void open_finding(struct ui *ui, const struct row *finding)
{
    const char *table = row_string(finding, FINDING_EVIDENCE);
    const char *kind = row_string(finding, FINDING_KIND);
    struct shown_row row =
        find_row(ui, equals(table, JOB_TABLE) ? "processes" : table,
                 (struct key){row_counter(finding, FINDING_EVIDENCE_ID),
                              row_counter(finding, FINDING_EVIDENCE_GENERATION)});
    if (equals(kind, "restart_loop")) /* its starts, stops and exits are the evidence */
        show_events_of(ui, row_string(finding, FINDING_SUBJECT));
    else if (row.pair.now ? equals(table, "cgroups")
                          : cgroup_at(ui->shown, row_string(finding, FINDING_CGROUP)).now &&
                                !row_has(finding, FINDING_PID))
        drilldown_push(ui, row_string(finding, FINDING_CGROUP), true);
    else if (!row.pair.now)
        ui_say(ui, "%s is gone", row_string(finding, FINDING_SUBJECT));
    else if (equals(table, "processes"))
        open_suspect(ui, row.key, open_process);
    else if (equals(table, JOB_TABLE))
        open_suspect(ui, row.key, open_job);
    else if (equals(table, "accelerators"))
        open_accelerator(row);
    else if (equals(table, "disks") || equals(table, "filesystems"))
        select_in_tab(ui, &disks_page, table, row.key);
    else if (equals(table, "kernel_log"))
        select_in_tab(ui, &events_page, table, row.key);
    else if (equals(kind, "network_loss"))
        select_in_tab(ui, &network_page, table, row.key);
    else
        ui_switch_tab(ui, equals(kind, "cpu_steal") ? ui_tab_of(ui, &cpus_page) : 0);
}
