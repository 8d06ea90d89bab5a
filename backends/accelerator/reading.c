#include "backends/accelerator/reading.h"

#include "util/parse.h"

/* Outside these lie the markers for "no value": all ones in any width, 0x7fff, a cap of 0. */
static const struct {
    double least, most;
} plausible[READ_VALUES] = {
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
    [READ_ENERGY] = {0, 0x1p62},
    [READ_BUSY_TIME] = {0, 0x1p62},
};

const char *outcome_reason(enum outcome outcome)
{
    static const char *const reasons[OUTCOMES] = {
        [NO_SYMBOL] = "this version of the vendor's library has no call for it",
        [DENIED] = "the driver denies it to this user",
        [NONSENSE] = "the driver gave no valid value",
        [FAILED] = "the driver failed to read it",
        [FAILED_RESETTING] = "it is being reset",
        [FAILED_NEEDS_RESET] = "it needs a reset",
        [FAILED_LOST] = "it has fallen off the bus",
        [NEEDS_NODE] = "the driver tells only those who open the card, which hwtop does not",
        [NEEDS_TWO_READINGS] = "no earlier reading to compare with, or the counter was reset",
        [ON_FIRST_CHIP] = "the whole board's figure is shown with its first chip",
    };
    return outcome < OUTCOMES && reasons[outcome] ? reasons[outcome]
                                                  : "the driver does not offer it";
}

const char *condition_name(enum condition condition)
{
    static const char *const names[CONDITIONS] = {
        [AVAILABLE] = "available",   [STARTING] = "starting",
        [ASLEEP] = "asleep",         [RESTING] = "resting",
        [NO_DRIVER] = "no driver",   [PASSED_THROUGH] = "vfio",
        [NO_LIBRARY] = "no library", [UNREADABLE] = "unreadable",
        [STALE] = "stale",           [WARNING] = "warning",
        [FAULTY] = "fault",          [UNAVAILABLE] = "unavailable",
        [RESETTING] = "resetting",   [LOST] = "lost",
    };
    return names[condition];
}

void status_set(struct status *status, enum condition condition, const char *format, ...)
{
    FORMAT_ARGUMENTS(status->note, format);
    status->condition = condition;
}

bool reading_got(struct reading *reading, int column, enum outcome outcome)
{
    static const enum condition implied[OUTCOMES] = {
        [FAILED_RESETTING] = RESETTING, [FAILED_NEEDS_RESET] = FAULTY, [FAILED_LOST] = LOST};
    if (implied[outcome] > reading->status.condition)
        status_set(&reading->status, implied[outcome], "%s", outcome_reason(outcome));
    reading->outcomes[column] = (uint8_t)outcome;
    return outcome == ANSWERED;
}

bool reading_got_range(struct reading *reading, int first, int last, enum outcome outcome)
{
    for (int column = first; column <= last; column++)
        reading_got(reading, column, outcome);
    return outcome == ANSWERED;
}

void reading_put(struct reading *reading, int column, double value)
{
    double scale = column < CARD_COLUMNS ? card_spec.columns[column].scale : 0;
    bool valid = value >= plausible[column].least && value <= plausible[column].most;
    if (reading_got(reading, column, valid ? ANSWERED : NONSENSE))
        reading->values[column].number = llround(scale > 0 ? value / scale : value);
}

void reading_put_memory(struct reading *reading, double used_bytes, double total_bytes)
{
    reading_put(reading, CARD_MEMORY_TOTAL, total_bytes);
    reading_put(reading, CARD_MEMORY_USED,
                used_bytes <= total_bytes && total_bytes > 0 ? used_bytes : -1);
}

void reading_put_link(struct reading *reading, int generation_column, double gigatransfers,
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

void reading_put_text(struct reading *reading, int column, const char *text, size_t size)
{
    char copy[VALUE_TEXT_SIZE];
    const char *trimmed = trim(FORMAT(copy, "%.*s", (int)MIN(size, sizeof copy - 1), text));
    if (reading_got(reading, column, *trimmed ? ANSWERED : NOT_OFFERED))
        FORMAT(reading->values[column].text, "%s", trimmed);
}

void reading_put_throttle(struct reading *reading, uint64_t bits,
                          const struct throttle_reason *reasons, size_t count)
{
    char list[VALUE_TEXT_SIZE] = "";
    if (!reading_got(reading, CARD_THROTTLE, bits == UINT64_MAX ? NONSENSE : ANSWERED))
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

void reading_update(struct reading *reading, const struct reading *newer)
{
    reading->time_ns = newer->time_ns;
    reading->status = newer->status;
    for (int column = 0; column < READ_VALUES; column++) {
        if (newer->outcomes[column] == UNASKED)
            continue;
        reading->outcomes[column] = newer->outcomes[column];
        reading->values[column] = newer->values[column];
    }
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
