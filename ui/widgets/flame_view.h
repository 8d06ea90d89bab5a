/* A flame graph to move through. Its stacks are the rows of a list, so that filters apply to it. */
#pragma once

#include "query/flame.h"
#include "ui/widgets/list.h"

struct flame_view {
    struct flame flame;
    uint64_t built_in;         /* the ui's generation */
    uint64_t zoomed, selected; /* frames' ids; 0 for the root */
    bool has_selection;        /* else the busiest frame is selected */
    int lowest;                /* the depth on the bottom line */
    int width;                 /* at the last drawing */
    char search[128];
};

void flame_view_draw(struct ui *ui, struct flame_view *view, struct list *list, struct rect rect,
                     bool focused);
/* The arrows, Home, Enter, Esc and F3. False for any other key, or an Esc with nothing to undo. */
bool flame_view_input(struct flame_view *view, int key);
/* Marks the frames with this text, and selects the widest. False if there is none. */
bool flame_view_search(struct flame_view *view, const char *text);
void flame_view_select(struct flame_view *view, size_t frame);
/* Leaves it as new. */
void flame_view_free(struct flame_view *view);
