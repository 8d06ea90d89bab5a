/* Which of a list's columns fit, how wide each is, and the text of its cells. */
#pragma once

#include "ui/widgets/list.h"
#include "ui/widgets/widgets.h"

#define CELL_SIZE (NUMBER_SIZE + 2)

struct formatted_cell {
    char text[CELL_SIZE];
    enum style style;
    struct segment bar; /* a share of NAN leaves it out */
    double history_top; /* the scale of the history; 0 to follow the values */
};

/* How a page shows a column, where the plain value will not do. Every member is optional. */
struct cell_format {
    const char *header;
    void (*write)(struct formatted_cell *cell, const struct list *list, size_t line);
    int least_width;  /* so that the width does not change with the values */
    int margin;       /* blank cells at the left */
    bool is_left;     /* otherwise the text is at the right, as a number is */
    bool has_bar;     /* before the text */
    bool has_history; /* after the text, if the list is wide */
    const char *help;
    /* Draws the cell, for text in several styles. `write` then only gives its width. */
    void (*draw)(struct pen *pen, const struct list *list, size_t line);
};

struct layout {
    const struct list_column *wide; /* takes the room that is left; may be NULL */
    int gap, wide_width;
    int meter_width, trend_width; /* 0 if there is no room for them */
};

/* Measures the visible rows, and marks the columns that fit. */
struct layout lay_out(const struct canvas *canvas, struct list *list, int width);

bool column_has_bar(const struct list *list, const struct list_column *column);

enum sort_role {
    NOT_SORTED,
    SORTED,
    ADDED_TO_SORTED /* the rows are in the order of a sum that includes this column */
};

enum sort_role sort_role_of(const struct list *list, const struct list_column *column);

struct value cell_value(const struct list *list, size_t line, const struct list_column *column);
const char *cell_text(char out[CELL_SIZE], const struct list *list,
                      const struct list_column *column, struct value value);
/* Without the mark of the sort order. */
const char *header_text(char out[CELL_SIZE], const struct canvas *canvas,
                        const struct list_column *column);
