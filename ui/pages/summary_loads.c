/* The top of the Summary tab: the machine's load, with the incidents and a time axis below it. */
#include <math.h>

#include "query/period/accumulator.h"
#include "ui/pages/summary.h"

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define LABEL_WIDTH 7
#define FIGURE_WIDTH 8

struct loads_panel {
    struct ui *ui;
    struct time_range range;
    struct period_scan *chosen;
    struct rect plot; /* the columns of the timeline, and the lines of all loads */
    bool has_figures, has_peak_time;
};

char *format_on_timeline(char out[TIME_TEXT_SIZE], struct time_range range, int64_t wall_ns)
{
    int64_t span = llabs(range.last_ns - range.first_ns);
    if (span >= 20 * HOUR)
        return format_local(out, "%m-%d %H:%M", wall_ns);
    return span >= HOUR ? format_local(out, "%H:%M", wall_ns) : format_local(out, "%T", wall_ns);
}

/* "2026-03-01 22:00 to 03-02 08:00" */
static void describe_period(char *out, size_t size, int64_t from_ns, int64_t to_ns)
{
    char from[TIME_TEXT_SIZE], to[TIME_TEXT_SIZE];
    const int year = (int)strlen("2026-"), date = (int)strlen("2026-03-01 ");
    int cut = llabs(to_ns - from_ns) >= HOUR ? (int)strlen(":00") : 0;
    int length = (int)strlen(format_local(from, "%F %T", from_ns)) - cut;
    format_local(to, "%F %T", to_ns);
    int same = !strncmp(from, to, (size_t)date)   ? date
               : !strncmp(from, to, (size_t)year) ? year
                                                  : 0;
    format_into(out, size, "%.*s to %.*s", length, from, length - same, to + same);
}

static int column_of_time(const struct loads_panel *panel, int64_t wall_ns)
{
    double place = to_seconds(wall_ns - panel->range.first_ns) /
                   to_seconds(MAX(panel->range.last_ns - panel->range.first_ns, 1));
    return (int)CLAMP(place * panel->plot.width, 0, panel->plot.width - 1);
}

/* A full bar leaves a gap below the load above it. */
static void draw_bar(struct canvas *canvas, struct rect bar, double share, enum style style)
{
    int most = 8 * bar.height - 2, eighths = MIN(MAX((int)lround(share * most), 1), most);
    for (int y = bar.y + bar.height - 1; eighths > 0; y--, eighths -= 8)
        canvas_put(canvas, bar.x, y, level_symbol((MIN(eighths, 8) - 1) / 7.0), style);
}

static void draw_load(const struct loads_panel *panel, enum load_kind kind, struct rect rect)
{
    struct ui *ui = panel->ui;
    double *shares = xcalloc((size_t)rect.width, sizeof *shares);
    load_shares(ui, kind, shares, (size_t)rect.width);
    for (int i = 0; i < rect.width; i++) {
        bool is_outside = ui->periods.mark_count && !is_column_marked(ui, (size_t)i);
        if (!isnan(shares[i]))
            draw_bar(&ui->canvas, (struct rect){rect.x + i, rect.y, 1, rect.height}, shares[i],
                     is_outside || shares[i] < 0.002 ? STYLE_BORDER : load_style(kind));
    }
    free(shares);
}

static void draw_figure(struct canvas *canvas, struct rect *line, enum load_kind kind, double value)
{
    char number[NUMBER_SIZE], text[NUMBER_SIZE + 2];
    struct pen pen = pen_in(canvas, cut_left(line, FIGURE_WIDTH));
    bool is_bytes = kind == LOAD_MEMORY || kind == LOAD_DISK;
    FORMAT(text, "%s%s", is_bytes ? format_bytes(number, value) : format_fixed(number, value, 0),
           !is_bytes                        ? "%"
           : kind == LOAD_DISK && value > 0 ? "/s"
                                            : "");
    pen_right(&pen, value > 0 ? STYLE_TEXT : STYLE_DIM, isnan(value) ? "-" : text);
}

