/*
 * The globs of --name, as an automaton that is cheap enough to run for every event in the kernel.
 *
 * This is the Shift-And algorithm. Each glob has 16 bits of a word. Bit N is set while the bytes
 * read so far match the first N items of the glob. An item is a byte, a `?` or a `[...]`.
 */
#pragma once

#include <linux/types.h>

#define TASK_NAME_SIZE 16
#define GLOBS_IN_A_GROUP (64 / TASK_NAME_SIZE)
#define GLOB_LIMIT 16

/* A process's name as the kernel keeps it, padded with zeroes. */
union task_name {
    char bytes[TASK_NAME_SIZE];
    __u64 words[2];
};

/* The globs that share one word. */
struct glob_group {
    __u64 start, end;   /* each glob's first bit, and its last */
    __u64 stars;        /* the bits that a `*` keeps set, whatever the next byte is */
    __u64 accepts[256]; /* for each byte, the bits of the items that match it */
};

struct name_globs {
    __u32 count;
    struct glob_group groups[GLOB_LIMIT / GLOBS_IN_A_GROUP];
};

/* `low` and `high` are the words of a task_name, on a little-endian machine. */
static inline __attribute__((always_inline)) int
name_globs_match(const volatile struct name_globs *globs, __u64 low, __u64 high)
{
    for (__u32 i = 0; i < GLOB_LIMIT / GLOBS_IN_A_GROUP; i++) {
        if (i * GLOBS_IN_A_GROUP >= globs->count)
            break;
        const volatile struct glob_group *group = &globs->groups[i];
        __u64 state = group->start, stars = group->stars;
        for (int at = 0; at < TASK_NAME_SIZE - 1 && state; at++) {
            __u64 byte = (at < 8 ? low : high) >> at % 8 * 8 & 0xff;
            if (!byte)
                break;
            state = (state << 1 & group->accepts[byte]) | (state & stars);
        }
        if (state & group->end)
            return 1;
    }
    return 0;
}
