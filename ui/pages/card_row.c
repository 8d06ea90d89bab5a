#include "ui/pages/card_row.h"

#include "ui/widgets/widgets.h"

static const struct {
    struct symbol symbol;
    enum style style;
} looks[CARD_USES] = {
    [USE_BUSY] = {.style = STYLE_CPU},       [USE_WAITING] = {{'!', '!'}, STYLE_WARNING},
    [USE_HELD] = {{U'○', 'o'}, STYLE_TEXT},  [USE_IDLE] = {{U'○', 'o'}, STYLE_WARNING},
    [USE_FREE] = {{U'·', '.'}, STYLE_GOOD},  [USE_TROUBLED] = {{U'×', 'X'}, STYLE_CRITICAL},
    [USE_UNKNOWN] = {{'?', '?'}, STYLE_DIM},
};

enum style card_use_style(enum card_use use)
{
    return looks[use].style;
}

void pen_card(struct pen *pen, enum card_use use, double busy_percent)
{
    struct symbol level = row_level_symbol(busy_percent / 100);
    level.ascii = '#'; /* a low level in ASCII looks like a free card */
    pen_symbol(pen, looks[use].style, use == USE_BUSY ? level : looks[use].symbol);
}

void pen_card_row(struct pen *pen, const struct view *cards, bool with_numbers)
{
    const struct field *busy = schema_field(cards->snapshot->schema, CARD_TABLE, "busy_percent"),
                       *index = schema_field(cards->snapshot->schema, CARD_TABLE, "index");
    for (size_t line = 0; line < cards->lines.count; line++) {
        if (with_numbers)
            pen_format(pen, STYLE_DIM, " %d", to_int(view_value(cards, line, index)));
        pen_card(pen, card_use_of(cards->snapshot, view_row_pair(cards, line)),
                 view_value(cards, line, busy).number);
    }
}

void pen_card_counts(struct pen *pen, const struct view *cards)
{
    size_t counts[CARD_USES];
    bool is_first = true;
    count_card_uses(cards, counts);
    for (enum card_use use = 0; use < USE_UNKNOWN; use++)
        if (counts[use])
            is_first &=
                !pen_count(pen, looks[use].style, counts[use], card_use_name(use), is_first);
}
