/*
 * The text of a card's cells. Values are paired as in the vendors' tools ("220/350W"), so that all
 * of them fit in 80 columns.
 */
#include <math.h>

#include "ui/pages/accelerators.h"

const char *card_text(struct shown_row card, const char *name)
{
    return text_or(row_fetch(card, name).text, "");
}

enum card_use use_of(struct shown_row card)
{
    return card_use_of(card.ui->shown, card.pair);
}

static bool card_is_waiting(struct shown_row card)
{
    return equals(card_text(card, "activity"), "waiting");
}

enum style card_state_style(const char *state)
{
    static const struct {
        const char *state;
        enum style style;
    } styles[] = {
        {"available", STYLE_TEXT},       {"asleep", STYLE_DIM},    {"resting", STYLE_DIM},
        {"starting", STYLE_DIM},         {"vfio", STYLE_TEXT},     {"fault", STYLE_CRITICAL},
        {"unavailable", STYLE_CRITICAL}, {"lost", STYLE_CRITICAL}, {"hidden", STYLE_DIM}};
    array_each(entry, styles)
        if (equals(entry->state, state))
            return entry->style;
    return STYLE_WARNING;
}

enum style write_card_note(char out[CARD_NOTE_SIZE], struct shown_row card)
{
    char busy[NUMBER_SIZE], power[NUMBER_SIZE];
    const char *note = card_text(card, "note"), *action = card_text(card, "action");
    if (*note || !card_is_waiting(card)) {
        format_into(out, CARD_NOTE_SIZE, "%s%s%s", note, *action ? "; " : "", action);
        return card_state_style(card_text(card, "state"));
    }
    format_into(out, CARD_NOTE_SIZE, "%s busy but only waiting: it draws %s and computes little",
                row_fetch_text(busy, card, "busy_percent"),
                row_fetch_text(power, card, "power_watts"));
    return STYLE_WARNING;
}

enum style write_plain(char out[CARD_CELL_SIZE], struct shown_row card,
                       const struct card_cell *spec)
{
    char number[NUMBER_SIZE];
    struct value value = row_fetch(card, spec->column);
    format_into(out, CARD_CELL_SIZE, "%s", row_fetch_text(number, card, spec->column));
    return value.known && !equals(out, "none") ? STYLE_TEXT : STYLE_DIM;
}

enum style write_temperature(char out[CARD_CELL_SIZE], struct shown_row card,
                             const struct card_cell *spec)
{
    double celsius = row_fetch(card, spec->column).number;
    enum style usual = write_plain(out, card, spec);
    return celsius >= 95 ? STYLE_CRITICAL : celsius >= 85 ? STYLE_WARNING : usual;
}

enum style write_busy(char out[CARD_CELL_SIZE], struct shown_row card, const struct card_cell *spec)
{
    write_plain(out, card, spec);
    if (card_is_waiting(card) && equals(spec->column, "busy_percent"))
        return STYLE_WARNING;
    return row_fetch(card, spec->column).number >= 0.5 ? STYLE_CPU : STYLE_DIM;
}

/* That a card works is no news. */
enum style write_state(char out[CARD_CELL_SIZE], struct shown_row card,
                       const struct card_cell *spec)
{
    write_plain(out, card, spec);
    if (equals(out, "available"))
        format_into(out, CARD_CELL_SIZE, "%s", card_is_waiting(card) ? "waiting" : "");
    return card_state_style(out);
}

enum style write_held_time(char out[CARD_CELL_SIZE], struct shown_row card,
                           const struct card_cell *spec)
{
    char time[NUMBER_SIZE];
    if (use_of(card) != USE_IDLE)
        return write_if_held(out, card, spec);
    double idle = row_fetch(card, spec->second).number;
    format_into(out, CARD_CELL_SIZE, "idle %s",
                format_span(time, MIN(idle, value_or(row_fetch(card, spec->column), idle))));
    return card_use_style(USE_IDLE);
}

/* A free card is idle too, which is no news. */
enum style write_if_held(char out[CARD_CELL_SIZE], struct shown_row card,
                         const struct card_cell *spec)
{
    enum style style = write_plain(out, card, spec);
    if (style == STYLE_DIM || !*card_text(card, "held_by"))
        *out = '\0';
    return style;
}

enum style write_throttle(char out[CARD_CELL_SIZE], struct shown_row card,
                          const struct card_cell *spec)
{
    return write_plain(out, card, spec) == STYLE_DIM ? STYLE_DIM : STYLE_WARNING;
}

enum style write_throttle_if_any(char out[CARD_CELL_SIZE], struct shown_row card,
                                 const struct card_cell *spec)
{
    if (write_throttle(out, card, spec) == STYLE_DIM)
        *out = '\0';
    return STYLE_WARNING;
}

