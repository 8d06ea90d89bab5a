#include "backends/accelerator/activity.h"

#include "backends/process/columns.h"

#define IDLE_PERCENT 2
/*
 * A kernel that spins while it waits for another card counts as fully busy. It runs on a few SMs,
 * computes nothing and hardly touches the memory, so the card draws little power.
 */
#define SPINNING_BUSY_PERCENT 90
#define SPINNING_SM_PERCENT 30
#define SPINNING_TENSOR_PERCENT 1
#define SPINNING_BANDWIDTH_PERCENT 2
#define SPINNING_SHARE_OF_CAP 0.4

static double value_of(const struct row *row, int column)
{
    return row_has(row, column) ? (double)row_number(row, column) * card_spec.columns[column].scale
                                : NAN;
}

/* NULL if the card is busy, and too little is known to say why. */
static const char *activity_of(const struct row *row)
{
    double busy = value_of(row, CARD_BUSY), sm = value_of(row, CARD_SM_ACTIVE);
    double bandwidth = value_of(row, CARD_MEMORY_BANDWIDTH);
    double share_of_cap = value_of(row, CARD_POWER) / value_of(row, CARD_POWER_LIMIT);
    if (value_of(row, CARD_VIDEO_BUSY) >= IDLE_PERCENT)
        return "working";
    if (busy < IDLE_PERCENT)
        return "idle";
    if (isnan(busy) || (isnan(sm) && isnan(bandwidth)))
        return NULL;
    if (busy < SPINNING_BUSY_PERCENT || sm >= SPINNING_SM_PERCENT ||
        value_of(row, CARD_TENSOR_ACTIVE) >= SPINNING_TENSOR_PERCENT ||
        bandwidth >= SPINNING_BANDWIDTH_PERCENT || share_of_cap >= SPINNING_SHARE_OF_CAP)
        return "working";
    return isnan(share_of_cap) ? NULL : "waiting";
}

static void update_held_since(struct card *card, const struct holders *holders, int64_t uptime_ns)
{
    bool is_held = false;
    int64_t oldest_ns = INT64_MAX;
    vector_each(holder, &holders->all) {
        if (holder->card != card || !holder_counts(holder))
            continue;
        is_held = true;
        if (holder->process)
            oldest_ns = MIN(oldest_ns, row_number(holder->process, PROCESS_START));
    }
    /* While a card cannot be read, its holders may only be out of sight. */
    if (!is_held && (!card->summary.incomplete || card->client_list == READ_OK)) {
        card->use.was_free = true;
        card->use.held_since_ns = 0;
    } else if (is_held && !card->use.held_since_ns) {
        card->use.held_since_ns = card->use.was_free      ? uptime_ns
                                  : oldest_ns < INT64_MAX ? oldest_ns
                                                          : 0;
    }
    card->use.is_held = is_held;
}

void set_card_activity(struct row *row, struct card *card, const struct holders *holders,
                       int64_t uptime_ns)
{
    const char *activity = activity_of(row);
    row_set_string(row, CARD_ACTIVITY, activity);
    update_held_since(card, holders, uptime_ns);
    if (!activity || !equals(activity, "idle"))
        card->use.unused_since_ns = 0;
    else if (!card->use.unused_since_ns)
        card->use.unused_since_ns = uptime_ns;
    if (card->use.is_held && card->use.held_since_ns > 0)
        row_set(row, CARD_HELD_SINCE, card->use.held_since_ns);
    if (card->use.unused_since_ns > 0)
        row_set(row, CARD_IDLE_SINCE, card->use.unused_since_ns);
}
