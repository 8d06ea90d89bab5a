/* Turns the cards and their holders into table rows. */
#pragma once

#include "backends/accelerator/clients/clients.h"

/* Fills the tables of cards, of their clients and of their instances. */
void fill_card_tables(const struct cards *cards, const struct holders *holders,
                      struct sample_context *ctx);
