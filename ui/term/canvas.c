#include "ui/term/canvas.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/unicode.h"

#define ELLIPSIS SYMBOL(U'…', '~')

struct rect cut_top(struct rect *rect, int height)
{
    struct rect strip = *rect;
    strip.height = CLAMP(height, 0, rect->height);
    rect->y += strip.height;
    rect->height -= strip.height;
    return strip;
}

struct rect cut_bottom(struct rect *rect, int height)
{
    struct rect strip = *rect;
    *rect = cut_top(&strip, rect->height - height);
    return strip;
}

struct rect cut_left(struct rect *rect, int width)
{
    struct rect strip = *rect;
    strip.width = CLAMP(width, 0, rect->width);
    rect->x += strip.width;
    rect->width -= strip.width;
    return strip;
}

struct rect cut_right(struct rect *rect, int width)
{
    struct rect strip = *rect;
    *rect = cut_left(&strip, rect->width - width);
    return strip;
}

void canvas_reset(struct canvas *canvas, int width, int height, bool ascii)
{
    canvas->width = MAX(width, 0);
    canvas->height = MAX(height, 0);
    canvas->ascii = ascii;
    vector_resize(&canvas->cells, (size_t)canvas->width * (size_t)canvas->height);
    vector_each(cell, &canvas->cells)
        *cell = (struct screen_cell){.code = ' '};
}

void canvas_free(struct canvas *canvas)
{
    vector_free(&canvas->cells);
}

static struct screen_cell *cell_at(struct canvas *canvas, int x, int y)
{
    if (x < 0 || x >= canvas->width || y < 0 || y >= canvas->height)
        return NULL;
    return &canvas->cells.items[(ptrdiff_t)y * canvas->width + x];
}

static void set_cell(struct canvas *canvas, int x, int y, struct screen_cell value)
{
    struct screen_cell *cell = cell_at(canvas, x, y);
    if (!cell)
        return;
    /* Writing over half of a wide character blanks the other half. */
    if (cell->code == RIGHT_HALF && value.code != RIGHT_HALF)
        cell[-1].code = ' ';
    if (x + 1 < canvas->width && cell[1].code == RIGHT_HALF)
        cell[1].code = ' ';
    *cell = value;
}

static uint32_t code_of(const struct canvas *canvas, struct symbol symbol)
{
    return canvas->ascii ? (uint32_t)symbol.ascii : symbol.code;
}

void canvas_put(struct canvas *canvas, int x, int y, struct symbol symbol, enum style style)
{
    set_cell(canvas, x, y, (struct screen_cell){code_of(canvas, symbol), .style = (uint16_t)style});
}

void canvas_fill(struct canvas *canvas, struct rect rect, struct symbol symbol, enum style style)
{
    for (int y = rect.y; y < rect.y + rect.height; y++)
        for (int x = rect.x; x < rect.x + rect.width; x++)
            canvas_put(canvas, x, y, symbol, style);
}

void canvas_select(struct canvas *canvas, struct rect rect)
{
    for (int x = rect.x; x < rect.x + rect.width; x++) {
        struct screen_cell *cell = cell_at(canvas, x, rect.y);
        if (cell)
            cell->selected = true;
    }
}

void canvas_reverse(struct canvas *canvas, struct rect rect, enum style style)
{
    for (int x = rect.x; x < rect.x + rect.width; x++) {
        struct screen_cell *cell = cell_at(canvas, x, rect.y);
        if (cell) {
            cell->style = (uint16_t)style;
            cell->reversed = true;
        }
    }
}

struct pen pen_in(struct canvas *canvas, struct rect rect)
{
    int end = rect.height > 0 ? MIN(rect.x + rect.width, canvas->width) : rect.x;
    return (struct pen){canvas, rect.x, rect.y, end};
}

static void pen_code(struct pen *pen, enum style style, uint32_t code)
{
    /* A space looks the same in most styles. Using the plain style saves a colour change. */
    bool plain = code == ' ' && style != STYLE_BADGE && style != STYLE_SELECTED;
    set_cell(pen->canvas, pen->x++, pen->y,
             (struct screen_cell){code, .style = (uint16_t)(plain ? STYLE_TEXT : style),
                                  .bold = pen->bold && !plain});
}

void pen_symbol(struct pen *pen, enum style style, struct symbol symbol)
{
    if (pen->skip > 0)
        pen->skip--;
    else if (pen_room(pen) > 0)
        pen_code(pen, style, code_of(pen->canvas, symbol));
}

void pen_text(struct pen *pen, enum style style, const char *text)
{
    struct screen_cell *last = NULL;
    while (*text) {
        struct glyph glyph = glyph_next(&text, pen->canvas->ascii);
        if (glyph.width == 0) {
            if (last && !last->mark)
                last->mark = glyph.code;
        } else if (pen->skip > 0) {
            pen->skip -= glyph.width;
        } else if (glyph.width <= pen_room(pen)) {
            last = cell_at(pen->canvas, pen->x, pen->y);
            pen_code(pen, style, glyph.code);
            if (glyph.width == 2)
                pen_code(pen, style, RIGHT_HALF);
        } else {
            if (last || pen_room(pen) > 0)
                canvas_put(pen->canvas, pen->end - 1, pen->y, ELLIPSIS, style);
            pen->x = MAX(pen->x, pen->end);
            return;
        }
    }
}

void pen_format(struct pen *pen, enum style style, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pen_text(pen, style, text);
}

bool pen_right(struct pen *pen, enum style style, const char *text)
{
    int width = text_width(pen->canvas, text);
    if (width > pen_room(pen))
        return false;
    struct pen right = *pen;
    right.x = pen->end -= width;
    pen_text(&right, style, text);
    return true;
}

int text_width(const struct canvas *canvas, const char *text)
{
    return display_width(text, canvas->ascii);
}

size_t wrap_length(const struct canvas *canvas, const char *text, int width)
{
    const char *at = text, *after_space = NULL;
    for (int used = 0; *at;) {
        const char *start = at;
        used += glyph_next(&at, canvas->ascii).width;
        if (used > width && start > text)
            return (size_t)((*start == ' ' ? at : after_space ? after_space : start) - text);
        if (*start == ' ')
            after_space = at;
    }
    return (size_t)(at - text);
}
