/* An interactive flame graph. Its stacks are the rows of a list, so that filters apply to it. */
#pragma once

#include "query/flame.h"
#include "ui/widgets/list.h"
#include "ui/widgets/surface.h"

struct flame_view {
    struct flame flame;
    uint64_t list_build_count; /* which build of the list the flame was made from */
    uint64_t zoomed, selected; /* frames' ids; 0 for the root */
    bool has_selection;        /* if false, the busiest frame is selected */
    int lowest;                /* the depth on the bottom line */
    int width;                 /* at the last drawing */
    char search[128];
};

/* Takes the stacks from the list, if it has changed. False if there is no stack to draw. */
bool flame_view_update(struct flame_view *view, const struct list *list);
void flame_view_draw(const struct surface *surface, struct flame_view *view, struct list *list,
                     struct rect rect, bool focused);
/* False if the action does nothing here, such as `back` with no zoom or search to undo. */
bool flame_view_handle(struct flame_view *view, enum action action);
/* Marks the frames with this text, and selects the widest. False if there is none. */
bool flame_view_search(struct flame_view *view, const char *text);
void flame_view_select(struct flame_view *view, size_t frame);
/* The view can be used again afterwards. */
void flame_view_free(struct flame_view *view);
