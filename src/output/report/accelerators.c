/* Adds accelerators to a run summary: how busy each was, and who used it for how long. */
#include "output/report/run_summary.h"
#include "query/period/card_energy.h"

#define CLIENTS "accelerator_clients"

/* The memory that the subject's processes hold on a card. */
static double held_memory(const struct run_summary *run, const struct row *card)
{
    const struct table *clients = snapshot_table(run->last, CLIENTS);
    double memory = NAN;
    for (size_t i = table_lower_bound(clients, (struct key){card->key.id});
         i < table_size(clients) && clients->rows.items[i]->key.id == card->key.id; i++)
        add_known(&memory,
                  run_summary_number(run, CLIENTS, "memory_bytes", clients->rows.items[i]));
    return memory;
}

static struct card_use *use_of(struct run_summary *run, const struct row *card)
{
    size_t at = vector_lower_bound(&run->cards, &card->key.id, compare_u64s);
    if (at == run->cards.count || run->cards.items[at].id != card->key.id)
        vector_insert(&run->cards, at,
                      (struct card_use){card->key.id, .index = NAN, NAN, NAN, NAN, NAN});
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
    struct card_energy energy = card_energy_fields(run->last->schema);
    for (size_t i = 0; i < table_size(cards); i++) {
        const struct row *card = cards->rows.items[i];
        bool whole = run->subject == OF_MACHINE;
        if (!whole && !table_find_id(snapshot_table(run->last, CLIENTS), card->key.id))
            continue;
        double memory = whole ? run_summary_number(run, "accelerators", "memory_used_bytes", card)
                              : held_memory(run, card);
        double busy = run_summary_number(run, "accelerators", "busy_percent", card);
        struct card_use *own = use_of(run, card);
        own->peak_busy = fmax(own->peak_busy, busy);
        own->peak_memory = fmax(own->peak_memory, memory);
        mean_add(&own->busy, busy, seconds);
        mean_add(&own->power, run_summary_number(run, "accelerators", "power_watts", card),
                 seconds);
        add_known(&own->joules, card_joules(&energy, run->last, card));
        mean_add(&all, busy, 1);
        add_known(&use[USE_CARD_MEMORY], memory);
    }
    use[USE_CARD_BUSY] = mean_of(all);
}

void run_summary_list_device_users(struct run_summary *run)
{
    const struct snapshot *result = run->results[BY_USERS_IN_CONTAINERS];
    vector_each(usage, &snapshot_table(result, usage_spec.name)->rows) {
        struct value held =
            run_summary_total(result, "usage", "accelerator_held_seconds", (*usage)->key);
        struct value busy =
            run_summary_total(result, "usage", "accelerator_busy_seconds", (*usage)->key);
        if (value_or(held, 0) > 0)
            vector_push(&run->device_users, (struct device_user){row_text(*usage, USAGE_NAME),
                                                                 row_text(*usage, USAGE_CONTAINER),
                                                                 held.number, value_or(busy, NAN)});
    }
}
