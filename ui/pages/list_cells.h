/* How particular columns look in a list. */
#pragma once

#include "ui/widgets/abbreviation.h"
#include "ui/widgets/list_draw.h"

/* The columns that change how a row is drawn. Each is NULL if the list's table lacks it. */
struct special_fields {
    const struct list *list;
    const struct field *command, *name, *title, *kernel_thread, *stale, *exit_status, *exit_signal;
    struct list_column *container;
    struct nearby_texts long_texts;
};

/* Fills in the context's callbacks, which use `special`, and limits names to a share of `width`. */
void use_special_columns(struct list_context *context, struct list *list,
                         struct special_fields *special, int width);
void special_fields_free(struct special_fields *special);
