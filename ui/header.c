/* The header: the title line, and below it the tabs or the breadcrumb. */
#include "ui/layout.h"
#include "ui/pages/finding_panel.h"
#include "ui/pages/pages.h"

/* When a sample is this much overdue, the header marks the values as stale. */
#define LATE_AFTER (3 * SECOND)

static void draw_live_status(struct ui *ui, struct pen *pen)
{
    char number[NUMBER_SIZE], text[TIME_TEXT_SIZE + 16];
    int64_t interval = ui_interval(ui);
    int64_t age = ui->live ? ui_sampler_time_ns(ui) - ui->live->time_ns : 0;
    if (ui->paused)
        pen_right(pen, STYLE_BADGE, " PAUSED ");
    else if (age > interval + LATE_AFTER)
        pen_right(pen, STYLE_WARNING,
                  FORMAT(text, "stale for %s", format_duration(number, to_seconds(age))));
    else if (pen_room(pen) > 40)
        pen_right(pen, STYLE_DIM,
                  FORMAT(text, "%ss", format_exact(number, to_seconds(interval), 2)));
    pen->end -= 2;
    if (ui->shown->wall_ns && pen_room(pen) > 30)
        pen_right(pen, STYLE_TEXT, format_local(text, "%H:%M:%S", ui->shown->wall_ns));
}

static void draw_playback_status(struct ui *ui, struct pen *pen)
{
    const struct playback *playback = &ui->playback;
    struct time_range range = playback->timeline->range(playback->timeline);
    char number[NUMBER_SIZE], text[TIME_TEXT_SIZE + 16];
    FORMAT(text, "playing %sx", format_exact(number, playback_speed(playback), 2));
    if (pen_room(pen) > 44)
        pen_right(pen, playback->playing ? STYLE_GOOD : STYLE_DIM,
                  range.empty                        ? "no sample"
                  : !playback->playing               ? "paused"
                  : playback->position >= range.last ? "at the end"
                                                     : text);
    pen->end -= 2;
    if (ui->live && pen_room(pen) > 50) {
        double ago = to_seconds(ui->live->time_ns - ui->shown->time_ns);
        pen_right(pen, STYLE_WARNING, FORMAT(text, " -%s", format_duration(number, ago)));
    }
    pen->bold = true;
    if (playback->in_history)
        pen_right(pen, STYLE_TEXT,
                  playback->is_replay && pen_room(pen) > 44
                      ? format_local(text, "%F %H:%M:%S", ui->shown->wall_ns)
                      : format_local(text, "%H:%M:%S", ui->shown->wall_ns));
    pen->bold = false;
    pen->end--;
    pen_right(pen, STYLE_BADGE, playback->is_replay ? " REPLAY " : " REWIND ");
}

static void draw_status(struct ui *ui, struct pen *pen)
{
    char size[NUMBER_SIZE], text[2 * NUMBER_SIZE];
    pen->end--;
    if (ui->recording) {
        pen_right(pen, STYLE_CRITICAL,
                  FORMAT(text, "%sREC %s", ui->canvas.ascii ? "" : "● ",
                         format_bytes(size, (double)ui->recorded_bytes)));
        pen->end -= 2;
    }
    (shows_history(ui) ? draw_playback_status : draw_live_status)(ui, pen);
    pen->end -= 2;
}

static void draw_host_count(struct ui *ui, struct pen *pen)
{
    size_t count = table_size(snapshot_table(ui->shown, "hosts"));
    pen->bold = true;
    pen_format(pen, STYLE_TEXT, "%zu host%s  ", count, count == 1 ? "" : "s");
    pen->bold = false;
    if (ui->setup->remote)
        pen_labeled(pen, "by", STYLE_ACCENT, ui->setup->remote);
}

static void draw_way_to_hosts(struct ui *ui, struct pen *pen)
{
    int start = pen->x;
    pen_text(pen, STYLE_DIM, "Hosts ");
    ui_action_hotspot(ui, (struct rect){start, pen->y, pen->x - start, 1}, ACTION_BACK);
    pen_symbol(pen, STYLE_ACCENT, SYMBOL(U'›', '>'));
    pen->x++;
}

