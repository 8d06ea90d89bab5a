#include "query/aggregate.h"

enum step {
    ADD_TERM,
    TAKE_TERM,
    KEEP_TOTAL
};

/* `order` is negative if the term is below the total, and positive if it is above. */
static enum step next_step(enum aggregate aggregate, bool has_total, int order)
{
    if (!has_total)
        return TAKE_TERM;
    if (aggregate == AGG_MIN)
        return order < 0 ? TAKE_TERM : KEEP_TOTAL;
    if (aggregate == AGG_MAX)
        return order > 0 ? TAKE_TERM : KEEP_TOTAL;
    return ADD_TERM;
}

void aggregate_value(enum aggregate aggregate, struct value *total, struct value term)
{
    total->partial |= !term.known;
    if (aggregate == AGG_MIN && total->partial) {
        *total = (struct value){.partial = true};
        return;
    }
    if (!term.known)
        return;
    enum step step = next_step(aggregate, total->known, COMPARE(term.number, total->number));
    if (step == ADD_TERM)
        total->number += term.number;
    else if (step == TAKE_TERM)
        total->number = term.number;
    total->known = true;
}

void aggregate_cell(enum aggregate aggregate, struct row *total, int column, int64_t term)
{
    enum step step =
        next_step(aggregate, row_has(total, column), COMPARE(term, row_number(total, column)));
    if (step == ADD_TERM)
        row_add(total, column, (uint64_t)term);
    else if (step == TAKE_TERM)
        row_set(total, column, term);
}
