/* Draws the lists of a page. */
#pragma once

#include "ui/state/ui_state.h"
#include "ui/widgets/widgets.h"

#define LIST_BORDER_LINES 3 /* two borders and a header */

/* Adds a list that is shown only while it has rows, and only on a tall screen. */
struct list *add_detail_list(struct ui *ui, struct page *page, const char *title,
                             const char *table);

/* Refreshes and draws a list, and asks the sampler for the columns and processes that it shows. */
struct panel draw_list(struct ui *ui, struct list *list, struct rect rect, bool focused);
/* The same without asking, for a list that shows only what is collected anyway. */
struct panel draw_list_unasked(struct ui *ui, struct list *list, struct rect rect, bool focused);
/*
 * Draws the page's lists one below the other. Each gets the lines that it needs, and the last one
 * gets the rest. A list that does not fit is left out.
 */
void stack_lists(struct ui *ui, struct page *page, struct rect rect);
/* Draws only the focused list, with a hint that the action `next` shows the next one. */
struct panel draw_focused_list(struct ui *ui, struct page *page, struct rect rect,
                               enum action next);
