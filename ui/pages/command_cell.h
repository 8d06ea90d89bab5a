/* A command line in a list, with its width spent on what tells it from the others. */
#pragma once

#include "ui/term/canvas.h"

struct command_cell {
    const char *command;
    const char *name, *title; /* of the process; `title` may be NULL */
    size_t difference;        /* where the command first differs from the one most like it */
};

void draw_command(struct pen *pen, const struct command_cell *cell);