static void draw_figures(const struct loads_panel *panel, enum load_kind kind, struct rect line)
{
    struct canvas *canvas = &panel->ui->canvas;
    struct load_figures figures = period_scan_figures(panel->chosen, kind);
    char time[TIME_TEXT_SIZE];
    draw_figure(canvas, &line, kind, figures.mean);
    draw_figure(canvas, &line, kind, isnan(figures.mean) ? NAN : figures.peak);
    struct pen pen = pen_in(canvas, line);
    if (panel->has_peak_time && figures.peak > 0)
        pen_right(&pen, STYLE_DIM, format_on_timeline(time, panel->range, figures.peak_ns));
}

static void draw_headings(const struct loads_panel *panel, struct pen top, struct rect figures)
{
    int title_end = top.x;
    if (figures.x < title_end)
        return;
    canvas_fill(
        top.canvas,
        (struct rect){figures.x + FIGURE_WIDTH - 5, top.y, figures.width - FIGURE_WIDTH + 6, 1},
        BLANK, STYLE_TEXT);
    figures.y = top.y;
    for (int i = 0; i < 2 + panel->has_peak_time; i++) {
        struct pen pen = pen_in(top.canvas, i < 2 ? cut_left(&figures, FIGURE_WIDTH) : figures);
        pen_right(&pen, STYLE_HEADER, (const char *[]){"MEAN", "PEAK", "AT"}[i]);
    }
}

/* The line of an incident runs from its start to its end. Its symbol is where a jump leads. */
static void draw_incident(const struct loads_panel *panel, const struct row *incident, int y,
                          bool with_line)
{
    struct ui *ui = panel->ui;
    enum severity severity = incident_severity(incident);
    int moment = (int)playback_column(&ui->playback, row_counter(incident, INCIDENT_POSITION));
    int from = column_of_time(panel, incident_start_ns(incident));
    int to = row_has(incident, INCIDENT_END_NS)
                 ? column_of_time(panel, row_number(incident, INCIDENT_END_NS))
                 : panel->plot.width - 1;
    if (with_line && to > from + 1)
        canvas_fill(&ui->canvas, (struct rect){panel->plot.x + from, y, to - from + 1, 1},
                    SYMBOL(U'─', '-'), severity_style(severity));
    else if (!with_line)
        canvas_put(&ui->canvas, panel->plot.x + moment, y, severity_symbol(severity),
                   severity_style(severity));
}

static void draw_incidents(const struct loads_panel *panel, const struct row *selected, int y)
{
    const struct table *incidents = period_scan_incidents(panel->chosen);
    if (selected && !panel->chosen->has_clock_step)
        draw_incident(panel, selected, y, true);
    for (enum severity severity = SEVERITY_NOTICE; severity <= SEVERITY_CRITICAL; severity++)
        vector_each(row, &incidents->rows)
            if (incident_severity(*row) == severity)
                draw_incident(panel, *row, y, false);
}

/* The shortest round step that leaves room for the labels. */
static int64_t tick_step(const struct loads_panel *panel)
{
    static const int64_t steps[] = {5 * SECOND, 10 * SECOND, 30 * SECOND, MINUTE, 2 * MINUTE,
                                    5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR,   2 * HOUR,
                                    3 * HOUR,   6 * HOUR,    12 * HOUR,   DAY,    2 * DAY,
                                    7 * DAY,    30 * DAY};
    int64_t per_column = (panel->range.last_ns - panel->range.first_ns) / panel->plot.width;
    array_each(step, steps)
        if (*step / (*step < MINUTE ? 14 : 10) >= per_column)
            return *step;
    return 365 * DAY;
}

/* Ticks stand at round local times. That at midnight has the date. */
static void draw_axis(const struct loads_panel *panel, struct pen border)
{
    int64_t step = tick_step(panel);
    time_t first = (time_t)(panel->range.first_ns / SECOND);
    struct tm local;
    int64_t offset = localtime_r(&first, &local) ? local.tm_gmtoff * SECOND : 0;
    int64_t tick = (panel->range.first_ns + offset + step - 1) / step * step - offset;
    for (; tick <= panel->range.last_ns; tick += step) {
        char label[TIME_TEXT_SIZE];
        if ((tick + offset) % DAY == 0)
            format_local(label, "%m-%d", tick + 2 * HOUR);
        else if (step < MINUTE)
            format_local(label, "%T", tick);
        else
            format_local(label, "%H:%M", tick);
        border.x = panel->plot.x + column_of_time(panel, tick);
        if (pen_room(&border) < (int)strlen(label) + 2)
            return;
        pen_symbol(&border, STYLE_BORDER, SYMBOL(U'┴', '+'));
        pen_format(&border, STYLE_DIM, "%s ", label);
    }
}

