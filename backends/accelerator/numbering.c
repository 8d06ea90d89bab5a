/*
 * Gives each card the number that its vendor's tool uses, because people pass hwtop's number to
 * that tool. Only one vendor can have its numbers: the one with the most cards that report theirs.
 * The other cards follow after the highest number, so that none of them is taken for one of these.
 */
#include "backends/accelerator/devices.h"

static int vendor_index_of(const struct card *card)
{
    const struct card_reading *reading = card_best_reading(card, CARD_VENDOR_INDEX);
    return reading_has(reading, CARD_VENDOR_INDEX) ? (int)reading->values[CARD_VENDOR_INDEX].number
                                                   : UNKNOWN;
}

/* 0 if two cards share a number, as the chips of an Ascend board do. */
static size_t count_numbered(const struct cards *cards, const struct vendor *vendor)
{
    size_t count = 0;
    vector_each(card, &cards->all) {
        int own = (*card)->vendor == vendor ? vendor_index_of(*card) : UNKNOWN;
        if (own == UNKNOWN)
            continue;
        for (struct card *const *other = cards->all.items; other < card; other++)
            if ((*other)->vendor == vendor && vendor_index_of(*other) == own &&
                (*other)->library.readings && (*card)->library.readings)
                return 0;
        count++;
    }
    return count;
}

static const struct vendor *main_vendor(const struct cards *cards)
{
    const struct vendor *best = NULL;
    size_t most = 0;
    for (size_t i = 0; i < vendor_count; i++) {
        size_t count = count_numbered(cards, vendors[i]);
        best = count > most ? vendors[i] : best;
        most = MAX(most, count);
    }
    return best;
}

static bool is_taken(const struct cards *cards, int index)
{
    vector_each(card, &cards->all)
        if ((*card)->index == index)
            return true;
    return false;
}

void cards_number(struct cards *cards)
{
    const struct vendor *vendor = main_vendor(cards);
    int next = 0;
    vector_each(card, &cards->all)
        (*card)->index = UNKNOWN;
    /* The library may have given a lost card's number to another card, which then goes first. */
    for (int unread = 0; vendor && unread <= 1; unread++) {
        vector_each(each, &cards->all) {
            struct card *card = *each;
            int own = card->vendor == vendor ? vendor_index_of(card) : UNKNOWN;
            if (own == UNKNOWN || (card->library.readings == 0) != unread || is_taken(cards, own))
                continue;
            card->index = own;
            next = MAX(next, own + 1);
        }
    }
    vector_each(card, &cards->all)
        if ((*card)->index == UNKNOWN)
            (*card)->index = next++;
}
