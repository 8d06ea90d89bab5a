/*
 * A card's figures, paired as the vendors' tools do: "220/350W". That is what fits all of them in
 * 80 columns.
 */
#include <math.h>

#include "ui/pages/accelerators.h"

const char *card_text(struct subject card, const char *name)
{
    return text_or(subject_value(card, name).text, "");
}

bool card_is_free(struct subject card)
{
    const char *state = card_text(card, "state");
    return value_or(subject_value(card, "holders"), 1) == 0 &&
           (equals(state, "available") || equals(state, "asleep") || equals(state, "resting"));
}

enum style card_state_style(const char *state)
{
    static const struct {
        const char *state;
        enum style style;
    } styles[] = {
        {"available", STYLE_TEXT},       {"asleep", STYLE_DIM},   {"resting", STYLE_DIM},
        {"starting", STYLE_DIM},         {"vfio", STYLE_TEXT},    {"fault", STYLE_CRITICAL},
        {"unavailable", STYLE_CRITICAL}, {"lost", STYLE_CRITICAL}};
    array_each(entry, styles)
        if (equals(entry->state, state))
            return entry->style;
    return STYLE_WARNING;
}

enum style write_plain(char out[FIGURE_SIZE], struct subject card, const struct figure *figure)
{
    char number[NUMBER_SIZE];
    struct value value = subject_value(card, figure->column);
    format_into(out, FIGURE_SIZE, "%s", subject_text(number, card, figure->column));
    return value.known && !equals(out, "none") ? STYLE_TEXT : STYLE_DIM;
}

enum style write_temperature(char out[FIGURE_SIZE], struct subject card,
                             const struct figure *figure)
{
    double celsius = subject_value(card, figure->column).number;
    enum style usual = write_plain(out, card, figure);
    return celsius >= 95 ? STYLE_CRITICAL : celsius >= 85 ? STYLE_WARNING : usual;
}

enum style write_busy(char out[FIGURE_SIZE], struct subject card, const struct figure *figure)
{
    write_plain(out, card, figure);
    return subject_value(card, figure->column).number >= 0.5 ? STYLE_CPU : STYLE_DIM;
}

enum style write_state(char out[FIGURE_SIZE], struct subject card, const struct figure *figure)
{
    write_plain(out, card, figure);
    return card_state_style(out);
}

enum style write_throttle(char out[FIGURE_SIZE], struct subject card, const struct figure *figure)
{
    return write_plain(out, card, figure) == STYLE_DIM ? STYLE_DIM : STYLE_WARNING;
}

enum style write_fan(char out[FIGURE_SIZE], struct subject card, const struct figure *figure)
{
    bool in_rpm = subject_value(card, figure->column).known;
    return write_plain(out, card,
                       &(struct figure){.column = in_rpm ? figure->column : figure->second});
}

/* "first/second", or what is known of that. Returns the first as a percentage of the second. */
static double write_pair(char out[FIGURE_SIZE], struct subject card, const struct figure *figure,
                         double step, const char *unit)
{
    char first[NUMBER_SIZE], second[NUMBER_SIZE];
    struct value a = subject_value(card, figure->column), b = subject_value(card, figure->second);
    bool fine = step > 1 && a.number < 99.95 * step;
    format_into(out, FIGURE_SIZE, "%s%s%s%s",
                a.known ? format_fixed(first, a.number / step, fine) : "-", b.known ? "/" : "",
                b.known ? format_exact(second, b.number / step, step > 1 && b.number < 9.95 * step)
                        : "",
                a.known || b.known ? unit : "");
    return a.known && b.number > 0 ? 100 * a.number / b.number : NAN;
}

enum style write_power(char out[FIGURE_SIZE], struct subject card, const struct figure *figure)
{
    return write_pair(out, card, figure, 1, "W") >= 95 ? STYLE_WARNING
           : *out == '-'                               ? STYLE_DIM
                                                       : STYLE_TEXT;
}

/* Servers fill a card's memory on purpose, so a full one is no alarm. */
enum style write_memory(char out[FIGURE_SIZE], struct subject card, const struct figure *figure)
{
    return write_pair(out, card, figure, 0x1p30, "G") >= 10 ? STYLE_MEMORY
           : *out == '-'                                    ? STYLE_DIM
                                                            : STYLE_TEXT;
}

enum style write_errors(char out[FIGURE_SIZE], struct subject card, const struct figure *figure)
{
    write_pair(out, card, figure, 1, "");
    return subject_value(card, figure->second).number > 0   ? STYLE_CRITICAL
           : subject_value(card, figure->column).number > 0 ? STYLE_TEXT
                                                            : STYLE_DIM;
}

/* With none up, the card most likely has no bridge fitted. */
enum style write_links(char out[FIGURE_SIZE], struct subject card, const struct figure *figure)
{
    double percent = write_pair(out, card, figure, 1, "");
    return !(percent > 0) ? STYLE_DIM : percent < 100 ? STYLE_WARNING : STYLE_TEXT;
}

/* "5x16", or "4x8/5x16" if it could be more. Idle cards slow down, but do not give up lanes. */
enum style write_pcie(char out[FIGURE_SIZE], struct subject card, const struct figure *figure)
{
    char parts[4][NUMBER_SIZE], now[FIGURE_SIZE / 2], most[FIGURE_SIZE / 2];
    struct value lanes = subject_value(card, figure->column),
                 most_lanes = subject_value(card, figure->second);
    FORMAT(now, "%sx%s", subject_text(parts[0], card, "pcie_generation"),
           subject_text(parts[1], card, figure->column));
    FORMAT(most, "%sx%s", subject_text(parts[2], card, "pcie_max_generation"),
           subject_text(parts[3], card, figure->second));
    bool both = most_lanes.known && !equals(now, most);
    format_into(out, FIGURE_SIZE, "%s%s%s", lanes.known ? now : "-", both ? "/" : "",
                both ? most : "");
    return !lanes.known ? STYLE_DIM : lanes.number < most_lanes.number ? STYLE_WARNING : STYLE_TEXT;
}

enum style write_holders(char out[FIGURE_SIZE], struct subject card, const struct figure *figure)
{
    if (card_is_free(card)) {
        format_into(out, FIGURE_SIZE, "free");
        return STYLE_GOOD;
    }
    enum style usual = write_plain(out, card, figure);
    return usual == STYLE_DIM || starts_with(out, "open:") ? usual : STYLE_ACCENT;
}
