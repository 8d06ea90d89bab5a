/* Cards at a glance. These take a view, so the cards may be those of any host. */
#pragma once

#include "query/card_use.h"
#include "ui/term/canvas.h"

enum style card_use_style(enum card_use use);
/* Writes the one cell of a card. */
void pen_card(struct pen *pen, enum card_use use, double busy_percent);
/* Writes one cell for each card: how busy it is, or else whether it is free, held or in trouble. */
void pen_card_row(struct pen *pen, const struct view *cards, bool with_numbers);
/* Writes "2 busy · 1 held but idle · 5 free ", without the parts that do not fit. */
void pen_card_counts(struct pen *pen, const struct view *cards);
