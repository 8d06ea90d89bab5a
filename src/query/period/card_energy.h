/* The energy that a card used in a sample's interval. */
#pragma once

#include "model/snapshot.h"
#include "model/value.h"

struct card_energy {
    const struct field *counter, *power;
};

struct card_energy card_energy_fields(const struct schema *schema);
/* From the card's own counter, or else from its power. NAN if neither is known. */
double card_joules(const struct card_energy *fields, const struct snapshot *sample,
                   const struct row *card);