static void draw_title_line(struct ui *ui, struct rect rect)
{
    struct pen pen = pen_in(&ui->canvas, rect);
    struct shown_row system = system_row(ui);
    pen_text(&pen, STYLE_BADGE, " hwtop ");
    draw_status(ui, &pen);
    pen.x++;
    if (ui->setup->lists_hosts) {
        draw_host_count(ui, &pen);
        return;
    }
    if (ui->setup->host.leave)
        draw_way_to_hosts(ui, &pen);
    pen.bold = true;
    pen_format(&pen, STYLE_TEXT, "%s  ", text_or(row_fetch(system, "hostname").text, ""));
    pen.bold = false;
    bool has_panel =
        ui_page(ui)->ops == &overview_page && ui->canvas.height >= HEIGHT_FOR_FINDINGS_BORDER;
    if (!has_panel && !ui_page(ui)->ops->has_own_timeline)
        pen_finding_count(ui, &pen);
    if (ui->setup->recording)
        pen_labeled(&pen, "", STYLE_DIM, ui->setup->recording);
    if (ui->setup->remote)
        pen_labeled(&pen, "by", STYLE_ACCENT, ui->setup->remote);

    char loads[3][NUMBER_SIZE], text[3 * NUMBER_SIZE];
    struct value load = row_fetch(system, "load_1");
    double cpus = value_or(row_fetch(system, "cpu_count"), 1);
    if (pen_room(&pen) > 32)
        pen_field(&pen, system, "up", "uptime_seconds");
    FORMAT(text, "%s %s %s", row_fetch_text(loads[0], system, "load_1"),
           row_fetch_text(loads[1], system, "load_5"), row_fetch_text(loads[2], system, "load_15"));
    enum style style = load.number > cpus * 1.5 ? STYLE_WARNING : STYLE_TEXT;
    if (!pen_labeled(&pen, "load", style, text))
        pen_labeled(&pen, "load", style, row_fetch_text(text, system, "load_1"));
    pen_field(&pen, system, "threads", "threads");
    if (row_fetch(system, "zombies").number > 0)
        pen_field(&pen, system, "zombies", "zombies");
}

static void draw_breadcrumb(struct ui *ui, struct rect rect)
{
    struct pen pen = pen_in(&ui->canvas, rect);
    pen_format(&pen, STYLE_DIM, " %s ", ui->tabs.items[ui->tab]->label);
    ui_action_hotspot(ui, rect, ACTION_BACK);
    vector_each(page, &ui->opened) {
        pen_symbol(&pen, STYLE_ACCENT, SYMBOL(U'›', '>'));
        pen_format(&pen, *page == ui_page(ui) ? STYLE_TITLE : STYLE_DIM, " %s ", (*page)->label);
    }
}

static void warn_of_partial_summary(struct ui *ui, struct rect *rect)
{
    char time[TIME_TEXT_SIZE], text[160];
    if (ui_page(ui)->ops == &summary_page && ui->opened_ns &&
        playback_range(ui).first_ns < ui->opened_ns)
        draw_paragraph(&ui->canvas, rect, STYLE_DIM,
                       FORMAT(text,
                              "This host was opened at %s. Usage from before then is missing.",
                              format_local(time, "%H:%M:%S", ui->opened_ns)),
                       1, rect->height >= 16);
}

void draw_header(struct ui *ui, struct rect *rect)
{
    int height = rect->height;
    draw_title_line(ui, cut_top(rect, height >= 4));
    (ui->opened.count ? draw_breadcrumb : draw_tabs)(ui, cut_top(rect, height >= 10));
    draw_paragraph(&ui->canvas, rect, STYLE_WARNING, ui->outage, 1, MIN(3, rect->height / 4));
    warn_of_partial_summary(ui, rect);
}
