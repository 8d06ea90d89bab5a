/*
 * One card's values from one source: sysfs or a library. A reading holds no pointers, so it can be
 * copied from another thread or process. The setters reject values that no card can have.
 */
#pragma once

#include <math.h>

#include "backends/accelerator/columns.h"
#include "model/reason.h"
#include "util/clock.h"

#define VALUE_TEXT_SIZE 96
#define BUS_ID_SIZE 20
#define UNKNOWN (-1)

/* Values that are read, but are not columns. They are numbered after the columns. */
enum {
    VALUE_BUSY_TIME = CARD_COLUMNS, /* a counter, in microseconds */
    VALUE_NODE,                     /* the card's own nodes below /dev, with spaces between */
    /* Counters of bytes. A vendor gives either these, or the rates from CARD_PEER_RECEIVED on. */
    VALUE_PEER_RECEIVED,
    VALUE_PEER_SENT,
    VALUE_PCIE_RECEIVED,
    VALUE_PCIE_SENT,
    VALUE_COUNT
};

_Static_assert(VALUE_COUNT <= 64, "sets of values are 64-bit masks");

/* Two readings of a counter that are closer than this give no rate. */
#define MIN_RATE_PERIOD (15 * MILLISECOND)

/* How reading one value went. */
enum outcome {
    NOT_READ,
    READ_OK,
    READ_UNSUPPORTED,
    READ_NO_SYMBOL, /* the library is too old to have the function */
    READ_DENIED,
    READ_INVALID, /* no card can have the value that was read */
    READ_FAILED,
    READ_RESETTING,
    READ_NEEDS_RESET,
    READ_LOST,
    READ_NEEDS_IOCTL,   /* only an ioctl on the card's node gives the value */
    READ_NEEDS_EARLIER, /* the value is a rate, and needs two readings */
    READ_ON_FIRST_CHIP,
    READ_SWITCHED_OFF,
    READ_INTEGRATED, /* a value of the PCIe link, on a GPU in the CPU's package */
    READ_NOT_WANTED, /* the value is costly, and nothing shows or stores it now */
    OUTCOMES
};

struct card_status {
    enum card_state state;
    struct reason reason; /* its sentence is the `note` column; empty for STATE_AVAILABLE */
    enum card_action action;
};

struct card_reading {
    int64_t time_ns;
    struct card_status status;
    uint8_t outcomes[VALUE_COUNT];
    union {
        int64_t number; /* scaled as the column's cell is */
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

/*
 * Says that the card has a fault, which `action` ends; call it in each reading while that lasts.
 * The most drastic action stays. RESTART_PROGRAM gives STATE_WARNING, and the others STATE_FAULT.
 */
void reading_put_fault(struct card_reading *reading, enum card_action action, const char *format,
                       ...) PRINTF_LIKE(3);

/*
 * Records the outcome of reading a column. Returns true for READ_OK; the caller then sets the
 * value. An outcome such as READ_LOST also changes the reading's state.
 */
bool reading_check(struct card_reading *reading, int column, enum outcome outcome);
/* The same, for one call that gives all the columns from `first` to `last`. */
bool reading_check_range(struct card_reading *reading, int first, int last, enum outcome outcome);

/* `value` is in the column's unit; NAN is never valid. */
void reading_put(struct card_reading *reading, int column, double value);
void reading_put_memory(struct card_reading *reading, double used_bytes, double total_bytes);
void reading_put_link(struct card_reading *reading, int generation_column, double gigatransfers,
                      double lanes);
/* Sets the `counter` whose rate is `column`. After a failed read, the column gets the outcome. */
void reading_put_counter(struct card_reading *reading, int column, int counter,
                         enum outcome outcome, double value);
/* Gives READ_NOT_WANTED to the columns of activity and traffic, and to their counters. */
void reading_skip_activity(struct card_reading *reading);
/* `text` needs no terminating NUL within its `size`. */
void reading_put_text(struct card_reading *reading, int column, const char *text, size_t size);

struct throttle_reason {
    uint64_t bits;
    const char *name; /* NULL for bits that are not throttling, such as "idle" */
};

/* Bits that `reasons` does not list are shown as "other". */
void reading_put_throttle(struct card_reading *reading, uint64_t bits,
                          const struct throttle_reason *reasons, size_t count);

static inline bool reading_has(const struct card_reading *reading, int column)
{
    return reading->outcomes[column] == READ_OK;
}

/*
 * Copies the values that `newer` tried to read, and keeps the others. It first adds to `newer` the
 * rates of its counters, such as power from energy, where it lacks them. So a counter must be read
 * in every reading, and not only with the static values.
 */
void reading_update(struct card_reading *reading, struct card_reading *newer);

/* UNKNOWN if `bytes` is a driver's marker for "no value", such as all ones. */
int64_t plausible_bytes(uint64_t bytes);

/* A PCI address as one number, which sorts in bus order. */
static inline uint64_t bus_address(uint32_t domain, unsigned bus, unsigned slot, unsigned function)
{
    return (uint64_t)domain << 16 | (bus & 0xff) << 8 | (slot & 0x1f) << 3 | (function & 7);
}

/*
 * What identifies a card that has no PCI address: its vendor, and a number that the vendor's file
 * derives from the card's place. These sort after all PCI addresses.
 */
static inline uint64_t address_without_pci(uint16_t pci_vendor, uint32_t place)
{
    return BIT(48) | (uint64_t)pci_vendor << 32 | place;
}

static inline bool is_pci_address(uint64_t address)
{
    return address < BIT(48);
}

char *format_bus_id(char out[BUS_ID_SIZE], uint64_t address);
/*
 * Parses "0000:3e:00.0", in upper or lower case. `text` needs no terminating NUL within its `size`.
 */
bool parse_bus_id(const char *text, size_t size, uint64_t *address);
