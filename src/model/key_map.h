/* A hash table from keys to pointers. A zeroed map is empty. The map does not own the values. */
#pragma once

#include "model/row.h"

struct key_map {
    struct key_map_item {
        struct key key;
        void *value; /* NULL in an empty place */
    } * items;
    size_t count, capacity; /* the capacity is 0 or a power of two */
};

/* NULL if the key is not in the map. */
void *key_map_get(const struct key_map *map, struct key key);
/* The key must not be in the map, and the value must not be NULL. */
void key_map_put(struct key_map *map, struct key key, void *value);
/* Returns the value that the key had, or NULL. */
void *key_map_remove(struct key_map *map, struct key key);
void key_map_free(struct key_map *map);
/* Also calls free() on each value. */
void key_map_free_values(struct key_map *map);

/* In no particular order. The map must not change meanwhile. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared
#define key_map_each(item, map)                                                                   \
    for (struct key_map_item *item = (map)->items; item && item < (map)->items + (map)->capacity; \
         item++)                                                                                  \
        if (item->value)
// NOLINTEND(bugprone-macro-parentheses)
