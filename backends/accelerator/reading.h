/*
 * What one source says about one card. It holds no pointers, so that it can come from another
 * thread or process, and it refuses values that no card can have.
 */
#pragma once

#include <math.h>

#include "backends/accelerator/columns.h"

#define VALUE_TEXT_SIZE 96
#define NOTE_SIZE 256
#define BUS_ID_SIZE 20

/* Figures that are no column themselves. */
enum {
    READ_ENERGY = CARD_COLUMNS, /* microjoules so far */
    READ_BUSY_TIME,             /* microseconds so far */
    READ_NODE,                  /* the card's own node, below /dev */
    READ_VALUES
};

enum outcome {
    UNASKED,
    ANSWERED,
    NOT_OFFERED,
    NO_SYMBOL,
    DENIED,
    NONSENSE,
    FAILED,
    FAILED_RESETTING,
    FAILED_NEEDS_RESET,
    FAILED_LOST,
    NEEDS_NODE,
    NEEDS_TWO_READINGS,
    ON_FIRST_CHIP,
    OUTCOMES
};

enum condition {
    AVAILABLE,
    STARTING,
    ASLEEP,
    RESTING,
    NO_DRIVER,
    PASSED_THROUGH,
    NO_LIBRARY,
    UNREADABLE,
    STALE,
    WARNING,
    FAULTY,
    UNAVAILABLE,
    RESETTING,
    LOST,
    CONDITIONS
};

struct status {
    enum condition condition;
    char note[NOTE_SIZE];
};

struct reading {
    int64_t time_ns;
    struct status status;
    uint8_t outcomes[READ_VALUES];
    union {
        int64_t number; /* as the column's cell */
        char text[VALUE_TEXT_SIZE];
    } values[READ_VALUES];
};

const char *outcome_reason(enum outcome outcome);
const char *condition_name(enum condition condition);
void status_set(struct status *status, enum condition condition, const char *format, ...)
    PRINTF_LIKE(3);

/* Notes how asking for a value went; true if there is one to put. */
bool reading_got(struct reading *reading, int column, enum outcome outcome);
/* The same for one answer with the columns from `first` to `last`. */
bool reading_got_range(struct reading *reading, int first, int last, enum outcome outcome);

/* `value` is in the column's unit; NAN is never valid. */
void reading_put(struct reading *reading, int column, double value);
void reading_put_memory(struct reading *reading, double used_bytes, double total_bytes);
void reading_put_link(struct reading *reading, int generation_column, double gigatransfers,
                      double lanes);
/* `text` need not end within its `size`. */
void reading_put_text(struct reading *reading, int column, const char *text, size_t size);

struct throttle_reason {
    uint64_t bits;
    const char *name; /* NULL for bits that are no restraint, such as being idle */
};

/* Bits that are not listed are "other". */
void reading_put_throttle(struct reading *reading, uint64_t bits,
                          const struct throttle_reason *reasons, size_t count);

static inline bool reading_has(const struct reading *reading, int column)
{
    return reading->outcomes[column] == ANSWERED;
}

/* Takes what the newer reading asked for, and keeps the rest. */
void reading_update(struct reading *reading, const struct reading *newer);

/* A PCI address as one number, in the order of the bus. */
static inline uint64_t bus_address(uint32_t domain, unsigned bus, unsigned slot, unsigned function)
{
    return (uint64_t)domain << 16 | (bus & 0xff) << 8 | (slot & 0x1f) << 3 | (function & 7);
}

char *format_bus_id(char out[BUS_ID_SIZE], uint64_t address);
/* "0000:3e:00.0", in either case. It need not end within its `size`. */
bool parse_bus_id(const char *text, size_t size, uint64_t *address);
