/* A style says what a piece of text means. A theme gives each style its colours and attributes. */
#pragma once

#include "util/buffer.h"

enum style {
    STYLE_TEXT,
    STYLE_DIM,
    STYLE_BORDER,
    STYLE_TITLE,
    STYLE_HEADER,
    STYLE_ACCENT,
    STYLE_BADGE,
    STYLE_SELECTED,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_CRITICAL,
    STYLE_CPU,
    STYLE_KERNEL,
    STYLE_MEMORY,
    STYLE_CACHE,
    STYLE_IN,
    STYLE_OUT,
    STYLE_COUNT,
};

enum color_kind {
    COLOR_OF_TERMINAL,
    COLOR_INDEXED,
    COLOR_RGB
};

struct color {
    enum color_kind kind;
    int value;
};

enum {
    LOOK_BOLD = 1,
    LOOK_DIM = 2,
    LOOK_UNDERLINE = 4,
    LOOK_REVERSE = 8
};

struct look {
    struct color foreground, background;
    unsigned attributes;
};

struct theme {
    struct look looks[STYLE_COUNT];
};

/* Applies one line of a theme file, such as `selected = white on #264f78 bold`. */
bool theme_set(struct theme *theme, const char *style, const char *value, struct buffer *problem);

/* The nearest colour number on a terminal with this many colours. -1 is the terminal's default. */
int color_for_terminal(struct color color, int colors);

/* The style for a percentage that is bad near 100. */
static inline enum style style_of_fill(double percent, enum style usual)
{
    return percent >= 90 ? STYLE_CRITICAL : percent >= 75 ? STYLE_WARNING : usual;
}
