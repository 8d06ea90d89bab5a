/* Putting rows in order. */
#pragma once

#include "model/value.h"

struct order {
    const struct field *field; /* NULL: by key */
    bool reversed;             /* quantities go from the largest, names and ids from the smallest */
    bool busiest;              /* add the columns that this one `ranks_with` */
};

bool order_descends(const struct order *order);

struct rank {
    double number;
    const struct text *text, *tie;
    uint32_t index; /* of what is being ranked; settles ties */
    bool known;
};

typedef VECTOR(struct rank) rank_vector;

/* Takes ranks in index order. Unknown values go last in either direction. */
void ranks_sort(rank_vector *ranks, bool descending);
