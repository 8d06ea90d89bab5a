#include "ui/widgets/widgets.h"

#include <math.h>

#define NARROWEST_METER 3

struct panel draw_panel(struct canvas *canvas, struct rect rect, const char *title, bool focused)
{
    if (rect.width < 4 || rect.height < 2)
        return (struct panel){.top = {canvas}, .bottom = {canvas}};
    enum style style = focused ? STYLE_ACCENT : STYLE_BORDER;
    int right = rect.x + rect.width - 1, bottom = rect.y + rect.height - 1;
    canvas_fill(canvas, (struct rect){rect.x, rect.y, rect.width, 1},
                SYMBOL(U'─', focused ? '=' : '-'), style);
    canvas_fill(canvas, (struct rect){rect.x, bottom, rect.width, 1}, SYMBOL(U'─', '-'), style);
    canvas_fill(canvas, (struct rect){rect.x, rect.y, 1, rect.height}, SYMBOL(U'│', '|'), style);
    canvas_fill(canvas, (struct rect){right, rect.y, 1, rect.height}, SYMBOL(U'│', '|'), style);
    canvas_put(canvas, rect.x, rect.y, SYMBOL(U'╭', '+'), style);
    canvas_put(canvas, right, rect.y, SYMBOL(U'╮', '+'), style);
    canvas_put(canvas, rect.x, bottom, SYMBOL(U'╰', '+'), style);
    canvas_put(canvas, right, bottom, SYMBOL(U'╯', '+'), style);

    struct panel panel = {
        .inside = {rect.x + 2, rect.y + 1, rect.width - 4, rect.height - 2},
        .top = pen_in(canvas, (struct rect){rect.x + 1, rect.y, rect.width - 2, 1}),
        .bottom = pen_in(canvas, (struct rect){rect.x + 1, bottom, rect.width - 2, 1}),
    };
    pen_format(&panel.top, STYLE_TITLE, " %s ", title);
    return panel;
}

bool panel_note(struct pen *border, enum style style, const char *text)
{
    char spaced[256];
    return *text && pen_right(border, style, FORMAT(spaced, " %s ", text));
}

bool pen_labeled(struct pen *pen, const char *label, enum style style, const char *value)
{
    if (text_width(pen->canvas, label) + (*label != '\0') + text_width(pen->canvas, value) >
        pen_room(pen))
        return false;
    pen_text(pen, STYLE_DIM, label);
    pen->x += *label != '\0';
    pen_text(pen, style, value);
    pen->x += 2;
    return true;
}

bool pen_count(struct pen *pen, enum style style, size_t count, const char *label, bool is_first)
{
    char text[96];
    if (text_width(pen->canvas, FORMAT(text, "%zu %s ", count, label)) + (is_first ? 0 : 2) >
        pen_room(pen))
        return false;
    if (!is_first)
        pen_text(pen, STYLE_DIM, pen->canvas->ascii ? "| " : "· ");
    pen_text(pen, style, text);
    return true;
}

int paragraph_lines(const struct canvas *canvas, const char *text, int width, int most_lines)
{
    int lines = 0;
    for (; *text && lines < most_lines; lines++)
        text += wrap_length(canvas, text, width);
    return lines;
}

void draw_paragraph(struct canvas *canvas, struct rect *rect, enum style style, const char *text,
                    int indent, int most_lines)
{
    for (int left = MIN(most_lines, rect->height); *text && left > 0; left--) {
        struct pen pen = pen_in(canvas, cut_top(rect, 1));
        pen.x += indent;
        size_t length = left > 1 ? wrap_length(canvas, text, pen_room(&pen)) : strlen(text);
        pen_format(&pen, style, "%.*s", (int)length - (text[length - 1] == ' '), text);
        text += length;
    }
}

const char *with_unit(char out[NUMBER_SIZE], const struct column *column, struct value value)
{
    char digits[NUMBER_SIZE];
    if (!value.known || value.text)
        return value_brief(out, column, value);
    if (column->unit == UNIT_PERCENT)
        return format_into(out, NUMBER_SIZE, "%s%%",
                           format_fixed(digits, value.number,
                                        column->flags & COLUMN_TENTHS && value.number < 9.95));
    const char *suffix = column->unit == UNIT_CELSIUS ? "C" : "";
    if ((column_is_rate(column) || ends_with(column->name, "_per_second")) &&
        column->unit != UNIT_DECIMAL && value.number != 0)
        suffix = column->unit == UNIT_BYTES && value.number < 999.5 ? "B/s" : "/s";
    return format_into(out, NUMBER_SIZE, "%s%s", value_brief(digits, column, value), suffix);
}

enum style style_of_value(const struct column *column, struct value value)
{
    if (value.text || (value.known && column->unit == UNIT_ID && value.number != 0))
        return STYLE_TEXT;
    if (!value.known || fabs(value.number) < (column->unit == UNIT_PERCENT ? 0.05 : 1e-9))
        return STYLE_DIM;
    if (column->flags & COLUMN_WARN_NONZERO)
        return STYLE_WARNING;
    return column->flags & COLUMN_SATURATION ? style_of_fill(value.number, STYLE_TEXT) : STYLE_TEXT;
}

void draw_meter(struct canvas *canvas, struct rect rect, const struct segment *segments,
                size_t count)
{
    int width = rect.width, drawn = 0;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += segments[i].share;
        int end = (int)lround(CLAMP(sum, 0, 1) * width);
        canvas_fill(canvas, cut_left(&rect, end - drawn),
                    segments[i].faint ? SYMBOL(U'□', ':') : SYMBOL(U'■', '#'), segments[i].style);
        drawn = MAX(drawn, end);
    }
    canvas_fill(canvas, rect, SYMBOL(U'·', '.'), STYLE_BORDER);
}

void draw_labeled_meter(struct canvas *canvas, struct rect rect, const struct labeled_meter *meter)
{
    struct pen pen = pen_in(canvas, rect);
    int width = MAX(meter->label_width, text_width(canvas, meter->label));
    pen.end -= meter->is_left ? width - text_width(canvas, meter->label) : 0;
    pen_right(&pen, meter->label_style, meter->label);
    cut_right(&rect, width + 1);
    if (!isnan(meter->bar.share) && rect.width >= NARROWEST_METER)
        draw_meter(canvas, rect, &meter->bar, 1);
}

struct symbol level_symbol(double share)
{
    int level = (int)lround(CLAMP(share, 0, 1) * 7);
    return SYMBOL(U'▁' + (uint32_t)level, "_.:-=*%#"[level]);
}

struct symbol row_level_symbol(double share)
{
    int level = (int)lround(CLAMP(share, 0, 1) * 5);
    return SYMBOL(U'▁' + (uint32_t)level, "_.-=*#"[level]);
}

struct symbol severity_symbol(enum severity severity)
{
    return severity == SEVERITY_CRITICAL  ? SYMBOL(U'×', 'X')
           : severity == SEVERITY_WARNING ? SYMBOL('!', '!')
           : severity == SEVERITY_NOTICE  ? SYMBOL('+', '+')
                                          : SYMBOL(U'·', '.');
}

enum style severity_style(enum severity severity)
{
    return severity == SEVERITY_CRITICAL  ? STYLE_CRITICAL
           : severity == SEVERITY_WARNING ? STYLE_WARNING
           : severity == SEVERITY_NOTICE  ? STYLE_ACCENT
                                          : STYLE_DIM;
}
