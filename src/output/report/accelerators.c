/* Adds accelerators to a run summary: how busy each was, and who used it for how long. */
#include "output/report/run_summary.h"

#define CLIENTS "accelerator_clients"
#define MAX_DEVICE_USERS 4096

/* One user's processes in one container, on one card. */
struct user_share {
    size_t index; /* in run_summary.device_users */
    double busy;
};

static size_t device_user_index(struct run_summary *run, const struct row *client)
{
    const struct text *user = run_summary_text(run, CLIENTS, "user", client);
    const struct text *container = run_summary_text(run, CLIENTS, "container", client);
    size_t at = 0;
    while (at < run->device_users.count &&
           !(text_equal(run->device_users.items[at].user, user) &&
             text_equal(run->device_users.items[at].container, container)))
        at++;
    if (at == run->device_users.count && at < MAX_DEVICE_USERS) {
        struct device_user *added = vector_push(&run->device_users, (struct device_user){0});
        text_replace(&added->user, user);
        text_replace(&added->container, container);
    }
    return at;
}

/*
 * Adds this interval to each user of a card, and returns the memory that they hold on it. If the
 * driver does not say who keeps the card busy, the users get equal shares.
 */
static double charge_device_users(struct run_summary *run, const struct row *card, double seconds)
{
    const struct table *clients = snapshot_table(run->last, CLIENTS);
    VECTOR(struct user_share) shares = {0};
    double memory = NAN;
    for (size_t i = table_lower_bound(clients, (struct key){card->key.id});
         i < table_size(clients) && clients->rows.items[i]->key.id == card->key.id; i++) {
        const struct row *client = clients->rows.items[i];
        if (equals(text_or(run_summary_text(run, CLIENTS, "evidence", client), ""), "open"))
            continue;
        size_t index = device_user_index(run, client), at = 0;
        while (at < shares.count && shares.items[at].index != index)
            at++;
        if (at == shares.count)
            vector_push(&shares, (struct user_share){index, NAN});
        add_known(&shares.items[at].busy, run_summary_number(run, CLIENTS, "busy_percent", client));
        add_known(&memory, run_summary_number(run, CLIENTS, "memory_bytes", client));
    }
    double shared =
        run_summary_number(run, "accelerators", "busy_percent", card) / (double)shares.count;
    vector_each(share, &shares) {
        if (share->index == run->device_users.count)
            continue;
        struct device_user *user = &run->device_users.items[share->index];
        user->held_seconds += seconds;
        mean_add(&user->busy, (isnan(share->busy) ? shared : fmin(share->busy, 100)) / 100,
                 seconds);
    }
    vector_free(&shares);
    return memory;
}

static struct card_use *use_of(struct run_summary *run, const struct row *card)
{
    size_t at = vector_lower_bound(&run->cards, &card->key.id, compare_u64s);
    if (at == run->cards.count || run->cards.items[at].id != card->key.id)
        vector_insert(&run->cards, at,
                      (struct card_use){card->key.id, .index = NAN, NAN, NAN, NAN});
    struct card_use *use = &run->cards.items[at];
    text_replace(&use->bus_id, run_summary_text(run, "accelerators", "bus_id", card));
    text_replace(&use->name, run_summary_text(run, "accelerators", "name", card));
    use->index = run_summary_number(run, "accelerators", "index", card);
    use->memory_total = fmax(use->memory_total,
                             run_summary_number(run, "accelerators", "memory_total_bytes", card));
    return use;
}

void run_summary_cards(struct run_summary *run, double use[MEASURES])
{
    const struct table *cards = snapshot_table(run->last, "accelerators");
    double seconds = to_seconds(run->last->interval_ns);
    struct mean all = {0};
    for (size_t i = 0; i < table_size(cards); i++) {
        const struct row *card = cards->rows.items[i];
        bool whole = run->subject == OF_MACHINE;
        if (!whole && !table_find_id(snapshot_table(run->last, CLIENTS), card->key.id))
            continue;
        double memory = charge_device_users(run, card, seconds);
        double busy = run_summary_number(run, "accelerators", "busy_percent", card);
        struct card_use *own = use_of(run, card);
        if (whole)
            memory = run_summary_number(run, "accelerators", "memory_used_bytes", card);
        own->peak_busy = fmax(own->peak_busy, busy);
        own->peak_memory = fmax(own->peak_memory, memory);
        mean_add(&own->busy, busy, seconds);
        mean_add(&own->power, run_summary_number(run, "accelerators", "power_watts", card),
                 seconds);
        mean_add(&all, busy, 1);
        add_known(&use[USE_CARD_MEMORY], memory);
    }
    use[USE_CARD_BUSY] = mean_of(all);
}
