#include "ui/pages/finding_panel.h"

#include "findings/findings.h"
#include "ui/pages/finding_links.h"
#include "ui/pages/pages.h"

/* The text of a finding whose condition holds is refreshed sooner than this. */
#define OLD_TEXT (7 * SECOND)
#define TEXT_SIZE 1100
#define INDENT 3
#define MOST_LINES 5 /* of one finding */

/* A finding stays for a while after its condition was last true, with the words of that time. */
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

/* Long texts are easier to read in the plain colour, so only a critical one has its own. */
static void draw_finding(struct ui *ui, const struct row *finding, struct rect area)
{
    char timed[TEXT_SIZE];
    enum severity severity = finding_severity(finding);
    canvas_put(&ui->canvas, area.x + 1, area.y, severity_symbol(severity),
               severity_style(severity));
    draw_paragraph(&ui->canvas, &area, severity == SEVERITY_CRITICAL ? STYLE_CRITICAL : STYLE_TEXT,
                   text_with_time(timed, sizeof timed, ui, finding), INDENT, area.height);
}

void finding_panel_plan(struct finding_panel *panel, struct ui *ui, struct rect room,
                        int usual_lines, bool wants_border)
{
    *panel =
        (struct finding_panel){.has_border = wants_border && room.height >= 4 && room.width >= 24};
    if (ui->canvas.height >= 7)
        panel->count = findings_in_scope(ui, panel->findings, MOST_FINDINGS_SHOWN);
    int border = panel->has_border ? 2 : 0, width = room.width - 1 - border, used = 0;
    int most = MAX(room.height - border, 1), shown = (int)MIN(panel->count, MOST_FINDINGS_SHOWN);
    for (int i = 0; i < shown; i++) {
        int left = i ? MIN(usual_lines, most) - used : MIN(MOST_LINES, most);
        used += panel->lines[i] = lines_of(ui, panel->findings[i], width, MIN(left, MOST_LINES));
    }
    panel->height = used ? used + border : 0;
}

void finding_panel_draw(const struct finding_panel *panel, struct ui *ui, struct rect rect)
{
    char note[96];
    size_t shown = 0;
    if (!panel->height)
        return;
    struct panel frame = {rect, {&ui->canvas}, {&ui->canvas}};
    if (panel->has_border) {
        frame = draw_panel(&ui->canvas, rect, "Findings", false);
        frame.inside.x--;
        frame.inside.width += 2;
    }
    frame.inside.width--;
    for (; shown < MOST_FINDINGS_SHOWN && panel->lines[shown]; shown++) {
        struct rect area = cut_top(&frame.inside, panel->lines[shown]);
        if (!rect_is_empty(area))
            draw_finding(ui, panel->findings[shown], area);
        ui_hotspot(
            ui, (struct hotspot){area, HOT_ACTION, .command = {ACTION_OPEN_FINDING, (int)shown}});
    }
    pen_format(&frame.top, severity_style(finding_severity(panel->findings[0])), "%zu ",
               panel->count);
    int end = frame.bottom.end;
    if (shown < panel->count &&
        panel_note(&frame.bottom, STYLE_DIM,
                   FORMAT(note, "%zu more in the Events tab", panel->count - shown)))
        ui_tab_hotspot(ui,
                       (struct rect){frame.bottom.end, frame.bottom.y, end - frame.bottom.end, 1},
                       ui_tab_of(ui, &events_page));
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

void pen_finding_count(struct ui *ui, struct pen *pen)
{
    const struct row *worst;
    char text[NUMBER_SIZE];
    size_t count = findings_in_scope(ui, &worst, 1);
    FORMAT(text, " %zu finding%s  ", count, count == 1 ? "" : "s");
    if (!count || (int)strlen(text) >= pen_room(pen))
        return;
    enum severity severity = finding_severity(worst);
    ui_action_hotspot(ui, (struct rect){pen->x, pen->y, (int)strlen(text) - 1, 1},
                      ACTION_OPEN_FINDING);
    pen_symbol(pen, severity_style(severity), severity_symbol(severity));
    pen_text(pen, severity_style(severity), text);
}
