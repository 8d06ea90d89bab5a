#include "backends/accelerator/events.h"

#include "backends/common/events.h"

enum card_event {
    NO_CARD_EVENT,
    CARD_EVENT_ADDED,
    CARD_EVENT_RECOVERED,
    CARD_EVENT_PROGRAM_ERROR,
    CARD_EVENT_STALE,
    CARD_EVENT_RESET,
    CARD_EVENT_FAULT,
    CARD_EVENT_LOST
};

static const struct {
    const char *kind, *verb;
    enum severity severity;
} kinds[] = {
    [CARD_EVENT_ADDED] = {"accelerator_added", "appeared", SEVERITY_NOTICE},
    [CARD_EVENT_RECOVERED] = {"accelerator_recovered", "is available again", SEVERITY_NOTICE},
    [CARD_EVENT_PROGRAM_ERROR] = {"accelerator_program_error", "reports a program's error",
                                  SEVERITY_WARNING},
    [CARD_EVENT_STALE] = {"accelerator_stale", "is stale", SEVERITY_WARNING},
    [CARD_EVENT_RESET] = {"accelerator_reset", "is resetting", SEVERITY_WARNING},
    [CARD_EVENT_FAULT] = {"accelerator_fault", "reports a fault", SEVERITY_CRITICAL},
    [CARD_EVENT_LOST] = {"accelerator_lost", "is lost", SEVERITY_CRITICAL},
};

static const enum card_event event_of[CARD_STATES] = {
    [STATE_STALE] = CARD_EVENT_STALE,     [STATE_WARNING] = CARD_EVENT_FAULT,
    [STATE_FAULT] = CARD_EVENT_FAULT,     [STATE_UNAVAILABLE] = CARD_EVENT_FAULT,
    [STATE_RESETTING] = CARD_EVENT_RESET, [STATE_LOST] = CARD_EVENT_LOST,
};

/*
 * An event is for the cgroups that held the card or the instance one sample ago, because a fault
 * can end its holders.
 */
static const char *holder_paths(const struct sample_context *ctx, const struct table_spec *spec,
                                struct key key, int column)
{
    const struct row *row = table_find(sample_earlier(ctx, spec), key);
    if (!row || !row_has(row, column))
        row = table_find(sample_latest(ctx, spec), key);
    return row ? text_or(row_text(row, column), NULL) : NULL;
}

static void emit_detailed(const struct card *card, struct sample_context *ctx,
                          enum card_event event, const char *detail, const struct fault *fault)
{
    char place[32] = "";
    int instance = fault->instance;
    enum card_action needed = fault->action;
    const char *action = card_action_name(needed);
    const struct row *row = table_find_id(sample_latest(ctx, &card_spec), card->identity.address);
    const char *paths = holder_paths(ctx, &card_spec, row->key, CARD_PATHS);
    if (instance != UNKNOWN)
        FORMAT(place, ", in instance %d", instance);
    if (instance != UNKNOWN && needed <= RESTART_PROGRAM)
        paths = holder_paths(ctx, &instance_spec, (struct key){row->key.id, (uint64_t)instance},
                             INSTANCE_PATHS);
    const char *name = row_string(row, CARD_NAME);
    const char *subject = *card->bus_id ? card->bus_id : text_or(row_text(row, CARD_UUID), name);
    enum severity severity = fault->is_warning ? SEVERITY_WARNING : kinds[event].severity;
    sample_event(ctx,
                 (struct event){kinds[event].kind, severity, subject, paths, .xid = fault->xid},
                 "GPU %d (%s%s%s) %s%s%s%s%s%s", card->index, name, *card->bus_id ? " at " : "",
                 card->bus_id, kinds[event].verb, *detail ? ": " : "", detail, place,
                 action ? "; " : "", action ? action : "");
}

static void emit(const struct card *card, struct sample_context *ctx, enum card_event event,
                 const char *detail)
{
    emit_detailed(
        card, ctx, event, detail,
        &(struct fault){UNKNOWN, event == CARD_EVENT_FAULT ? card->status.action : NO_ACTION});
}

static void emit_state_change(struct card *card, struct sample_context *ctx)
{
    enum card_state state = card->status.state;
    /* These states say nothing about the card's health, so the last reported state stays. */
    if (state == card->reported || state == STATE_STARTING || state == STATE_ASLEEP ||
        state == STATE_RESTING)
        return;
    if (event_of[state])
        emit(card, ctx, event_of[state], card->status.reason.sentence);
    else if (event_of[card->reported] && state == STATE_AVAILABLE)
        emit(card, ctx, CARD_EVENT_RECOVERED, "");
    else if (card->reported == STATE_LOST)
        emit(card, ctx, CARD_EVENT_ADDED, card->status.reason.sentence);
    card->reported = state;
}

static void emit_ecc_errors(struct card *card, struct sample_context *ctx)
{
    char detail[64];
    const struct card_reading *reading = card_best_reading(card, CARD_ECC_UNCORRECTED);
    if (!reading_has(reading, CARD_ECC_UNCORRECTED))
        return;
    int64_t errors = reading->values[CARD_ECC_UNCORRECTED].number;
    if (card->reported_errors != UNKNOWN && errors > card->reported_errors)
        emit(card, ctx, CARD_EVENT_FAULT,
             FORMAT(detail, "uncorrected ECC errors rose to %lld", (long long)errors));
    card->reported_errors = errors;
}

void emit_card_events(struct card *card, struct sample_context *ctx)
{
    if (card->is_new)
        emit(card, ctx, CARD_EVENT_ADDED, "");
    card->is_new = false;
    vector_each(fault, &card->faults) {
        emit_detailed(card, ctx,
                      fault->is_program_error ? CARD_EVENT_PROGRAM_ERROR : CARD_EVENT_FAULT,
                      fault->text, fault);
        if (fault->action && fault->action == card->status.action &&
            event_of[card->status.state] == CARD_EVENT_FAULT)
            card->reported = card->status.state; /* the state that follows needs no second event */
    }
    card->faults.count = 0;
    if (card->has_new_logged_fault && card->status.state == STATE_FAULT)
        card->reported = STATE_FAULT; /* the line in the kernel's log is an event itself */
    card->has_new_logged_fault = false;
    emit_ecc_errors(card, ctx);
    emit_state_change(card, ctx);
}
