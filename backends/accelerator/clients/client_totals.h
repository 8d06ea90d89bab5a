/* The accelerator columns of `processes` and `cgroups`. A sum with an unknown term is unknown. */
#pragma once

#include "backends/accelerator/clients/clients.h"

/* Call this after the table of cards has been filled. */
void fill_holding_tables(const struct holders *holders, struct sample_context *ctx);
