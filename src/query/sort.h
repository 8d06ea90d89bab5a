/* Putting rows in order. */
#pragma once

#include "model/value.h"

struct sort_order {
    const struct field *field; /* NULL: by key */
    bool reversed;             /* quantities go from the largest, names and ids from the smallest */
    bool busiest;              /* add the columns that this one `ranks_with` */
};

bool order_descends(const struct sort_order *order);

struct sort_entry {
    double number;
    const struct text *text, *tie;
    uint32_t index; /* of what is being ranked; settles ties */
    bool known;
};

typedef VECTOR(struct sort_entry) sort_vector;

/* Takes ranks in index order. Unknown values go last in either direction. */
void sort_entries(sort_vector *entries, bool descending);
