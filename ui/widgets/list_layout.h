/* Which of a list's columns fit, and how wide each is. */
#pragma once

#include "ui/term/canvas.h"
#include "ui/widgets/list.h"

#define CELL_SIZE (NUMBER_SIZE + 2)

struct layout {
    const struct list_column *wide; /* takes the room that is left; may be NULL */
    int gap, wide_width;
    int meter_width, trend_width; /* 0 if there is no room for them */
};

/* Measures the visible rows, and marks the columns that fit. */
struct layout lay_out(const struct canvas *canvas, struct list *list, int width);

struct value cell_value(const struct list *list, size_t line, const struct list_column *column);
const char *cell_text(char out[CELL_SIZE], const struct list *list,
                      const struct list_column *column, struct value value);
const char *header_text(char out[CELL_SIZE], const struct canvas *canvas,
                        const struct list_column *column);
