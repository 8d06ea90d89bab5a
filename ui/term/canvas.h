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

/* Each cuts a strip off one side of `*rect` and returns it. A strip never exceeds `*rect`. */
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

/* Sets the size, and blanks every cell. */
void canvas_reset(struct canvas *canvas, int width, int height, bool ascii);
void canvas_free(struct canvas *canvas);

/* A character that is one cell wide, and its ASCII replacement. */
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
    int skip; /* cells of text to skip first, for scrolling sideways */
    bool bold;
};

/* A pen for the rectangle's first line. */
struct pen pen_in(struct canvas *canvas, struct rect rect);

static inline int pen_room(const struct pen *pen)
{
    return pen->end - pen->x;
}

/* Accepts any bytes, and replaces unsafe ones. Text that does not fit ends in an ellipsis. */
void pen_text(struct pen *pen, enum style style, const char *text);
void pen_format(struct pen *pen, enum style style, const char *format, ...) PRINTF_LIKE(3);
void pen_symbol(struct pen *pen, enum style style, struct symbol symbol);
/* Writes at the right end, and moves `end` left. Writes nothing unless the whole text fits. */
bool pen_right(struct pen *pen, enum style style, const char *text);

int text_width(const struct canvas *canvas, const char *text);
/* How many bytes of the text fit on a line of this width. It breaks at a space if it can. */
size_t wrap_length(const struct canvas *canvas, const char *text, int width);
