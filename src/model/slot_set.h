/* A set of tables, by their slots in the schema. A zeroed set is empty. */
#pragma once

#include "util/base.h"

/* The most tables in one schema, with those that a replay's recordings add. */
#define SLOT_LIMIT 256

struct slot_set {
    uint64_t words[SLOT_LIMIT / 64];
};

static inline void slots_add(struct slot_set *set, int slot)
{
    set->words[slot / 64] |= BIT(slot % 64);
}

static inline void slots_add_all(struct slot_set *set, struct slot_set more)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] |= more.words[i];
}

static inline bool slots_have(const struct slot_set *set, int slot)
{
    return set->words[slot / 64] & BIT(slot % 64);
}

static inline bool slots_overlap(const struct slot_set *a, const struct slot_set *b)
{
    for (size_t i = 0; i < COUNT_OF(a->words); i++)
        if (a->words[i] & b->words[i])
            return true;
    return false;
}

static inline bool slots_have_all(const struct slot_set *set, const struct slot_set *part)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        if (part->words[i] & ~set->words[i])
            return false;
    return true;
}

/* The lowest slot of the set that is not below `from`, or -1. */
static inline int slots_next(const struct slot_set *set, int from)
{
    for (; from < SLOT_LIMIT; from = (from / 64 + 1) * 64) {
        uint64_t rest = set->words[from / 64] >> from % 64;
        if (rest)
            return from + __builtin_ctzll(rest);
    }
    return -1;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `slot` is a name being declared
#define slots_each(slot, set) \
    for (int slot = slots_next(set, 0); (slot) >= 0; (slot) = slots_next(set, (slot) + 1))
// NOLINTEND(bugprone-macro-parentheses)
