/* The layout of each version of CPython, on 64-bit Linux. */
#pragma once

#include "backends/trace/bpf/python_layout.h"
#include "util/base.h"

#define OLDEST_PYTHON 8
#define NEWEST_PYTHON 14

/* In a layout, no member of a thread state, frame or code object ends beyond this. */
#define STRUCT_SIZE_LIMIT 256

/* These are the same in every version. */
enum {
    OBJECT_TYPE = 8,
    TYPE_NAME = 24,
    OBJECT_LENGTH = 16, /* of a bytes or a str */
    BYTES_DATA = 32,
    STR_STATE = 32,
};

/* The start of the GIL. */
struct python_gil {
    uint64_t interval;
    uint64_t last_holder; /* stays set after a release */
    int32_t locked;
    uint64_t switches; /* how often another thread has taken it */
};

/* From 3.13, _PyRuntime starts with a table of offsets for debuggers. */
#define DEBUG_COOKIE "xdebugpy"
struct debug_offsets {
    char cookie[8];
    uint64_t version, is_free_threaded;
    uint64_t offsets[93];
};

/*
 * False if hwtop does not know the version, or if the table is impossible. `table` is not used
 * before 3.13.
 */
bool python_layout_of(int minor, const struct debug_offsets *table, struct python_layout *layout);

/* These read a member from the copy of a struct. */
static inline uint64_t pointer_at(const uint8_t *bytes, size_t offset)
{
    uint64_t value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

static inline int32_t int_at(const uint8_t *bytes, size_t offset)
{
    int32_t value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}
