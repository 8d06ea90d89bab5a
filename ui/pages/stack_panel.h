/* The panel "Stacks now", which the page of stacks and the job page share. */
#pragma once

#include "ui/state/ui_state.h"
#include "ui/widgets/stack_view.h"
#include "ui/widgets/widgets.h"

#define STACK_TABLE "thread_stacks"

struct stack_panel {
    struct list *list; /* of STACK_TABLE; the page owns it */
    struct stack_view view;
    uint64_t build_count; /* of the list, when the view was updated */
};

/* Asks the sampler for the stacks of these processes. `pids` must be sorted. */
void request_stacks(struct ui *ui, const int_vector *pids);

/* Call this before any other function, once the page's scope is set. */
void stack_panel_refresh(struct ui *ui, struct stack_panel *panel);
/*
 * `absence` says why there are no processes, and is NULL if there are some. Returns a pen for more
 * notes on the lower border.
 */
struct pen stack_panel_draw(struct ui *ui, struct stack_panel *panel, struct rect rect,
                            const char *absence);
/* Returns false if the action is not one for this panel. */
bool stack_panel_handle(struct ui *ui, struct stack_panel *panel, enum action action);
void stack_panel_click(struct stack_panel *panel, size_t line);
