/* What the pages about accelerators share. */
#pragma once

#include "ui/pages/card_row.h"
#include "ui/pages/pages.h"

#define CARD_CELL_SIZE 128
#define CARD_NOTE_SIZE 384

/* accelerator_cells.c */
const char *card_text(struct shown_row card, const char *name);
enum card_use use_of(struct shown_row card);
enum style card_state_style(const char *state);
/* What is wrong with the card and what to do, or why it counts as waiting. May write "". */
enum style write_card_note(char out[CARD_NOTE_SIZE], struct shown_row card);

struct card_cell;

typedef enum style card_cell_writer(char out[CARD_CELL_SIZE], struct shown_row card,
                                    const struct card_cell *spec);

/* A cell of the table of cards. Its text comes from one or two columns. */
struct card_cell {
    const char *header, *column, *second;
    card_cell_writer *write;
    int least_width; /* so that the width does not change with the values */
    bool left, optional;
};

card_cell_writer write_plain, write_temperature, write_busy, write_state, write_throttle, write_fan,
    write_power, write_memory, write_errors, write_links, write_pcie, write_clients, write_if_held,
    write_held_time, write_throttle_if_any, write_remapped;

/* accelerator_table.c */
struct shown_row card_in(struct ui *ui, const struct list *list, size_t line);
void draw_cards(struct ui *ui, struct list *list, struct rect rect, bool focused,
                bool with_history);
