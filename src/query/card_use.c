#include "query/card_use.h"

#define BUSY_PERCENT 5
#define IDLE_AFTER_SECONDS 5 /* a card that serves requests often rests for a moment */

static struct value card_value(const struct snapshot *snapshot, struct row_pair card,
                               const char *column)
{
    return field_value(snapshot, schema_field(snapshot->schema, CARD_TABLE, column), card);
}

static bool is_one_of(const char *state, const char *const *states)
{
    while (*states && !equals(state, *states))
        states++;
    return *states != NULL;
}

enum card_use card_use_of(const struct snapshot *snapshot, struct row_pair card)
{
    static const char *const working[] = {"available", "asleep", "resting", NULL};
    static const char *const faults[] = {"warning", "fault", "unavailable", "resetting",
                                         "lost",    "stale", NULL};
    const char *state = text_or(card_value(snapshot, card, "state").text, "");
    if (!is_one_of(state, working))
        return is_one_of(state, faults) ? USE_TROUBLED : USE_UNKNOWN;
    struct value holders = card_value(snapshot, card, "holders");
    if (holders.known && holders.number == 0)
        return USE_FREE;
    if (equals(text_or(card_value(snapshot, card, "activity").text, ""), "waiting"))
        return USE_WAITING;
    if (card_value(snapshot, card, "busy_percent").number >= BUSY_PERCENT)
        return USE_BUSY;
    if (!holders.known)
        return USE_UNKNOWN;
    double idle = card_value(snapshot, card, "idle_seconds").number;
    double held = value_or(card_value(snapshot, card, "held_seconds"), idle);
    return MIN(idle, held) >= IDLE_AFTER_SECONDS ? USE_IDLE : USE_HELD;
}

const char *card_use_name(enum card_use use)
{
    static const char *const names[CARD_USES] = {
        [USE_BUSY] = "busy",          [USE_WAITING] = "waiting", [USE_HELD] = "held",
        [USE_IDLE] = "held but idle", [USE_FREE] = "free",       [USE_TROUBLED] = "in trouble",
        [USE_UNKNOWN] = "unknown",
    };
    return names[use];
}

void view_all_cards(struct view *view, const struct snapshot *snapshot)
{
    const struct field *index = schema_field(snapshot->schema, CARD_TABLE, "index");
    view_build(view, snapshot, &(struct query){index ? index->relation : NULL, .order = {index}});
}

void count_card_uses(const struct view *cards, size_t counts[CARD_USES])
{
    memset(counts, 0, CARD_USES * sizeof *counts);
    vector_each(card, &cards->rows)
        counts[card_use_of(cards->snapshot, *card)]++;
}

const char *card_value_in_words(const struct snapshot *snapshot, const struct field *field,
                                struct row_pair card)
{
    const char *name = field->column->name;
    if (!equals(field->relation->spec->name, CARD_TABLE))
        return NULL;
    if (equals(name, "held_by"))
        return value_or(card_value(snapshot, card, "holders"), 1) == 0 ? "none" : NULL;
    if (!equals(name, "state") ||
        !equals(text_or(field_value(snapshot, field, card).text, ""), "available"))
        return NULL;
    enum card_use use = card_use_of(snapshot, card);
    return use == USE_UNKNOWN ? "working" : card_use_name(use);
}

/* The back end's sentence lists the cards that lack the value, unless all do for one reason. */
const char *card_missing_sentence(const struct view *cards, const struct field *field)
{
    const struct snapshot *snapshot = cards->snapshot;
    const char *sentence = field_missing_sentence(snapshot, field);
    struct row_pair example = {0};
    size_t shown = 0, all = 0, alike = 0;
    vector_each(card, &cards->rows)
        if (sentence && !field_value(snapshot, field, *card).known && !shown++)
            example = *card;
    if (!shown)
        return NULL;

    const struct table *table = snapshot->now[field->relation->slot];
    const struct text *note = card_value(snapshot, example, "note").text;
    const struct text *model = card_value(snapshot, example, "pci_id").text;
    vector_each(row, &table->rows) {
        struct row_pair card = row_pair_find(snapshot, field->relation->slot, (*row)->key);
        if (field_value(snapshot, field, card).known)
            continue;
        all++;
        alike += text_equal(card_value(snapshot, card, "note").text, note) &&
                 text_equal(card_value(snapshot, card, "pci_id").text, model);
    }
    return shown == all || alike == table->rows.count
               ? sentence
               : text_or(note, "hwtop cannot read it on every card");
}
