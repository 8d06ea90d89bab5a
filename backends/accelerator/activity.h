/* Whether a card works, and how long it has been held and idle. */
#pragma once

#include "backends/accelerator/clients/clients.h"

/* Sets CARD_ACTIVITY and the two ages, from the values that the row already has. */
void set_card_activity(struct row *row, struct card *card, const struct holders *holders,
                       int64_t uptime_ns);
