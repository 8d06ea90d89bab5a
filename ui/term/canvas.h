/* A grid of cells to draw on. Everything is clipped, so any size of screen is safe. */
#pragma once

#include "config/theme.h"
#include "util/vector.h"

struct rect {
    int x, y, width, height;
};

static inline bool rect_is_empty(struct rect rect)
{
    return rect.width <= 0 || rect.height <= 0;
}

static inline bool rect_contains(struct rect rect, int x, int y)
{
    return x >= rect.x && x < rect.x + rect.width && y >= rect.y && y < rect.y + rect.height;
}

/*
 * Each cuts a strip off one side of `*rect` and returns it; the strip is no larger than was there.
 */
struct rect cut_top(struct rect *rect, int height);
struct rect cut_bottom(struct rect *rect, int height);
struct rect cut_left(struct rect *rect, int width);
struct rect cut_right(struct rect *rect, int width);

#define RIGHT_HALF 0 /* the code of the second cell of a wide character */

struct screen_cell {
    uint32_t code, mark; /* a character, and a combining mark or 0 */
    uint16_t style;
    bool bold, selected, reversed;
};

struct canvas {
    int width, height;
    bool ascii;
    VECTOR(struct screen_cell) cells;
};

/* Blanks the canvas at a size. */
void canvas_reset(struct canvas *canvas, int width, int height, bool ascii);
void canvas_free(struct canvas *canvas);

/* A character of one cell, with the one to use in ASCII. */
struct symbol {
    uint32_t code;
    char ascii;
};

#define SYMBOL(wide, plain) ((struct symbol){(wide), (plain)})
#define BLANK SYMBOL(' ', ' ')

void canvas_put(struct canvas *canvas, int x, int y, struct symbol symbol, enum style style);
void canvas_fill(struct canvas *canvas, struct rect rect, struct symbol symbol, enum style style);
void canvas_select(struct canvas *canvas, struct rect rect);
/* The style's colour becomes the background of a line's cells. */
void canvas_reverse(struct canvas *canvas, struct rect rect, enum style style);

/* Writes from left to right on one line, until the room is used up. */
struct pen {
    struct canvas *canvas;
    int x, y, end;
    int skip; /* cells of text to pass over first, for scrolling sideways */
    bool bold;
};

/* On the rectangle's first line. */
struct pen pen_in(struct canvas *canvas, struct rect rect);

static inline int pen_room(const struct pen *pen)
{
    return pen->end - pen->x;
}

/* Any bytes, made safe. Text that does not fit ends in an ellipsis. */
void pen_text(struct pen *pen, enum style style, const char *text);
void pen_format(struct pen *pen, enum style style, const char *format, ...) PRINTF_LIKE(3);
void pen_symbol(struct pen *pen, enum style style, struct symbol symbol);
/* Writes at the right end, which then moves in. Nothing is written unless all of it fits. */
bool pen_right(struct pen *pen, enum style style, const char *text);

int text_width(const struct canvas *canvas, const char *text);
/*
 * How many bytes of the text make the next line of this width, broken at a space if there is one.
 */
size_t wrap_length(const struct canvas *canvas, const char *text, int width);
