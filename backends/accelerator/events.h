/* The events of accelerators. */
#pragma once

#include "backends/accelerator/devices.h"

/* Reports what has happened to a card since the last time. It needs the cards' table. */
void emit_card_events(struct card *card, struct sample_context *ctx);
