/* Adds to each group in `usage` the time for which it held cards and kept them busy, and their
 * energy. */
#include "query/period/usage.h"

/* One group's processes on one card. */
struct holder {
    struct group *group; /* NULL for those that fail the filter */
    double busy_percent;
};

typedef VECTOR(struct holder) holder_vector;

void usage_cards_init(struct usage_totals *usage, const struct schema *schema)
{
    const struct relation *clients = schema_relation(schema, "accelerator_clients");
    usage->client = (struct card_fields){
        .card_busy = schema_field(schema, "accelerators", "busy_percent"),
        .busy = relation_field(clients, "busy_percent"),
        .evidence = relation_field(clients, "evidence"),
        .pid = relation_field(clients, "pid"),
        .user = relation_field(clients, "user"),
        .container = relation_field(clients, "container"),
        .name = relation_field(clients, "name"),
        .energy = card_energy_fields(schema),
    };
}

static struct value value_of(const struct usage_totals *usage, const struct row *row,
                             const struct field *field)
{
    return field_value(usage->step->sample, field, (struct row_pair){row});
}

/* The driver may list a process that hwtop cannot see. Its row has all that is known of it. */
static struct group *group_of_client(struct usage_totals *usage, enum grouping grouping,
                                     const struct row *client)
{
    const struct card_fields *fields = &usage->client;
    bool exists;
    struct group *group =
        usage_group_of_pid(usage, grouping, to_int(value_of(usage, client, fields->pid)), &exists);
    if (exists || usage->step->filter)
        return group;
    const struct field *naming = grouping == BY_CONTAINERS ? fields->container
                                 : grouping == BY_PROGRAMS || grouping == BY_PROCESSES
                                     ? fields->name
                                     : fields->user;
    const char *unnamed = grouping == BY_USERS_IN_CONTAINERS ? "" : "(unknown)";
    return usage_group(
        usage, grouping,
        grouping == BY_NOTHING ? "" : text_or(value_of(usage, client, naming).text, unnamed),
        text_or(value_of(usage, client, fields->container).text, NULL));
}

static void find_holders(struct usage_totals *usage, enum grouping grouping, const struct row *card,
                         holder_vector *holders)
{
    const struct card_fields *fields = &usage->client;
    const struct table *clients = usage->step->sample->now[fields->busy->slot];
    holders->count = 0;
    for (size_t i = table_lower_bound(clients, (struct key){card->key.id});
         i < table_size(clients) && clients->rows.items[i]->key.id == card->key.id; i++) {
        const struct row *client = clients->rows.items[i];
        if (equals(row_string(client, fields->evidence->index), "open"))
            continue;
        struct group *group = group_of_client(usage, grouping, client);
        size_t at = 0;
        while (at < holders->count && holders->items[at].group != group)
            at++;
        if (at == holders->count)
            vector_push(holders, (struct holder){group, NAN});
        add_known(&holders->items[at].busy_percent,
                  value_or(value_of(usage, client, fields->busy), NAN));
    }
}

static void add_cards(struct usage_totals *usage, enum grouping grouping)
{
    const struct snapshot *sample = usage->step->sample;
    const struct table *cards = sample->now[usage->client.card_busy->slot];
    holder_vector holders = {0};
    for (size_t i = 0; i < table_size(cards); i++) {
        const struct row *card = cards->rows.items[i];
        double card_busy = value_or(value_of(usage, card, usage->client.card_busy), NAN);
        double joules = card_joules(&usage->client.energy, sample, card);
        find_holders(usage, grouping, card, &holders);
        vector_each(holder, &holders) {
            if (!holder->group)
                continue;
            double percent = isnan(holder->busy_percent) ? card_busy / (double)holders.count
                                                         : MIN(holder->busy_percent, 100);
            add_known(&holder->group->joules, joules / (double)holders.count);
            holder->group->held_ns += (double)sample->interval_ns;
            add_known(&holder->group->busy_ns, percent / 100 * (double)sample->interval_ns);
        }
    }
    vector_free(&holders);
}

void usage_cards_add(struct usage_totals *usage)
{
    groupings_each(grouping, usage)
        add_cards(usage, grouping);
}