enum style write_fan(char out[CARD_CELL_SIZE], struct shown_row card, const struct card_cell *spec)
{
    bool in_rpm = row_fetch(card, spec->column).known;
    return write_plain(out, card,
                       &(struct card_cell){.column = in_rpm ? spec->column : spec->second});
}

/* Writes "first/second", or the known part of it. Returns first as a percentage of second. */
static double write_pair(char out[CARD_CELL_SIZE], struct shown_row card,
                         const struct card_cell *spec, double step, const char *unit)
{
    char first[NUMBER_SIZE], second[NUMBER_SIZE];
    struct value a = row_fetch(card, spec->column), b = row_fetch(card, spec->second);
    bool fine = step > 1 && a.number < 99.95 * step;
    format_into(out, CARD_CELL_SIZE, "%s%s%s%s",
                a.known ? format_fixed(first, a.number / step, fine) : "-", b.known ? "/" : "",
                b.known ? format_exact(second, b.number / step, step > 1 && b.number < 9.95 * step)
                        : "",
                a.known || b.known ? unit : "");
    return a.known && b.number > 0 ? 100 * a.number / b.number : NAN;
}

enum style write_power(char out[CARD_CELL_SIZE], struct shown_row card,
                       const struct card_cell *spec)
{
    return write_pair(out, card, spec, 1, "W") >= 95 ? STYLE_WARNING
           : *out == '-'                             ? STYLE_DIM
                                                     : STYLE_TEXT;
}

/* Inference servers fill a card's memory on purpose, so full memory is not shown as a warning. */
enum style write_memory(char out[CARD_CELL_SIZE], struct shown_row card,
                        const struct card_cell *spec)
{
    return write_pair(out, card, spec, 0x1p30, "G") >= 10 ? STYLE_MEMORY
           : *out == '-'                                  ? STYLE_DIM
                                                          : STYLE_TEXT;
}

enum style write_errors(char out[CARD_CELL_SIZE], struct shown_row card,
                        const struct card_cell *spec)
{
    write_pair(out, card, spec, 1, "");
    return row_fetch(card, spec->second).number > 0   ? STYLE_CRITICAL
           : row_fetch(card, spec->column).number > 0 ? STYLE_TEXT
                                                      : STYLE_DIM;
}

/* A row that was replaced does no more harm, so no count is a warning. */
enum style write_remapped(char out[CARD_CELL_SIZE], struct shown_row card,
                          const struct card_cell *spec)
{
    return write_errors(out, card, spec) == STYLE_DIM ? STYLE_DIM : STYLE_TEXT;
}

/* If no link is up, the card most likely has no bridge installed, which is not a fault. */
enum style write_links(char out[CARD_CELL_SIZE], struct shown_row card,
                       const struct card_cell *spec)
{
    double percent = write_pair(out, card, spec, 1, "");
    return !(percent > 0) ? STYLE_DIM : percent < 100 ? STYLE_WARNING : STYLE_TEXT;
}

/*
 * Writes "5x16", or "4x8/5x16" if the link is below its maximum. An idle card lowers its PCIe
 * generation but keeps its lanes, so only missing lanes are a warning.
 */
enum style write_pcie(char out[CARD_CELL_SIZE], struct shown_row card, const struct card_cell *spec)
{
    char parts[4][NUMBER_SIZE], now[CARD_CELL_SIZE / 2], most[CARD_CELL_SIZE / 2];
    struct value lanes = row_fetch(card, spec->column), most_lanes = row_fetch(card, spec->second);
    FORMAT(now, "%sx%s", row_fetch_text(parts[0], card, "pcie_generation"),
           row_fetch_text(parts[1], card, spec->column));
    FORMAT(most, "%sx%s", row_fetch_text(parts[2], card, "pcie_max_generation"),
           row_fetch_text(parts[3], card, spec->second));
    bool both = most_lanes.known && !equals(now, most);
    format_into(out, CARD_CELL_SIZE, "%s%s%s", lanes.known ? now : "-", both ? "/" : "",
                both ? most : "");
    return !lanes.known ? STYLE_DIM : lanes.number < most_lanes.number ? STYLE_WARNING : STYLE_TEXT;
}

enum style write_clients(char out[CARD_CELL_SIZE], struct shown_row card,
                         const struct card_cell *spec)
{
    if (use_of(card) == USE_FREE) {
        format_into(out, CARD_CELL_SIZE, "free");
        return card_use_style(USE_FREE);
    }
    const char *holders = card_text(card, spec->column), *users = card_text(card, spec->second);
    if (!*holders) {
        bool is_unknown = !row_fetch(card, "holders").known;
        format_into(out, CARD_CELL_SIZE, "%s", is_unknown ? "-" : "none");
        return STYLE_DIM;
    }
    format_into(out, CARD_CELL_SIZE, "%s%s%s%s", holders, *users ? " (" : "", users,
                *users ? ")" : "");
    return starts_with(out, "open:") ? STYLE_TEXT : STYLE_ACCENT;
}
