/* The lines around the page. A function that takes `*rect` removes the lines that it uses. */
#pragma once

#include "ui/state/ui_state.h"

/* Draws the whole screen on the canvas. This does not touch the terminal. */
void draw_screen(struct ui *ui, int width, int height);

void draw_header(struct ui *ui, struct rect *rect);
void draw_tabs(struct ui *ui, struct rect rect);
void draw_timeline(struct ui *ui, struct rect *rect);
/* Describes the cgroup in scope, a --container that matches nothing, or hwtop's own container. */
void draw_scope_line(struct ui *ui, struct rect *rect);
void draw_last_event(struct ui *ui, struct rect *rect);
void draw_footer(struct ui *ui, struct rect *rect);
/* Call this after the page has been drawn. */
void draw_row_marks(struct ui *ui);
