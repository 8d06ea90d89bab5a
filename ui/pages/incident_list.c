/* Draws a list of incidents. Each is a sentence, so it is wrapped and not cut into columns. */
#include "ui/pages/summary.h"

#define MOST_LINES 8
#define STACKED_BELOW 60 /* in a narrower panel, the sentence stands below its times */
#define TIMES_SIZE (2 * TIME_TEXT_SIZE + 8)

static const struct row *incident_at(const struct list *list, size_t line)
{
    return view_row_pair(&list->view, line).now;
}

/* "01:20 to 03:14", "03:14" or "since 05:02" */
static const char *times_of(char out[TIMES_SIZE], struct time_range range,
                            const struct row *incident)
{
    char from[TIME_TEXT_SIZE], to[TIME_TEXT_SIZE];
    format_on_timeline(from, range, incident_start_ns(incident));
    if (!row_has(incident, INCIDENT_END_NS))
        return format_into(out, TIMES_SIZE, "since %s", from);
    format_on_timeline(to, range, row_number(incident, INCIDENT_END_NS));
    if (equals(from, to))
        return format_into(out, TIMES_SIZE, "%s", from);
    size_t date = strchr(to, ' ') ? strcspn(to, " ") + 1 : 0;
    return format_into(out, TIMES_SIZE, "%s to %s", from,
                       to + (strncmp(from, to, date) ? 0 : date));
}

struct incident_layout {
    struct ui *ui;
    const struct list *list;
    struct time_range range;
    int indent, width; /* of the sentences */
    bool is_stacked;
    int most_lines; /* of a sentence that is not selected */
};

static struct incident_layout lay_out_incidents(struct ui *ui, const struct list *list, int width)
{
    struct incident_layout layout = {ui,
                                     list,
                                     playback_range(ui),
                                     2,
                                     .is_stacked = width < STACKED_BELOW,
                                     .most_lines = MOST_LINES};
    char times[TIMES_SIZE];
    for (size_t line = 0; !layout.is_stacked && line < list->count; line++) {
        int needed = (int)strlen(times_of(times, layout.range, incident_at(list, line))) + 4;
        layout.indent = MAX(layout.indent, needed);
    }
    layout.width = width - layout.indent;
    return layout;
}

static int lines_of(const struct incident_layout *layout, size_t line)
{
    const char *text = row_string(incident_at(layout->list, line), INCIDENT_TEXT);
    int most = line == layout->list->selected ? MOST_LINES : layout->most_lines;
    return layout->is_stacked +
           MAX(paragraph_lines(&layout->ui->canvas, text, layout->width, most), 1);
}

/* It stops counting at `enough`. */
static int lines_between(const struct incident_layout *layout, size_t first, size_t end, int enough)
{
    int lines = 0;
    for (size_t line = first; line < end && lines < enough; line++)
        lines += lines_of(layout, line);
    return lines;
}

int incident_list_height(struct ui *ui, const struct list *list, int width)
{
    struct incident_layout layout = lay_out_incidents(ui, list, width - 4);
    return 2 + MAX(lines_between(&layout, 0, list->count, ui->canvas.height), 1);
}

static void scroll_to_selection(const struct incident_layout *layout, struct list *list, int height)
{
    list->top = CLAMP(list->top, rise((uint64_t)MAX(height, 0), list->selected), list->selected);
    while (list->top < list->selected &&
           lines_between(layout, list->top, list->selected + 1, height + 1) > height)
        list->top++;
    while (list->top && lines_between(layout, list->top - 1, list->count, height + 1) <= height)
        list->top--;
}

static void draw_incident(const struct incident_layout *layout, size_t line, struct rect rect)
{
    struct canvas *canvas = &layout->ui->canvas;
    const struct row *incident = incident_at(layout->list, line);
    enum severity severity = incident_severity(incident);
    struct pen pen = pen_in(canvas, rect);
    char times[TIMES_SIZE];
    pen_symbol(&pen, severity_style(severity), severity_symbol(severity));
    pen_format(&pen, severity_style(severity), " %s", times_of(times, layout->range, incident));
    cut_top(&rect, layout->is_stacked);
    draw_paragraph(canvas, &rect, severity > SEVERITY_NOTICE ? STYLE_TEXT : STYLE_DIM,
                   row_string(incident, INCIDENT_TEXT), layout->indent, rect.height);
}

static void draw_counts(const struct list *list, struct pen *top)
{
    size_t counts[SEVERITY_CRITICAL + 1] = {0};
    for (size_t line = 0; line < list->count; line++)
        counts[incident_severity(incident_at(list, line))]++;
    for (enum severity severity = SEVERITY_CRITICAL; severity >= SEVERITY_NOTICE; severity--)
        if (counts[severity])
            pen_format(top, severity_style(severity), " %zu %s%s ", counts[severity],
                       severity_name(severity),
                       counts[severity] > 1 && severity != SEVERITY_CRITICAL ? "s" : "");
}

static void note_hidden(struct pen *border, size_t count, const char *where)
{
    char note[64];
    if (count)
        panel_note(border, STYLE_DIM, FORMAT(note, "%zu %s", count, where));
}

struct panel draw_incident_list(struct ui *ui, struct list *list, struct rect rect, bool focused)
{
    struct panel panel = draw_panel(&ui->canvas, rect, list->title, focused);
    struct incident_layout layout = lay_out_incidents(ui, list, panel.inside.width);
    struct rect rest = panel.inside;
    char note[160];
    ui_hotspot(ui, (struct hotspot){rect, HOT_LIST, list});
    draw_counts(list, &panel.top);
    if (list->filter.words)
        panel_note(&panel.top, STYLE_WARNING, FORMAT(note, "filter: %s", list->filter.words));
    if (lines_between(&layout, 0, list->count, rest.height + 1) > rest.height)
        layout.most_lines = rest.height > 12 ? 2 : 1;
    scroll_to_selection(&layout, list, rest.height);

    size_t line = list->top;
    for (; line < list->count && rest.height > 0; line++) {
        struct rect row = cut_top(&rest, lines_of(&layout, line));
        draw_incident(&layout, line, row);
        ui_hotspot(ui, (struct hotspot){row, HOT_ROW, list, .line = line});
        for (int y = 0; focused && line == list->selected && y < row.height; y++)
            canvas_select(&ui->canvas, (struct rect){row.x - 1, row.y + y, row.width + 2, 1});
    }
    list->rows_shown = (int)(line - list->top);
    note_hidden(&panel.bottom, list->count - line, "later");
    note_hidden(&panel.bottom, list->top, "earlier");
    return panel;
}
