/*
 * What one source says about one card. It holds no pointers, so that it can come from another
 * thread or process, and it refuses values that no card can have.
 */
#pragma once

#include <math.h>

#include "backends/accelerator/columns.h"
#include "model/reason.h"

#define VALUE_TEXT_SIZE 96
#define BUS_ID_SIZE 20
#define UNKNOWN (-1)

/* Figures that are no column themselves. */
enum {
    VALUE_ENERGY = CARD_COLUMNS, /* microjoules so far */
    VALUE_BUSY_TIME,             /* microseconds so far */
    VALUE_NODE,                  /* the card's own node, below /dev */
    VALUE_COUNT
};

enum outcome {
    NOT_READ,
    READ_OK,
    READ_UNSUPPORTED,
    READ_NO_SYMBOL,
    READ_DENIED,
    READ_INVALID,
    READ_FAILED,
    READ_RESETTING,
    READ_NEEDS_RESET,
    READ_LOST,
    READ_NEEDS_IOCTL,
    READ_NEEDS_EARLIER,
    READ_ON_FIRST_CHIP,
    OUTCOMES
};

struct card_status {
    enum card_state state;
    struct reason reason; /* its sentence is the `note` column; empty for STATE_AVAILABLE */
};

struct card_reading {
    int64_t time_ns;
    struct card_status status;
    uint8_t outcomes[VALUE_COUNT];
    union {
        int64_t number; /* as the column's cell */
        char text[VALUE_TEXT_SIZE];
    } values[VALUE_COUNT];
};

/* Why a value with this outcome is missing. */
const struct reason *outcome_reason(enum outcome outcome);

/* Sets the state and the sentence, with the reason code that is usual for the state, and no fix. */
void status_set(struct card_status *status, enum card_state state, const char *format, ...)
    PRINTF_LIKE(3);
/* Sets STATE_UNREADABLE after a library call has failed. After READ_DENIED, the fix is sudo. */
void status_set_failed(struct card_status *status, enum outcome outcome, const char *format, ...)
    PRINTF_LIKE(3);

/* Notes how asking for a value went; true if there is one to put. */
bool reading_check(struct card_reading *reading, int column, enum outcome outcome);
/* The same for one answer with the columns from `first` to `last`. */
bool reading_check_range(struct card_reading *reading, int first, int last, enum outcome outcome);

/* `value` is in the column's unit; NAN is never valid. */
void reading_put(struct card_reading *reading, int column, double value);
void reading_put_memory(struct card_reading *reading, double used_bytes, double total_bytes);
void reading_put_link(struct card_reading *reading, int generation_column, double gigatransfers,
                      double lanes);
/* `text` need not end within its `size`. */
void reading_put_text(struct card_reading *reading, int column, const char *text, size_t size);

struct throttle_reason {
    uint64_t bits;
    const char *name; /* NULL for bits that are no restraint, such as being idle */
};

/* Bits that are not listed are "other". */
void reading_put_throttle(struct card_reading *reading, uint64_t bits,
                          const struct throttle_reason *reasons, size_t count);

static inline bool reading_has(const struct card_reading *reading, int column)
{
    return reading->outcomes[column] == READ_OK;
}

/* Takes what the newer reading asked for, and keeps the rest. */
void reading_update(struct card_reading *reading, const struct card_reading *newer);

/* UNKNOWN if `bytes` is a driver's marker for "no value", such as all ones. */
int64_t plausible_bytes(uint64_t bytes);

/* A PCI address as one number, in the order of the bus. */
static inline uint64_t bus_address(uint32_t domain, unsigned bus, unsigned slot, unsigned function)
{
    return (uint64_t)domain << 16 | (bus & 0xff) << 8 | (slot & 0x1f) << 3 | (function & 7);
}

char *format_bus_id(char out[BUS_ID_SIZE], uint64_t address);
/* "0000:3e:00.0", in either case. It need not end within its `size`. */
bool parse_bus_id(const char *text, size_t size, uint64_t *address);
