#include "backends/accelerator/events.h"

#include "backends/common/events.h"

enum news {
    NO_NEWS,
    NEWS_ADDED,
    NEWS_RECOVERED,
    NEWS_STALE,
    NEWS_RESET,
    NEWS_FAULT,
    NEWS_LOST
};

static const struct {
    const char *kind, *verb;
    enum severity severity;
} kinds[] = {
    [NEWS_ADDED] = {"accelerator_added", "appeared", SEVERITY_NOTICE},
    [NEWS_RECOVERED] = {"accelerator_recovered", "is available again", SEVERITY_NOTICE},
    [NEWS_STALE] = {"accelerator_stale", "is stale", SEVERITY_WARNING},
    [NEWS_RESET] = {"accelerator_reset", "is resetting", SEVERITY_WARNING},
    [NEWS_FAULT] = {"accelerator_fault", "reports a fault", SEVERITY_CRITICAL},
    [NEWS_LOST] = {"accelerator_lost", "is lost", SEVERITY_CRITICAL},
};

static const enum news news_of[CONDITIONS] = {
    [STALE] = NEWS_STALE,       [WARNING] = NEWS_FAULT,   [FAULTY] = NEWS_FAULT,
    [UNAVAILABLE] = NEWS_FAULT, [RESETTING] = NEWS_RESET, [LOST] = NEWS_LOST,
};

/* It goes to the cgroups of those who held the card just before, since a fault may end them. */
static void tell(const struct card *card, struct sample_context *ctx, enum news news,
                 const char *detail)
{
    const struct row *now = table_find_id(sample_latest(ctx, &card_spec), card->identity.address);
    const struct row *before = table_find(sample_earlier(ctx, &card_spec), now->key);
    const struct row *held = before && row_has(before, CARD_PATHS) ? before : now;
    sample_event(ctx,
                 (struct event){kinds[news].kind, kinds[news].severity, card->bus_id,
                                text_or(row_text(held, CARD_PATHS), NULL)},
                 "GPU %d (%s at %s) %s%s%s", card->index, row_string(now, CARD_NAME), card->bus_id,
                 kinds[news].verb, *detail ? ": " : "", detail);
}

static void report_condition(struct card *card, struct sample_context *ctx)
{
    enum condition condition = card->status.condition;
    /* These say nothing about its health, which stays as last reported. */
    if (condition == card->reported || condition == STARTING || condition == ASLEEP ||
        condition == RESTING)
        return;
    if (news_of[condition])
        tell(card, ctx, news_of[condition], card->status.note);
    else if (news_of[card->reported] && condition == AVAILABLE)
        tell(card, ctx, NEWS_RECOVERED, "");
    else if (card->reported == LOST)
        tell(card, ctx, NEWS_ADDED, card->status.note);
    card->reported = condition;
}

static void report_errors(struct card *card, struct sample_context *ctx)
{
    char detail[64];
    const struct reading *reading = card_source(card, CARD_ECC_UNCORRECTED);
    if (!reading_has(reading, CARD_ECC_UNCORRECTED))
        return;
    int64_t errors = reading->values[CARD_ECC_UNCORRECTED].number;
    if (card->reported_errors != UNKNOWN && errors > card->reported_errors)
        tell(card, ctx, NEWS_FAULT,
             FORMAT(detail, "uncorrected ECC errors rose to %lld", (long long)errors));
    card->reported_errors = errors;
}

void report_news(struct card *card, struct sample_context *ctx)
{
    if (card->is_news)
        tell(card, ctx, NEWS_ADDED, "");
    card->is_news = false;
    vector_each(fault, &card->faults)
        tell(card, ctx, NEWS_FAULT, *fault);
    strings_free(&card->faults);
    report_errors(card, ctx);
    report_condition(card, ctx);
}
