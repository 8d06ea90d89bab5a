/* Panels, meters, paragraphs and values with their units. */
#pragma once

#include "model/events.h"
#include "model/value.h"
#include "ui/term/canvas.h"

struct panel {
    struct rect inside;
    struct pen top, bottom; /* on the borders: after the title, and for a note */
};

struct panel draw_panel(struct canvas *canvas, struct rect rect, const char *title, bool focused);
/* Writes text at the right end of a border, with a space on each side, if it fits. */
bool panel_note(struct pen *border, enum style style, const char *text);

/* Writes "label value" and two spaces, or nothing if that does not fit. */
bool pen_labeled(struct pen *pen, const char *label, enum style style, const char *value);
/* Writes "5 free ", after a dot unless it is the first of its line. False if it does not fit. */
bool pen_count(struct pen *pen, enum style style, size_t count, const char *label, bool is_first);

/*
 * Draws wrapped, indented text at the top of `*rect`, and shrinks it. If the text needs more than
 * `most_lines`, the last line ends in an ellipsis.
 */
void draw_paragraph(struct canvas *canvas, struct rect *rect, enum style style, const char *text,
                    int indent, int most_lines);
int paragraph_lines(const struct canvas *canvas, const char *text, int width, int most_lines);

/* A value with its unit, such as "17%" or "1.2G/s". */
const char *with_unit(char out[NUMBER_SIZE], const struct column *column, struct value value);
/* Dim for zero or unknown, and a warning colour near a limit. */
enum style style_of_value(const struct column *column, struct value value);

struct segment {
    double share; /* of the whole meter, from 0 to 1 */
    enum style style;
    bool faint; /* drawn with another symbol, so that colour is not the only difference */
};

void draw_meter(struct canvas *canvas, struct rect rect, const struct segment *segments,
                size_t count);

/* A bar and its own figure, such as "■■■····· 43%". */
struct labeled_meter {
    struct segment bar; /* a share of NAN leaves the bar out */
    const char *label;
    enum style label_style;
    int label_width; /* the same for all meters of a column, so that their bars line up */
    bool is_left;    /* the label starts at the left of that width */
};

/* The bar takes the room that the label leaves. A label is never cut. */
void draw_labeled_meter(struct canvas *canvas, struct rect rect, const struct labeled_meter *meter);

/* One cell whose height shows a share from 0 to 1. */
struct symbol level_symbol(double share);
/* The same with a gap at the top, so that the rows of a table do not merge. */
struct symbol row_level_symbol(double share);

struct symbol severity_symbol(enum severity severity);
enum style severity_style(enum severity severity);
