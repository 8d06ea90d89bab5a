#include "backends/accelerator/reading.h"

#include <pthread.h>

#include "backends/backend.h"
#include "util/parse.h"

/*
 * The values that a real card can have. Drivers mark "no value" with a number outside these ranges:
 * all ones in any width, 0x7fff, or a power cap of 0.
 */
static const struct {
    double least, most;
} plausible[VALUE_COUNT] = {
    [CARD_TEMPERATURE] = {-60, 200},
    [CARD_POWER] = {0, 3000},
    [CARD_POWER_LIMIT] = {1, 3000},
    [CARD_MEMORY_USED] = {0, 0x1p46},
    [CARD_MEMORY_TOTAL] = {1, 0x1p46},
    [CARD_BUSY] = {0, 100},
    [CARD_CLOCK] = {0, 30e9},
    [CARD_MEMORY_CLOCK] = {0, 30e9},
    [CARD_FAN_SPEED] = {0, 30000},
    [CARD_FAN_SHARE] = {0, 200},
    [CARD_ECC_CORRECTED] = {0, UINT32_MAX - 1},
    [CARD_ECC_UNCORRECTED] = {0, UINT32_MAX - 1},
    [CARD_PCIE_GENERATION] = {1, 8},
    [CARD_PCIE_WIDTH] = {1, 32},
    [CARD_PCIE_MAX_GENERATION] = {1, 8},
    [CARD_PCIE_MAX_WIDTH] = {1, 32},
    [CARD_LINKS_UP] = {0, 64},
    [CARD_LINKS] = {0, 64},
    [CARD_VENDOR_INDEX] = {0, 4095},
    [CARD_SM_ACTIVE] = {0, 100},
    [CARD_TENSOR_ACTIVE] = {0, 100},
    [CARD_MEMORY_BANDWIDTH] = {0, 100},
    [CARD_PEER_RECEIVED] = {0, 1e13},
    [CARD_PEER_SENT] = {0, 1e13},
    [CARD_PCIE_RECEIVED] = {0, 1e12},
    [CARD_PCIE_SENT] = {0, 1e12},
    [CARD_MEMORY_TEMPERATURE] = {1, 200},
    [CARD_ENERGY] = {0, 0x1p42},
    [CARD_REMAPPED_CORRECTED] = {0, UINT32_MAX - 1},
    [CARD_REMAPPED_UNCORRECTED] = {0, UINT32_MAX - 1},
    [CARD_VIDEO_BUSY] = {0, 100},
    [CARD_PCIE_REPLAYS] = {0, UINT32_MAX - 1},
    [CARD_PEER_ERRORS] = {0, 0x1p53},
    [VALUE_BUSY_TIME] = {0, 0x1p62},
    [VALUE_PEER_RECEIVED] = {0, 0x1p62},
    [VALUE_PEER_SENT] = {0, 0x1p62},
    [VALUE_PCIE_RECEIVED] = {0, 0x1p62},
    [VALUE_PCIE_SENT] = {0, 0x1p62},
};

static struct reason denied;

static void describe_denied(void)
{
    reason_set_denied(&denied, "the driver denies it to this user");
}

const struct reason *outcome_reason(enum outcome outcome)
{
    static const struct reason reasons[OUTCOMES] = {
        [READ_UNSUPPORTED] = {REASON_UNSUPPORTED, "the driver does not report this value"},
        [READ_NO_SYMBOL] = {REASON_UNSUPPORTED,
                            "this version of the vendor's library has no function for this value"},
        [READ_INVALID] = {REASON_UNREADABLE, "the driver gave no valid value"},
        [READ_FAILED] = {REASON_UNREADABLE, "the driver failed to read this value"},
        [READ_RESETTING] = {REASON_PENDING, "it is being reset"},
        [READ_NEEDS_RESET] = {REASON_UNREADABLE, "it needs a reset"},
        [READ_LOST] = {REASON_UNREADABLE, "it has fallen off the bus"},
        [READ_NEEDS_IOCTL] =
            {REASON_UNSUPPORTED,
             "a program must open the card to read this value, and hwtop never does"},
        [READ_NEEDS_EARLIER] =
            {REASON_PENDING,
             "there is no earlier reading to compare with, or the counter was reset"},
        [READ_SWITCHED_OFF] = {REASON_UNSUPPORTED, "the driver is set not to measure this value"},
        [READ_ON_FIRST_CHIP] =
            {REASON_UNSUPPORTED,
             "the value is for the whole board, and is shown with its first chip"},
        [READ_INTEGRATED] = {REASON_UNSUPPORTED,
                             "the GPU is in the CPU's package, and has no real PCIe link"},
        [READ_NOT_WANTED] = {REASON_PENDING,
                             "it is read only while the cards are shown, printed or recorded"},
    };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (outcome == READ_DENIED) {
        pthread_once(&once, describe_denied);
        return &denied;
    }
    return &reasons[outcome < OUTCOMES && reasons[outcome].code ? outcome : READ_UNSUPPORTED];
}

