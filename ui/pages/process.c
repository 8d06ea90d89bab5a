/* One process, and the members of one group. */
#include "ui/pages/command_cell.h"
#include "ui/pages/counters.h"
#include "ui/pages/finding_panel.h"
#include "ui/pages/process_activity.h"
#include "ui/pages/process_views.h"

#define SIDE_BY_SIDE_WIDTH 150
#define LEAST_LIMIT_LINES 8
#define MOST_LIMIT_LINES 19

enum {
    THREADS,
    FILES,
    LIMITS
};

static void open_lists(struct ui *ui, struct page *page)
{
    filter_free(&page->scope);
    vector_push(&page->scope.pids, (int)page->row_key.id);
    page_add_list(
        ui, page, "Threads", "threads",
        "tid,name,cpu_percent,state,wait_channel,cpu_wait_percent,cpu_time_seconds,last_cpu,"
        "read_bytes_per_second,write_bytes_per_second,nice,age_seconds");
    page_add_list(ui, page, "Open files", "open_files", "fd,target,type,mode,state");
    page_add_list(ui, page, "Limits", "limits", "name,soft,hard,unit");
}

static void draw_graphs(struct shown_row process, struct rect band)
{
    int panels = band.width >= 120 ? 4 : band.width >= 72 ? 3 : 2, width = band.width / panels;
    struct graph cpu = row_graph(process, "cpu_percent", STYLE_CPU);
    struct graph memory = row_graph(process, "rss_bytes", STYLE_MEMORY);
    if (panels > 3)
        draw_flow_panel(process, &network_flow, "TCP", cut_right(&band, width));
    if (panels > 2)
        draw_flow_panel(process, &disk_flow, "Disk", cut_right(&band, width));
    draw_graph_panel(process, "RSS", "rss_bytes", memory, cut_right(&band, width));
    draw_graph_panel(process, "CPU", "cpu_percent", cpu, band);
}

/* Draws a text column on its own line, or the reason why it is unknown. */
static void draw_fact(struct shown_row row, const char *label, const char *name, struct rect line)
{
    struct pen pen = pen_in(&row.ui->canvas, line);
    const struct field *field = relation_field(row.relation, name);
    struct value value = row_fetch(row, name);
    pen_format(&pen, STYLE_DIM, "%s ", label);
    if (value.text)
        pen_text(&pen, STYLE_TEXT, value.text->bytes);
    else if (field)
        pen_format(&pen, STYLE_DIM, "- (%s)", field_reason(row.ui->shown, field));
}

static void draw_figures(struct shown_row process, struct shown_row details, struct rect first,
                         struct rect second)
{
    struct pen pen = pen_in(&process.ui->canvas, first);
    char status[NUMBER_SIZE];
    if (row_fetch(process, "exit_status").known)
        pen_labeled(&pen, row_fetch(process, "exit_signal").known ? "ended by" : "exit status",
                    row_fetch(process, "exit_status").number != 0 ? STYLE_CRITICAL : STYLE_TEXT,
                    text_or(row_fetch(process, "exit_signal").text,
                            row_fetch_text(status, process, "exit_status")));
    if (row_fetch(process, "rank").known)
        pen_field(&pen, process, "rank", "rank");
    pen_field(&pen, process, "user", "user");
    if (row_fetch(process, "container").known)
        pen_field(&pen, process, "container", "container");
    pen_field(&pen, process, "state", "state");
    pen_field(&pen, process, "threads", "threads");
    pen_field(&pen, process, "parent", "ppid");
    pen_field(&pen, process, "nice", "nice");
    pen_field(&pen, process, "age", "age_seconds");
    pen_field(&pen, process, "CPU time", "cpu_time_seconds");
    pen_field(&pen, process, "waits", "cpu_wait_percent");
    pen_field(&pen, details, "CPUs", "allowed_cpus");

