/* Marks a row that has been drawn, with a colour and with a symbol in the margin on its left. */
#pragma once

#include "ui/term/canvas.h"

enum row_mark {
    ROW_TAGGED,
    ROW_TAG_SYMBOL, /* keeps the row's colours, as for a container with some tagged processes */
    ROW_STARTED,
    ROW_ENDED
};

void mark_row(struct canvas *canvas, struct rect row, enum row_mark mark);
