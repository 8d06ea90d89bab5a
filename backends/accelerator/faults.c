/*
 * Makes a fault last. It is kept here and not in the library's process, because a broken card often
 * hangs that process, which is then replaced.
 */
#include "backends/accelerator/devices.h"
#include "backends/common/xids.h"
#include "backends/kernel_log/columns.h"
#include "backends/process/columns.h"

/* A newer driver says itself whether the card needs a reset or a reboot, and when that is over. */
static bool has_ended(const struct card *card)
{
    if (card->lasting_fault.action != RESTART_PROGRAM)
        return reading_has(&card->library.reading, CARD_ACTION) &&
               card->library.reading.status.state == STATE_AVAILABLE;
    vector_each(client, &card->clients)
        if (ints_contain(&card->faulty_pids, client->pid))
            return false;
    return card->client_list == READ_OK;
}

static void make_lasting(struct card *card, const struct fault *fault)
{
    card->lasting_fault = *fault;
    card->lasting_fault_is_logged = false;
    card->faulty_pids.count = 0;
    vector_each(client, &card->clients)
        if (fault->instance == UNKNOWN || fault->instance == client->instance)
            vector_push(&card->faulty_pids, client->pid);
}

void card_take_faults(struct card *card, const struct vendor_reply *reply)
{
    array_each(fault, reply->faults) {
        if (!*fault->text)
            continue;
        vector_push(&card->faults, *fault);
        if (fault->action > card->lasting_fault.action)
            make_lasting(card, fault);
    }
    if (card->lasting_fault.action && has_ended(card))
        card->lasting_fault.action = NO_ACTION;
}

static enum card_action logged_action(const struct row *row)
{
    enum card_action action = CARD_ACTIONS - 1;
    while (action && !equals(card_action_name(action), row_string(row, LOG_ACTION)))
        action--;
    return action;
}

/* The row of the card's lasting Xid that needs the most drastic action, or NULL. */
static const struct row *worst_logged_fault(const struct card *card, const struct table *log,
                                            int64_t after_ns)
{
    const struct row *worst = NULL;
    vector_each(row, &log->rows)
        if (row_number(*row, LOG_IS_LASTING) && row_has(*row, LOG_XID) &&
            row_number(*row, LOG_LATEST) >= after_ns &&
            equals(row_string(*row, LOG_DEVICE), card->bus_id) &&
            (!worst || logged_action(*row) > logged_action(worst)))
            worst = *row;
    return worst;
}

/* A reset leaves no line in the log. But after one, new programs can use the card again. */
static bool has_newer_client(const struct card *card, const struct sample_context *ctx)
{
    vector_each(client, &card->clients) {
        const struct row *process =
            table_find_id(sample_latest(ctx, &process_spec), (uint64_t)client->pid);
        if (process && row_number(process, PROCESS_START) > card->logged_fault_ns)
            return true;
    }
    return false;
}

static void take_logged_fault(struct card *card, const struct row *row)
{
    uint64_t xid = row_counter(row, LOG_XID);
    struct fault fault = {UNKNOWN, logged_action(row), .xid = xid};
    format_xid(fault.text, xid);
    card->logged_fault_ns = row_number(row, LOG_LATEST) + 1;
    if (fault.action <= card->lasting_fault.action)
        return;
    make_lasting(card, &fault);
    card->lasting_fault_is_logged = card->has_new_logged_fault = true;
}

void card_take_logged_faults(struct card *card, const struct sample_context *ctx)
{
    const struct table *log = sample_latest(ctx, &kernel_log_spec);
    /* The driver may know that the fault is over, so its first answer is awaited. */
    if (card_may_be_read(card) && card->uses_library &&
        card->library.reading.status.state == STATE_STARTING)
        return;
    const struct row *row = worst_logged_fault(card, log, card->logged_fault_ns);
    if (row)
        take_logged_fault(card, row);
    if (card->lasting_fault.action && card->lasting_fault_is_logged &&
        (has_ended(card) || has_newer_client(card, ctx) || !worst_logged_fault(card, log, 0)))
        card->lasting_fault.action = NO_ACTION;
}

/* The fault's own words replace the driver's general ones, if both ask for the same action. */
void card_apply_lasting_fault(struct card *card)
{
    const struct fault *fault = &card->lasting_fault;
    enum card_state state = fault->action == RESTART_PROGRAM ? STATE_WARNING : STATE_FAULT;
    if (!fault->action || card->status.state > state || card->status.action > fault->action)
        return;
    status_set(&card->status, state, "%s", fault->text);
    card->status.action = fault->action;
}