static enum reason_code usual_code(enum card_state state)
{
    switch (state) {
    case STATE_AVAILABLE:
        return REASON_NONE;
    case STATE_STARTING:
    case STATE_ASLEEP:
    case STATE_RESTING:
    case STATE_RESETTING:
        return REASON_PENDING;
    case STATE_NO_DRIVER:
    case STATE_NO_LIBRARY:
        return REASON_NOT_INSTALLED;
    case STATE_VFIO:
        return REASON_UNSUPPORTED;
    case STATE_STALE:
        return REASON_TIMED_OUT;
    default:
        return REASON_UNREADABLE;
    }
}

void status_set(struct card_status *status, enum card_state state, const char *format, ...)
{
    status->state = state;
    status->action = state == STATE_LOST ? RESTART_MACHINE : NO_ACTION;
    status->reason.code = usual_code(state);
    status->reason.fix[0] = '\0';
    FORMAT_ARGUMENTS(status->reason.sentence, format);
}

void status_set_failed(struct card_status *status, enum outcome outcome, const char *format, ...)
{
    char sentence[SENTENCE_SIZE];
    FORMAT_ARGUMENTS(sentence, format);
    status_set(status, STATE_UNREADABLE, "%s", sentence);
    if (outcome == READ_DENIED)
        reason_set_denied(&status->reason, "%s", sentence);
}

void reading_put_fault(struct card_reading *reading, enum card_action action, const char *format,
                       ...)
{
    char sentence[SENTENCE_SIZE];
    struct card_status *status = &reading->status;
    enum card_state state = action <= RESTART_PROGRAM ? STATE_WARNING : STATE_FAULT;
    if (state < status->state || (state == status->state && action <= status->action))
        return;
    FORMAT_ARGUMENTS(sentence, format);
    status_set(status, state, "%s", sentence);
    status->action = action;
}

bool reading_check(struct card_reading *reading, int column, enum outcome outcome)
{
    static const enum card_state implied[OUTCOMES] = {
        [READ_RESETTING] = STATE_RESETTING, [READ_LOST] = STATE_LOST};
    if (outcome == READ_NEEDS_RESET)
        reading_put_fault(reading, RESET_CARD, "%s", outcome_reason(outcome)->sentence);
    if (implied[outcome] > reading->status.state)
        status_set(&reading->status, implied[outcome], "%s", outcome_reason(outcome)->sentence);
    reading->outcomes[column] = (uint8_t)outcome;
    return outcome == READ_OK;
}

bool reading_check_range(struct card_reading *reading, int first, int last, enum outcome outcome)
{
    for (int column = first; column <= last; column++)
        reading_check(reading, column, outcome);
    return outcome == READ_OK;
}

void reading_put(struct card_reading *reading, int column, double value)
{
    double scale = column < CARD_COLUMNS ? card_spec.columns[column].scale : 0;
    bool valid = value >= plausible[column].least && value <= plausible[column].most;
    if (reading_check(reading, column, valid ? READ_OK : READ_INVALID))
        reading->values[column].number = llround(scale > 0 ? value / scale : value);
}

void reading_put_memory(struct card_reading *reading, double used_bytes, double total_bytes)
{
    reading_put(reading, CARD_MEMORY_TOTAL, total_bytes);
    reading_put(reading, CARD_MEMORY_USED,
                used_bytes <= total_bytes && total_bytes > 0 ? used_bytes : -1);
}

void reading_put_link(struct card_reading *reading, int generation_column, double gigatransfers,
                      double lanes)
{
    static const double speeds[] = {2.5, 5, 8, 16, 32, 64, 128};
    int generation = 0;
    array_each(speed, speeds)
        if (fabs(gigatransfers - *speed) < 0.1)
            generation = (int)(speed - speeds) + 1;
    reading_put(reading, generation_column, generation);
    reading_put(reading, generation_column + 1, lanes);
}

