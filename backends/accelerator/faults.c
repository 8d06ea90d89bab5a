/*
 * Makes a fault last. It is kept here and not in the library's process, because a broken card often
 * hangs that process, which is then replaced.
 */
#include "backends/accelerator/devices.h"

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
