/* Whether a card is free, held or at work. The screen and the text output say it in the same words.
 */
#pragma once

#include "query/view.h"

#define CARD_TABLE "accelerators"

enum card_use {
    USE_BUSY,
    USE_WAITING, /* counts as busy, but computes little */
    USE_HELD,    /* has a holder, and is neither busy nor known to be idle for long */
    USE_IDLE,    /* held but idle */
    USE_FREE,
    USE_TROUBLED, /* its state names a fault */
    USE_UNKNOWN,  /* its state says why, or else its holders cannot be seen */
    CARD_USES
};

enum card_use card_use_of(const struct snapshot *snapshot, struct row_pair card);
/* Such as "held but idle". */
const char *card_use_name(enum card_use use);

/* Builds a view of all cards, in the order of their numbers. */
void view_all_cards(struct view *view, const struct snapshot *snapshot);
void count_card_uses(const struct view *cards, size_t counts[CARD_USES]);

/*
 * Words that tell people more than the value does: "free" in place of the state "available", and
 * "none" for a free card's holder. NULL for any other value, and for the fields of other tables.
 */
const char *card_value_in_words(const struct snapshot *snapshot, const struct field *field,
                                struct row_pair card);

/*
 * Why some of the view's cards lack a value, or NULL if none does. Unlike the table's own reason,
 * it names no card outside the view.
 */
const char *card_missing_sentence(const struct view *cards, const struct field *field);
