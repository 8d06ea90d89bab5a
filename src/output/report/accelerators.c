/* Accelerators in a tally: how they were used, and for how long by whom. */
#include "output/report/run_summary.h"

#define CLIENTS "accelerator_clients"
#define MOST_TENANTS 4096

/* One user's processes in one container, on one card. */
struct holding {
    size_t index; /* of the tenant */
    double busy;
};

static size_t tenant_index(struct tally *tally, const struct row *client)
{
    const struct text *user = tally_text(tally, CLIENTS, "user", client);
    const struct text *container = tally_text(tally, CLIENTS, "container", client);
    size_t at = 0;
    while (at < tally->tenants.count &&
           !(text_equal(tally->tenants.items[at].user, user) &&
             text_equal(tally->tenants.items[at].container, container)))
        at++;
    if (at == tally->tenants.count && at < MOST_TENANTS) {
        struct tenant *tenant = vector_push(&tally->tenants, (struct tenant){0});
        text_replace(&tenant->user, user);
        text_replace(&tenant->container, container);
    }
    return at;
}

/* Where the driver does not say who keeps a card busy, its holders share that equally. */
static double charge_tenants(struct tally *tally, const struct row *card, double seconds)
{
    const struct table *clients = snapshot_table(tally->last, CLIENTS);
    VECTOR(struct holding) holdings = {0};
    double memory = NAN;
    for (size_t i = table_lower_bound(clients, (struct key){card->key.id});
         i < table_size(clients) && clients->rows.items[i]->key.id == card->key.id; i++) {
        const struct row *client = clients->rows.items[i];
        if (equals(text_or(tally_text(tally, CLIENTS, "evidence", client), ""), "open"))
            continue;
        size_t index = tenant_index(tally, client), at = 0;
        while (at < holdings.count && holdings.items[at].index != index)
            at++;
        if (at == holdings.count)
            vector_push(&holdings, (struct holding){index, NAN});
        add_known(&holdings.items[at].busy, tally_figure(tally, CLIENTS, "busy_percent", client));
        add_known(&memory, tally_figure(tally, CLIENTS, "memory_bytes", client));
    }
    double shared =
        tally_figure(tally, "accelerators", "busy_percent", card) / (double)holdings.count;
    vector_each(holding, &holdings) {
        if (holding->index == tally->tenants.count)
            continue;
        struct tenant *tenant = &tally->tenants.items[holding->index];
        tenant->held_seconds += seconds;
        mean_add(&tenant->busy, (isnan(holding->busy) ? shared : fmin(holding->busy, 100)) / 100,
                 seconds);
    }
    vector_free(&holdings);
    return memory;
}

static struct card_use *use_of(struct tally *tally, const struct row *card)
{
    size_t at = vector_lower_bound(&tally->cards, &card->key.id, compare_u64s);
    if (at == tally->cards.count || tally->cards.items[at].id != card->key.id)
        vector_insert(&tally->cards, at,
                      (struct card_use){card->key.id, .index = NAN, NAN, NAN, NAN});
    struct card_use *use = &tally->cards.items[at];
    text_replace(&use->bus_id, tally_text(tally, "accelerators", "bus_id", card));
    text_replace(&use->name, tally_text(tally, "accelerators", "name", card));
    use->index = tally_figure(tally, "accelerators", "index", card);
    use->memory_total =
        fmax(use->memory_total, tally_figure(tally, "accelerators", "memory_total_bytes", card));
    return use;
}

void tally_cards(struct tally *tally, double use[MEASURES])
{
    const struct table *cards = snapshot_table(tally->last, "accelerators");
    double seconds = to_seconds(tally->last->interval_ns);
    struct mean all = {0};
    for (size_t i = 0; i < table_size(cards); i++) {
        const struct row *card = cards->rows.items[i];
        bool whole = tally->subject == OF_MACHINE;
        if (!whole && !table_find_id(snapshot_table(tally->last, CLIENTS), card->key.id))
            continue;
        double memory = charge_tenants(tally, card, seconds);
        double busy = tally_figure(tally, "accelerators", "busy_percent", card);
        struct card_use *own = use_of(tally, card);
        if (whole)
            memory = tally_figure(tally, "accelerators", "memory_used_bytes", card);
        own->peak_busy = fmax(own->peak_busy, busy);
        own->peak_memory = fmax(own->peak_memory, memory);
        mean_add(&own->busy, busy, seconds);
        mean_add(&own->power, tally_figure(tally, "accelerators", "power_watts", card), seconds);
        mean_add(&all, busy, 1);
        add_known(&use[USE_CARD_MEMORY], memory);
    }
    use[USE_CARD_BUSY] = mean_of(all);
}
