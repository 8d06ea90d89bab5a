/* From cards and holders to the tables. */
#pragma once

#include "backends/accelerator/clients/clients.h"

/* The cards, their clients and their instances. */
void fill_card_tables(const struct cards *cards, const struct holders *holders,
                      struct sample_context *ctx);
/* holdings.c: the columns that processes and cgroups gain. It needs the cards' table. */
void fill_holding_tables(const struct holders *holders, struct sample_context *ctx);

/* These leave the cell unknown for a figure that is UNKNOWN. */
static inline void set_if_known(struct row *row, int column, int64_t number)
{
    if (number >= 0)
        row_set(row, column, number);
}

static inline void set_percent(struct row *row, int column, double percent)
{
    if (percent >= 0)
        row_set(row, column, llround(percent / PERCENT_STEP));
}
