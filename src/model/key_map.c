#include "model/key_map.h"

static size_t home_of(const struct key_map *map, struct key key)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (key.id + key.generation * golden_ratio) * golden_ratio;
    return (size_t)(hash >> (64 - __builtin_ctzll(map->capacity)));
}

/* The place that has the key, or else the empty place where it belongs. */
static struct key_map_item *place_of(const struct key_map *map, struct key key)
{
    size_t at = home_of(map, key);
    while (map->items[at].value && !key_equal(map->items[at].key, key))
        at = (at + 1) & (map->capacity - 1);
    return &map->items[at];
}

void *key_map_get(const struct key_map *map, struct key key)
{
    return map->count ? place_of(map, key)->value : NULL;
}

void key_map_put(struct key_map *map, struct key key, void *value)
{
    if (2 * (map->count + 1) > map->capacity) {
        struct key_map old = *map;
        map->capacity = MAX(2 * old.capacity, 16);
        map->items = xcalloc(map->capacity, sizeof *map->items);
        key_map_each(item, &old)
            *place_of(map, item->key) = *item;
        free(old.items);
    }
    *place_of(map, key) = (struct key_map_item){key, value};
    map->count++;
}

void *key_map_remove(struct key_map *map, struct key key)
{
    struct key_map_item *place = map->count ? place_of(map, key) : NULL;
    void *value = place ? place->value : NULL;
    if (!value)
        return NULL;
    /* A search stops at an empty place, so each later item that had to pass this one moves up. */
    size_t mask = map->capacity - 1, hole = (size_t)(place - map->items);
    for (size_t at = (hole + 1) & mask; map->items[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->items[at].key)) & mask) >= ((at - hole) & mask)) {
            map->items[hole] = map->items[at];
            hole = at;
        }
    }
    map->items[hole].value = NULL;
    map->count--;
    return value;
}

void key_map_free(struct key_map *map)
{
    free(map->items);
    *map = (struct key_map){0};
}

void key_map_free_values(struct key_map *map)
{
    key_map_each(item, map)
        free(item->value);
    key_map_free(map);
}