    pen = pen_in(&process.ui->canvas, second);
    pen_field(&pen, details, row_fetch(details, "stale").number != 0 ? "PSS (stale)" : "PSS",
              "pss_bytes");
    pen_field(&pen, details, "private", "private_bytes");
    pen_field(&pen, details, "peak", "peak_rss_bytes");
    if (row_fetch(process, "huge_page_bytes").known)
        pen_field(&pen, process, "huge pages", "huge_page_bytes");
    pen_field(&pen, process, "swap", "swap_bytes");
    pen_field(&pen, process, "virtual", "virtual_bytes");
    pen_field(&pen, process, "faults", "minor_faults_per_second");
    pen_field(&pen, process, "major", "major_faults_per_second");
    pen_field(&pen, details, "OOM score", "oom_score");
}

static void draw_facts(struct shown_row process, const char *title, struct rect *rect)
{
    struct ui *ui = process.ui;
    struct shown_row details = find_row(ui, "process_details", process.key);
    const char *command = text_or(row_fetch(process, "command").text, "");
    bool counted = has_counters(process);
    struct buffer activity = {0};
    enum style activity_style = describe_activity(&activity, process, details);
    int activity_lines = paragraph_lines(&ui->canvas, activity.bytes, rect->width - 4, 2);
    int most_lines = CLAMP(rect->height - band_height(*rect) - 13 - counted, 1, 6);
    int needed = paragraph_lines(&ui->canvas, command, rect->width - 4, most_lines + 1),
        lines = MIN(needed, most_lines);

    struct panel panel =
        draw_panel(&ui->canvas, cut_top(rect, activity_lines + lines + 5 + counted), title, false);
    char note[64];
    panel_note(&panel.bottom, STYLE_DIM,
               FORMAT(note, "%s shows %s", ui_key_name(ui, ACTION_OPEN).text,
                      needed > lines ? "the whole command" : "every figure"));
    draw_paragraph(&ui->canvas, &panel.inside, activity_style, activity.bytes, 0, activity_lines);
    buffer_free(&activity);
    if (lines == 1) {
        struct pen pen = pen_in(&ui->canvas, cut_top(&panel.inside, 1));
        draw_command(&pen,
                     &(struct command_cell){command, text_or(row_fetch(process, "name").text, ""),
                                            text_or(row_fetch(process, "title").text, NULL)});
    } else {
        draw_paragraph(&ui->canvas, &panel.inside, STYLE_TEXT, command, 0, lines);
    }
    struct rect first = cut_top(&panel.inside, 1), second = cut_top(&panel.inside, 1);
    draw_figures(process, details, first, second);
    if (counted)
        draw_counter_line(process, cut_top(&panel.inside, 1));
    if (panel.inside.width >= 100)
        draw_fact(details, "program", "executable",
                  cut_right(&panel.inside, panel.inside.width / 2));
    draw_fact(details, "directory", "working_directory", panel.inside);
}

static int lines_wanted(struct ui *ui, struct list *list)
{
    list_refresh(ui, list);
    return LIST_BORDER_LINES + (int)CLAMP(list->count, 1, 1000);
}

/* The limits seldom matter, so they get only the lines that the other lists leave, or the focus. */
static void draw_lists(struct ui *ui, struct page *page, struct rect rect)
{
    bool is_wide = rect.width >= SIDE_BY_SIDE_WIDTH;
    if (!is_wide && rect.height < 14) {
        draw_focused_list(ui, page, rect, ACTION_NEXT_PANEL);
        return;
    }
    int threads = lines_wanted(ui, page->lists[THREADS]),
        files = lines_wanted(ui, page->lists[FILES]);
    struct rect first = is_wide ? cut_left(&rect, rect.width / 2) : (struct rect){0};
    int spare = rect.height - files - (is_wide ? 0 : threads);
    spare = page->focus == LIMITS ? MAX(spare, is_wide ? rect.height * 2 / 3 : rect.height - 8)
            : spare >= LEAST_LIMIT_LINES ? spare
                                         : 0;
    struct rect last = cut_bottom(&rect, MIN(spare, MOST_LIMIT_LINES));
    if (!is_wide)
        first = cut_top(&rect, MIN(threads, MAX(rect.height / 2, rect.height - files)));
    draw_list(ui, page->lists[THREADS], first, page->focus == THREADS);
    draw_list(ui, page->lists[FILES], rect, page->focus == FILES);
    page->lists[LIMITS]->rows_shown = 0;
    if (last.height)
        draw_list(ui, page->lists[LIMITS], last, page->focus == LIMITS);
}

