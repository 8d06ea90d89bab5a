/* Draws a list in a panel. The caller supplies all that depends on a particular table. */
#pragma once

#include "ui/widgets/list.h"
#include "ui/widgets/series.h"
#include "ui/widgets/surface.h"
#include "ui/widgets/widgets.h"

struct list_context {
    struct surface surface;
    const struct snapshot *snapshot; /* has the reasons for missing values */
    struct series_store *series;     /* for the list's `trend` */
    int64_t interval_ns;

    bool shows_selection, highlights_border;
    bool is_narrowed;          /* a filter has left rows out, and no note may name them */
    const char *title_note;    /* follows the count of rows */
    const struct where *where; /* of the command line; may be NULL */
    const char *empty;         /* the message for a list with no rows */

    enum style (*style_of_cell)(const struct column *column, struct value value);
    /* Draws the text of the long column. It is not called for a group. */
    void (*draw_long_text)(void *data, struct pen *pen, size_t line,
                           const struct list_column *column, struct value value);
    void *data;
};

/* The list must have been built. The result has the room that is left on the borders. */
struct panel list_draw(const struct list_context *context, struct list *list, struct rect rect);
