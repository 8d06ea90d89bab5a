/* Events about cards: added, lost, reset, stale, faulty and recovered. */
#pragma once

#include "backends/accelerator/devices.h"

/*
 * Emits the card's events since the last sample. Call this after the table of cards has been
 * filled.
 */
void emit_card_events(struct card *card, struct sample_context *ctx);