static const char *no_process_message(const struct ui *ui)
{
    return ui->playback.in_history ? "The process is not in this sample."
                                   : "The process has ended.";
}

static void draw_process(struct ui *ui, struct page *page, struct rect rect)
{
    struct shown_row process = find_row(ui, "processes", page->row_key);
    int graph_lines = band_height(rect) * 4 / 5;
    if (!process.pair.now) {
        struct panel panel = draw_panel(&ui->canvas, cut_top(&rect, 3), page->label, false);
        struct pen pen = pen_in(&ui->canvas, panel.inside);
        pen_text(&pen, STYLE_WARNING, no_process_message(ui));
        draw_graphs(process, cut_top(&rect, graph_lines));
        return;
    }
    vector_push(&ui->request.focus, (int)page->row_key.id);
    process_label(page->label, ui, process.pair);
    draw_facts(process, page->label, &rect);
    draw_findings_of(ui, &page->scope, &rect);
    draw_graphs(process, cut_top(&rect, graph_lines));
    draw_lists(ui, page, rect);
}

static void list_every_figure(struct shown_row row, const char *heading)
{
    struct ui *ui = row.ui;
    if (!row.relation)
        return;
    dialog_add_heading(&ui->dialog, heading);
    vector_each(field, &row.relation->fields) {
        char number[NUMBER_SIZE], reason[320];
        struct value value = field_value(ui->shown, field, row.pair);
        if (!field_is_internal(field) && !equals(field->column->name, "command"))
            dialog_add(&ui->dialog, field->column->header,
                       value.known ? with_unit(number, field->column, value)
                                   : FORMAT(reason, "- (%s)", field_reason(ui->shown, field)));
    }
}

static void show_everything(struct ui *ui, struct page *page)
{
    struct shown_row process = find_row(ui, "processes", page->row_key);
    if (!process.pair.now)
        return;
    dialog_open(&ui->dialog, DIALOG_PAGER, "%s", page->label);
    dialog_add(&ui->dialog, "COMMAND", text_or(row_fetch(process, "command").text, "-"));
    list_every_figure(find_row(ui, "process_details", page->row_key), "Details");
    list_every_figure(process, "Figures");
}

static const struct page_ops process_page = {
    .name = "Process",
    .table = "processes",
    .open = open_lists,
    .draw = draw_process,
    .enter = show_everything,
    .is_one_process = true,
};

void open_process(struct ui *ui, struct row_pair process)
{
    char label[PAGE_LABEL_SIZE];
    ui_open_page(ui, &process_page, process.now->key, process_label(label, ui, process));
}

static void open_members(struct ui *ui, struct page *page)
{
    struct list *list = page_add_list(ui, page, "", "processes", NULL);
    list_free(list);
    process_list_init(ui, list);
}

void open_group(struct ui *ui, const struct field *field, const struct text *text)
{
    static const struct page_ops members_page = {
        .name = "Members",
        .table = "processes",
        .open = open_members,
        .draw = stack_lists,
    };
    struct page *page = ui_open_page(ui, &members_page, (struct key){0}, text_or(text, "-"));
    filter_set(&page->scope.same_field, field->column->name);
    filter_set(&page->scope.same_text, text_or(text, ""));
}
