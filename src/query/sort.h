/* Sorts rows. */
#pragma once

#include "model/value.h"

struct sort_order {
    const struct field *field; /* NULL sorts by key */
    /* Without this, quantities are sorted largest first, and names and ids smallest first. */
    bool reversed;
    bool busiest; /* sort by the sum of this column and its `ranks_with` */
};

bool order_descends(const struct sort_order *order);

struct sort_entry {
    double number;
    const struct text *text, *tie;
    uint32_t index; /* the item that this entry sorts; it also breaks ties */
    bool known;
};

typedef VECTOR(struct sort_entry) sort_vector;

/* The entries must arrive in `index` order. Unknown values go last in either direction. */
void sort_entries(sort_vector *entries, bool descending);
