/* Growing arrays of any type. A zeroed vector is empty; growing moves the items. */
#pragma once

#include "util/base.h"

#define VECTOR(type)            \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

#define vector_item_size(v) sizeof(__typeof__(*(v)->items))

#define vector_reserve(v, wanted) \
    ((v)->items = vector_grow((v)->items, &(v)->capacity, (wanted), vector_item_size(v)))

/* Appends a value and yields its address. */
#define vector_push(v, ...)                                                   \
    (vector_reserve(v, (v)->count + 1), (v)->items[(v)->count] = __VA_ARGS__, \
     &(v)->items[(v)->count++])

/* Sets the length. Items that this adds are not initialised. */
#define vector_resize(v, length) (vector_reserve(v, length), (v)->count = (length))

#define vector_copy(to, from)                                                                 \
    (vector_resize(to, (from)->count),                                                        \
     (from)->count ? memcpy((to)->items, (from)->items, (from)->count * vector_item_size(to)) \
                   : NULL)

#define vector_insert(v, at, ...)                          \
    (vector_reserve(v, (v)->count + 1),                    \
     memmove((v)->items + (at) + 1, (v)->items + (at),     \
             ((v)->count++ - (at)) * vector_item_size(v)), \
     (v)->items[at] = __VA_ARGS__)

#define vector_remove(v, at) \
    memmove((v)->items + (at), (v)->items + (at) + 1, (--(v)->count - (at)) * vector_item_size(v))

#define vector_sort(v, compare) \
    ((v)->count > 1 ? qsort((v)->items, (v)->count, vector_item_size(v), compare) : (void)0)

/* The item that compares equal to `*wanted` in a sorted vector, or NULL. */
#define vector_search(v, wanted, compare)                                          \
    ((__typeof__((v)->items))((v)->count ? bsearch(wanted, (v)->items, (v)->count, \
                                                   vector_item_size(v), compare)   \
                                         : NULL))

/* The index at which `*wanted` is, or would be inserted, in a sorted vector. */
#define vector_lower_bound(v, wanted, compare) \
    lower_bound(wanted, (v)->items, (v)->count, vector_item_size(v), compare)

#define vector_swap(a, b)                \
    do {                                 \
        __typeof__(*(a)) swapped = *(a); \
        *(a) = *(b);                     \
        *(b) = swapped;                  \
    } while (0)

#define vector_free(v) (free((v)->items), (v)->items = NULL, (v)->count = (v)->capacity = 0)

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared
#define vector_each(item, v) \
    for (__typeof__(*(v)->items) *item = (v)->items; item && item < (v)->items + (v)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

static inline void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t size)
{
    if (items && wanted <= *capacity)
        return items;
    *capacity = MAX(wanted, *capacity + *capacity / 2);
    return xresize(items, *capacity, size);
}

static inline size_t lower_bound(const void *wanted, const void *items, size_t count, size_t size,
                                 int (*compare)(const void *wanted, const void *item))
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (compare(wanted, (const char *)items + middle * size) > 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Process ids, CPU numbers and the like. */
typedef VECTOR(int) int_vector;

/* Also orders any structure whose first member is an int. */
static inline int compare_ints(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

/* Also orders any structure whose first member is a uint64_t. */
static inline int compare_u64s(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static inline bool ints_contain(const int_vector *ints, int wanted)
{
    vector_each(item, ints)
        if (*item == wanted)
            return true;
    return false;
}

/* Strings that the vector owns. */
typedef VECTOR(char *) string_vector;

static inline void strings_free(string_vector *strings)
{
    vector_each(string, strings)
        free(*string);
    vector_free(strings);
}
