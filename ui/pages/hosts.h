/* What the two pages about several hosts share. Their tables are in src/source/host_tables.c. */
#pragma once

#include "ui/pages/pages.h"

extern const struct page_ops host_cards_page;

/* For `struct page_ops`. These pages have no process and no history of their own. */
bool hosts_page_takes(struct ui *ui, enum action action);
/* Opens the host of the selected row, which is in the id of its key. */
void enter_host(struct ui *ui, struct page *page);

/* Writes "11 of 40 cards free · 1 down" at the right end of a border. */
void note_host_totals(struct ui *ui, struct pen *border);

/* host_problems.c: what is wrong on all hosts, in whole sentences. It shrinks `*rect`. */
void draw_host_problems(struct ui *ui, struct list *hosts, struct rect *rect);
