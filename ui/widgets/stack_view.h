/* Groups of equal stacks as an outline: each group is one line, and opens to show its frames. */
#pragma once

#include "query/stack_groups.h"
#include "ui/widgets/list.h"
#include "ui/widgets/surface.h"

struct stack_line {
    enum {
        LINE_GROUP,
        LINE_IDLE, /* the heading of all idle groups */
        LINE_FRAME,
        LINE_MORE_FRAMES,
        LINE_NOTE
    } kind;
    const struct stack_group *group; /* NULL for LINE_IDLE */
    struct shown_frame frame;        /* for LINE_MORE_FRAMES, `length` is how many are left out */
    const char *note;
    size_t heading; /* the index of the line that this one belongs to */
};

struct group_choice {
    uint64_t id;
    bool is_open;
};

/* A zeroed view is empty. */
struct stack_view {
    struct stack_groups groups;
    VECTOR(struct stack_line) lines;
    VECTOR(struct group_choice) choices; /* what the user has opened or closed */
    bool shows_all_frames;               /* or else long runs of native frames are shortened */
    /* For a small panel: a Python stack has only its Python frames, and its place comes first. */
    bool is_brief;

    size_t selected, top;
    bool is_pinned; /* the user has moved, so the selection stays with this thread's group */
    int selected_tid;
    size_t selected_offset;
    int scroll, rows_shown;
};

/* Call this whenever the list has been rebuilt, and before any other function. */
void stack_view_update(struct stack_view *view, const struct list *list);
void stack_view_free(struct stack_view *view);

void stack_view_draw(const struct surface *surface, struct stack_view *view, struct list *list,
                     struct rect rect, bool shows_selection);
/*
 * Draws "function (folder/file.py:12)". Without room for all of it, the outer folders and then the
 * end of the function's name are left out, so that the line number stays.
 */
void draw_python_frame(struct pen *pen, const char *frame);
/* Draws a group's heading, with its innermost frames. */
void draw_stack_heading(struct pen *pen, const struct stack_group *group);

void stack_view_select(struct stack_view *view, size_t line);
/* Returns false if the action is not one for this view. */
bool stack_view_handle(struct stack_view *view, enum action action);
/* The first thread of the selected group, or NULL. */
const struct grouped_thread *stack_view_thread(const struct stack_view *view);