void reading_put_counter(struct card_reading *reading, int column, int counter,
                         enum outcome outcome, double value)
{
    if (reading_check(reading, counter, outcome))
        reading_put(reading, counter, value);
    if (!reading_has(reading, counter))
        reading_check(reading, column, reading->outcomes[counter]);
}

void reading_skip_activity(struct card_reading *reading)
{
    reading_check_range(reading, CARD_SM_ACTIVE, CARD_PCIE_SENT, READ_NOT_WANTED);
    reading_check_range(reading, VALUE_PEER_RECEIVED, VALUE_PCIE_SENT, READ_NOT_WANTED);
}

void reading_put_text(struct card_reading *reading, int column, const char *text, size_t size)
{
    char copy[VALUE_TEXT_SIZE];
    const char *trimmed = trim(FORMAT(copy, "%.*s", (int)MIN(size, sizeof copy - 1), text));
    if (reading_check(reading, column, *trimmed ? READ_OK : READ_UNSUPPORTED))
        FORMAT(reading->values[column].text, "%s", trimmed);
}

void reading_put_throttle(struct card_reading *reading, uint64_t bits,
                          const struct throttle_reason *reasons, size_t count)
{
    char list[VALUE_TEXT_SIZE] = "";
    if (!reading_check(reading, CARD_THROTTLE, bits == UINT64_MAX ? READ_INVALID : READ_OK))
        return;
    for (size_t i = 0; i <= count; i++) {
        struct throttle_reason reason =
            i < count ? reasons[i] : (struct throttle_reason){UINT64_MAX, "other"};
        size_t length = strlen(list);
        if (bits & reason.bits && reason.name)
            format_into(list + length, sizeof list - length, "%s%s", length ? "," : "",
                        reason.name);
        bits &= ~reason.bits;
    }
    reading_put_text(reading, CARD_THROTTLE, *list ? list : "none", sizeof list);
}

/* Sets `column` to a counter's rate per second, times `factor`. */
static void derive(struct card_reading *newer, const struct card_reading *older, int counter,
                   int column, double factor)
{
    int64_t elapsed = newer->time_ns - older->time_ns;
    if (!reading_has(newer, counter) || reading_has(newer, column))
        return;
    int64_t risen = newer->values[counter].number - older->values[counter].number;
    if (!reading_check(newer, column,
                       reading_has(older, counter) && risen >= 0 && elapsed >= MIN_RATE_PERIOD
                           ? READ_OK
                           : READ_NEEDS_EARLIER))
        return;
    double rate = factor * (double)risen / to_seconds(elapsed);
    reading_put(newer, column, column == CARD_BUSY ? MIN(rate, 100) : rate);
}

void reading_update(struct card_reading *reading, struct card_reading *newer)
{
    derive(newer, reading, CARD_ENERGY, CARD_POWER, 1e-6);
    derive(newer, reading, VALUE_BUSY_TIME, CARD_BUSY, 1e-4);
    for (int i = 0; i <= CARD_PCIE_SENT - CARD_PEER_RECEIVED; i++)
        derive(newer, reading, VALUE_PEER_RECEIVED + i, CARD_PEER_RECEIVED + i, 1);
    reading->time_ns = newer->time_ns;
    reading->status = newer->status;
    for (int column = 0; column < VALUE_COUNT; column++) {
        if (newer->outcomes[column] == NOT_READ)
            continue;
        reading->outcomes[column] = newer->outcomes[column];
        reading->values[column] = newer->values[column];
    }
}

int64_t plausible_bytes(uint64_t bytes)
{
    return bytes < BIT(46) && bytes != UINT32_MAX ? (int64_t)bytes : UNKNOWN;
}

char *format_bus_id(char out[BUS_ID_SIZE], uint64_t address)
{
    return format_into(out, BUS_ID_SIZE, "%04x:%02x:%02x.%u", (unsigned)(address >> 16),
                       (unsigned)(address >> 8 & 0xff), (unsigned)(address >> 3 & 0x1f),
                       (unsigned)(address & 7));
}

bool parse_bus_id(const char *text, size_t size, uint64_t *address)
{
    char copy[BUS_ID_SIZE + 4];
    unsigned long parts[4];
    char *at = FORMAT(copy, "%.*s", (int)MIN(size, sizeof copy - 1), text), *end;
    for (int i = 0; i < 4; i++, at = end + 1) {
        parts[i] = strtoul(at, &end, 16);
        if (end == at || (i < 3 && *end != "::."[i]))
            return false;
    }
    *address =
        bus_address((uint32_t)parts[0], (unsigned)parts[1], (unsigned)parts[2], (unsigned)parts[3]);
    return true;
}
