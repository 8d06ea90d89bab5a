/* The timeline under the tabs, and the line with the last event. */
#include <math.h>

#include "ui/layout.h"
#include "ui/widgets/widgets.h"

#define GAP_SYMBOL SYMBOL(U'┊', ':')

static const char *end_label(char out[TIME_TEXT_SIZE], struct time_range range, int64_t wall_ns)
{
    int64_t span = llabs(range.last_ns - range.first_ns);
    if (span >= 20 * (3600 * SECOND))
        return format_local(out, "%m-%d %H:%M", wall_ns);
    return span >= 600 * SECOND ? format_local(out, "%H:%M", wall_ns)
                                : format_local(out, "%H:%M:%S", wall_ns);
}

/* A recording's index has the CPUs' load. Any other load needs a reading of all samples. */
static double *timeline_shares(struct ui *ui, enum load_kind kind)
{
    size_t count = ui->playback.buckets.count;
    double *shares = xcalloc(count + 1, sizeof *shares);
    if (kind != LOAD_CPU)
        load_shares(ui, kind, shares, count);
    for (size_t i = 0; kind == LOAD_CPU && i < count; i++)
        shares[i] = ui->playback.buckets.items[i].load / 100;
    return shares;
}

void draw_timeline(struct ui *ui, struct rect *rect)
{
    struct playback *playback = &ui->playback;
    if (!playback->in_history || rect->height < 8 || rect->width < 32)
        return;
    struct time_range range = playback->timeline->range(playback->timeline);
    if (range.empty)
        return;
    struct rect bar = cut_top(rect, 1), marks = cut_top(rect, rect->height >= 14);
    struct pen pen = pen_in(&ui->canvas, bar);
    char label[TIME_TEXT_SIZE];
    enum load_kind kind = ui->periods.timeline_load;
    if (kind != LOAD_CPU)
        pen_format(&pen, load_style(kind), " %s", load_name(kind));
    pen_format(&pen, STYLE_DIM, " %s ", end_label(label, range, range.first_ns));
    panel_note(&pen, STYLE_DIM, end_label(label, range, range.last_ns));
    playback_divide(ui, (size_t)pen_room(&pen));

    size_t shown = playback_column(playback, playback->position);
    double *shares = timeline_shares(ui, kind);
    for (size_t i = 0; i < playback->buckets.count; i++) {
        const struct timeline_bucket *bucket = &playback->buckets.items[i];
        int x = pen.x + (int)i;
        if (bucket->sampled && !isnan(shares[i]))
            canvas_put(&ui->canvas, x, bar.y, level_symbol(shares[i]),
                       i <= shown ? load_style(kind) : STYLE_DIM);
        /* If the marks have no line of their own, notices and worse are drawn over the load. */
        if (bucket->severity >= (marks.height ? SEVERITY_MINOR : SEVERITY_NOTICE))
            canvas_put(&ui->canvas, x, bar.y + marks.height, severity_symbol(bucket->severity),
                       severity_style(bucket->severity));
        else if (marks.height && (bucket->after_gap || !bucket->sampled))
            canvas_put(&ui->canvas, x, marks.y, bucket->sampled ? GAP_SYMBOL : SYMBOL(U'┄', '-'),
                       STYLE_BORDER);
        ui_hotspot(ui, (struct hotspot){{x, bar.y, 1, 1 + marks.height}, HOT_TIME, .line = i});
        if (is_column_marked(ui, i))
            canvas_select(&ui->canvas, (struct rect){x, bar.y, 1, 1});
    }
    free(shares);
    canvas_put(&ui->canvas, pen.x + (int)shown, bar.y, SYMBOL(U'┃', '|'), STYLE_TITLE);
}

void draw_last_event(struct ui *ui, struct rect *rect)
{
    const struct playback *playback = &ui->playback;
    if (!playback->in_history || !playback->event[0] || rect->height < 8)
        return;
    const int indent = 12;
    bool is_now = playback->event_position == playback->position;
    enum style style = is_now ? severity_style(playback->event_severity) : STYLE_DIM;
    int lines = paragraph_lines(&ui->canvas, playback->event, rect->width - indent,
                                !is_now              ? 1
                                : rect->height >= 16 ? 3
                                                     : 2);
    struct rect area = cut_bottom(rect, lines);
    struct pen pen = pen_in(&ui->canvas, area);
    char time[TIME_TEXT_SIZE];
    pen.x++;
    pen_symbol(&pen, severity_style(playback->event_severity),
               severity_symbol(playback->event_severity));
    pen_format(&pen, style, " %s", format_local(time, "%H:%M:%S", playback->event_ns));
    draw_paragraph(&ui->canvas, &area, style, playback->event, indent, lines);
}