static struct panel draw_frame(const struct loads_panel *panel, struct rect rect)
{
    const struct periods *periods = &panel->ui->periods;
    bool has_range = periods->mark_count == 2;
    int64_t from_ns = has_range ? periods->marks[0].wall_ns : panel->range.first_ns;
    int64_t to_ns = has_range ? periods->marks[1].wall_ns : panel->range.last_ns;
    char title[2 * TIME_TEXT_SIZE], length[NUMBER_SIZE];
    describe_period(title, sizeof title, from_ns, to_ns);
    struct panel frame = draw_panel(&panel->ui->canvas, rect, title, false);
    if (to_ns > from_ns)
        pen_format(&frame.top, STYLE_DIM, "%s ", format_span(length, to_seconds(to_ns - from_ns)));
    if (has_range)
        pen_text(&frame.top, STYLE_WARNING, "marked ");
    const struct period *period = accumulator_period(panel->chosen->accumulator);
    double missing = period->clock - to_seconds(period->covered_ns);
    if (period->gaps && missing >= 1)
        pen_format(&frame.top, STYLE_WARNING, "%s missing ", format_span(length, missing));
    return frame;
}

void draw_summary_loads(struct ui *ui, struct period_scan *chosen, const struct row *selected,
                        struct rect *rect)
{
    struct loads_panel panel = {ui, playback_range(ui), chosen};
    struct period_scan *whole = whole_period(ui);
    bool has_cards = !isnan(period_scan_figures(whole, LOAD_CARDS).mean);
    int kinds = rect->height < 16 ? 1 : has_cards ? LOAD_KINDS : LOAD_CARDS;
    int lines = CLAMP((rect->height * 2 / 5 - 3) / kinds, 1, 4);
    if (rect->height < 10 || rect->width < 32)
        return;
    struct panel frame = draw_frame(&panel, cut_top(rect, kinds * lines + 3));
    char time[TIME_TEXT_SIZE];
    int time_width = (int)strlen(format_on_timeline(time, panel.range, panel.range.last_ns)) + 2;
    panel.has_figures = rect->width >= 64;
    panel.has_peak_time = rect->width >= 100;
    panel.plot = frame.inside;
    struct rect labels = cut_left(&panel.plot, LABEL_WIDTH);
    struct rect figures = cut_right(&panel.plot, panel.has_figures * 2 * FIGURE_WIDTH +
                                                     panel.has_peak_time * time_width);
    playback_divide(ui, (size_t)panel.plot.width);
    if (panel.has_figures)
        draw_headings(&panel, frame.top, figures);

    struct rect rest = panel.plot;
    for (enum load_kind kind = 0; (int)kind < kinds; kind++) {
        struct rect plot = cut_top(&rest, lines);
        int y = plot.y + lines - 1;
        struct pen pen = pen_in(&ui->canvas, (struct rect){labels.x, y, labels.width, 1});
        pen_text(&pen, load_style(kind), load_name(kind));
        draw_load(&panel, kind, plot);
        if (panel.has_figures)
            draw_figures(&panel, kind, (struct rect){figures.x, y, figures.width, 1});
    }
    draw_incidents(&panel, selected, rest.y);
    if (!whole->has_clock_step)
        draw_axis(&panel, frame.bottom);
    for (int i = 0; i < panel.plot.width; i++)
        ui_hotspot(ui, (struct hotspot){{panel.plot.x + i, panel.plot.y, 1, panel.plot.height + 1},
                                        HOT_TIME,
                                        .line = (size_t)i});
    int cursor = panel.plot.x + (int)playback_column(&ui->playback, ui->playback.position);
    for (int y = panel.plot.y; ui->playback.in_history && y <= rest.y; y++)
        canvas_select(&ui->canvas, (struct rect){cursor, y, 1, 1});
}
