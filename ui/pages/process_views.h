/* The views of a process list, and the columns that each shows. */
#pragma once

#include "ui/state/ui_state.h"

enum process_view {
    AS_LIST,
    AS_TREE,
    AS_THREADS,
    BY_PROGRAM,
    BY_USER,
    PROCESS_VIEW_COUNT
};

/* Sets a list up as the settings and the command line say. */
void process_list_init(struct ui *ui, struct list *list);
/* Keeps the filter, and the sort column if the new view has it. */
void use_process_view(struct ui *ui, struct list *list, enum process_view view);
enum process_view process_view_of(const struct list *list);

/* Whether the process list shows a column: as the settings say, or else by default. */
bool column_is_chosen(const struct ui *ui, const struct field *field);
/*
 * Adds all the fields. The columns that the user has placed come first, and the others follow in
 * their usual order. The command stays last, unless the user has placed a column after it.
 */
void order_fields(const struct ui *ui, const struct relation *relation, field_vector *fields);
