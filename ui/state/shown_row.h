/* One row of the snapshot shown, whose values are read by column name. */
#pragma once

#include "ui/state/page.h"

struct shown_row {
    struct ui *ui;
    const struct relation *relation; /* NULL if the schema has no such table */
    struct key key;
    struct row_pair pair; /* `now` is NULL if the snapshot has no such row */
};

struct shown_row find_row(struct ui *ui, const char *table, struct key key);
struct shown_row system_row(struct ui *ui);
struct shown_row selected_row(struct ui *ui, struct list *list);

/* These also ask the sampler to collect the column's table. The text includes the unit. */
struct value row_fetch(struct shown_row row, const char *name);
const char *row_fetch_text(char out[NUMBER_SIZE], struct shown_row row, const char *name);

/* The process of a line of a refreshed list; `now` is NULL if there is none. */
struct row_pair process_of_line(const struct ui *ui, const struct list *list, size_t line);
/* The process of the selected row, or of the page; `now` is NULL if there is none. */
struct row_pair selected_process(struct ui *ui);
bool has_process(struct ui *ui);
/* `now` is NULL if the process has ended. */
struct row_pair find_process(struct ui *ui, struct key key);
/* "1234 (name)" */
char *process_label(char out[PAGE_LABEL_SIZE], const struct ui *ui, struct row_pair process);

/* For code that draws the rows of several tables. */
static inline bool row_has_column(struct shown_row row, const char *name)
{
    return relation_find_field(row.relation, name) != NULL;
}
