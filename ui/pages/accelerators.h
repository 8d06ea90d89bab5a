/* What the pages about accelerators share. */
#pragma once

#include "ui/state/drilldown.h"

#define FRAME 3 /* two borders and a header */
#define FIGURE_SIZE 128

/* card_figures.c */
const char *card_text(struct subject card, const char *name);
bool card_is_free(struct subject card);
enum style card_state_style(const char *state);

struct figure;

typedef enum style figure_writer(char out[FIGURE_SIZE], struct subject card,
                                 const struct figure *figure);

/* A figure is made of one or two columns. */
struct figure {
    const char *header, *column, *second;
    figure_writer *write;
    int rank;        /* the lowest is placed first */
    int least_width; /* room for the values to come */
    bool left, optional;
};

figure_writer write_plain, write_temperature, write_busy, write_state, write_throttle, write_fan,
    write_power, write_memory, write_errors, write_links, write_pcie, write_holders;

/* card_table.c */
struct subject card_in(struct ui *ui, const struct list *list, size_t line);
void draw_cards(struct ui *ui, struct list *list, struct rect rect, bool focused);
