/* What surrounds every page: the title line, the tabs or breadcrumb, and the footer. */
#include "ui/input/keymap.h"
#include "ui/pages/pages.h"

/* No new sample for this long beyond the interval: say so rather than pass old figures as new. */
#define LATE_AFTER (3 * SECOND)

static void draw_live_status(struct ui *ui, struct pen *pen)
{
    char number[NUMBER_SIZE], text[TIME_TEXT_SIZE + 16];
    int64_t interval = ui->settings->interval_ns;
    int64_t age = ui->live ? monotonic_ns() - ui->live->time_ns : 0;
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

static void draw_title_line(struct ui *ui, struct rect rect)
{
    struct pen pen = pen_in(&ui->canvas, rect);
    struct shown_row system = system_row(ui);
    pen_text(&pen, STYLE_BADGE, " hwtop ");
    draw_status(ui, &pen);
    pen.x++;
    pen.bold = true;
    pen_format(&pen, STYLE_TEXT, "%s  ", text_or(row_fetch(system, "hostname").text, ""));
    pen.bold = false;
    if (ui->setup->recording)
        pen_labeled(&pen, "", STYLE_DIM, ui->setup->recording);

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

enum tab_label_style {
    IN_FULL,
    OTHERS_SHORT,
    OTHERS_CLOSE, /* and one space apart */
    ALL_SHORT,
    OTHERS_BY_NUMBER
};

static const char *tab_label(const struct ui *ui, size_t tab, enum tab_label_style shortening)
{
    const struct page_ops *ops = ui->tabs.items[tab]->ops;
    if (shortening == IN_FULL || (tab == ui->tab && shortening != ALL_SHORT))
        return ops->name;
    return shortening == OTHERS_BY_NUMBER ? "" : ops->short_name ? ops->short_name : ops->name;
}

static bool has_margin(const struct ui *ui, size_t tab, enum tab_label_style shortening)
{
    return tab == ui->tab || shortening < OTHERS_CLOSE;
}

static int tabs_width(const struct ui *ui, enum tab_label_style shortening)
{
    int width = 0;
    for (size_t i = 0; i < ui->tabs.count; i++)
        width += (int)strlen(tab_label(ui, i, shortening)) + 3 + has_margin(ui, i, shortening);
    return width - has_margin(ui, ui->tabs.count - 1, shortening);
}

static void draw_tabs(struct ui *ui, struct rect rect)
{
    struct pen pen = pen_in(&ui->canvas, rect);
    enum tab_label_style shortening = IN_FULL;
    while (shortening < OTHERS_BY_NUMBER && tabs_width(ui, shortening) > rect.width)
        shortening++;
    for (size_t i = 0; i < ui->tabs.count; i++) {
        bool current = i == ui->tab;
        const char *label = tab_label(ui, i, shortening);
        int start = pen.x;
        pen_format(&pen, current ? STYLE_SELECTED : STYLE_ACCENT, " %zu ", (i + 1) % 10);
        pen.bold = current;
        pen_text(&pen, current ? STYLE_SELECTED : STYLE_DIM, label);
        pen.bold = false;
        if (has_margin(ui, i, shortening))
            pen_symbol(&pen, current ? STYLE_SELECTED : STYLE_DIM, BLANK);
        ui_hotspot(ui, (struct hotspot){{start, rect.y, pen.x - start, rect.height},
                                        HOT_KEY,
                                        .key = '0' + (int)(i + 1) % 10});
    }
}

static void draw_breadcrumb(struct ui *ui, struct rect rect)
{
    struct pen pen = pen_in(&ui->canvas, rect);
    pen_format(&pen, STYLE_DIM, " %s ", ui->tabs.items[ui->tab]->label);
    ui_hotspot(ui, (struct hotspot){rect, HOT_KEY, .key = INPUT_ESCAPE});
    vector_each(page, &ui->opened) {
        pen_symbol(&pen, STYLE_ACCENT, SYMBOL(U'›', '>'));
        pen_format(&pen, *page == ui_page(ui) ? STYLE_TITLE : STYLE_DIM, " %s ", (*page)->label);
    }
}

void draw_header(struct ui *ui, struct rect *rect)
{
    int height = rect->height;
    draw_title_line(ui, cut_top(rect, height >= 4));
    (ui->opened.count ? draw_breadcrumb : draw_tabs)(ui, cut_top(rect, height >= 10));
}

static int hint_width(const struct binding *binding)
{
    return (int)(strcspn(binding->label, ",") + strlen(binding->hint)) + 3;
}

static void draw_hint(struct ui *ui, struct pen *pen, struct rect rect,
                      const struct binding *binding, int *reserved)
{
    if (!binding->hint || (binding->applies && !binding->applies(ui)))
        return;
    int width = hint_width(binding);
    *reserved -= binding->always_hinted ? width : 0;
    if (width + *reserved > pen_room(pen) + 2)
        return;
    ui_hotspot(ui, (struct hotspot){
                       {pen->x, rect.y, width - 2, rect.height}, HOT_KEY, .key = binding->keys[0]});
    pen_format(pen, STYLE_ACCENT, "%.*s ", (int)strcspn(binding->label, ","), binding->label);
    pen_text(pen, STYLE_DIM, binding->hint);
    pen->x += 2;
}

static void draw_hints(struct ui *ui, struct rect rect)
{
    struct pen pen = pen_in(&ui->canvas, rect);
    int reserved = 0;
    pen.x++;
    for (const struct binding *binding = bindings; binding->label; binding++)
        if (binding->always_hinted)
            reserved += hint_width(binding);

    for (int round = !shows_history(ui); round < 2; round++)
        for (const struct binding *binding = bindings; binding->label; binding++)
            if ((shows_history(ui) && binding->of_time) == (round == 0))
                draw_hint(ui, &pen, rect, binding, &reserved);
}

static void draw_message(struct ui *ui, struct rect *rect)
{
    const int indent = 3;
    int lines =
        paragraph_lines(&ui->canvas, ui->message, rect->width - indent, MIN(3, rect->height / 3));
    struct rect area = cut_bottom(rect, lines);
    if (lines && ui->message_style == STYLE_WARNING)
        canvas_put(&ui->canvas, area.x + 1, area.y, SYMBOL('!', '!'), STYLE_WARNING);
    draw_paragraph(&ui->canvas, &area, ui->message_style, ui->message, indent, lines);
}

void draw_footer(struct ui *ui, struct rect *rect)
{
    bool prompting = ui->dialog.kind == DIALOG_PROMPT;
    struct rect last = cut_bottom(rect, rect->height >= 6 || prompting);
    if (prompting)
        prompt_draw(ui, last);
    else if (ui->dialog.kind == DIALOG_NONE)
        draw_hints(ui, last);
    if (ui->message[0] && monotonic_ns() < ui->message_until_ns)
        draw_message(ui, rect);
}
