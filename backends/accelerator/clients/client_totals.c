#include "backends/accelerator/clients/client_totals.h"

#include <limits.h>

#include "backends/accelerator/cells.h"
#include "backends/cgroup/columns.h"
#include "util/parse.h"

struct holding {
    struct key key;
    const struct holder
        *last; /* the holder added last; with cgroup v1, several paths lead to one cgroup */
    struct buffer cards;
    int card_count;
    double busy_percent; /* a process's own use, or the sum over a cgroup's cards */
    int64_t memory_bytes;
};

typedef VECTOR(struct holding) holding_vector;

static int compare_holdings(const void *key, const void *holding)
{
    return key_compare(*(const struct key *)key, ((const struct holding *)holding)->key);
}

static struct holding *holding_of(holding_vector *holdings, struct key key)
{
    size_t at = vector_lower_bound(holdings, &key, compare_holdings);
    if (at == holdings->count || !key_equal(holdings->items[at].key, key))
        vector_insert(holdings, at, (struct holding){key});
    return &holdings->items[at];
}

static double sum(double a, double b)
{
    return a < 0 || b < 0 ? UNKNOWN : a + b;
}

/*
 * Holders arrive in card order. `card_percent` is added once for each card, and `own_percent` once
 * for each holder.
 */
static void add_holder(struct holding *holding, const struct holder *holder, double card_percent,
                       double own_percent)
{
    if (holding->last == holder)
        return;
    if (!holding->last || holding->last->card != holder->card) {
        buffer_printf(&holding->cards, "%s%d%s", holding->card_count++ ? "," : "",
                      holder->card->index, holder->source == ONLY_OPEN ? "?" : "");
        holding->busy_percent = sum(holding->busy_percent, card_percent);
    }
    holding->busy_percent = sum(holding->busy_percent, own_percent);
    holding->memory_bytes =
        (int64_t)sum((double)holding->memory_bytes, (double)holder->use.memory_bytes);
    holding->last = holder;
}

static void add_to_cgroups(holding_vector *holdings, const struct holder *holder,
                           const struct sample_context *ctx)
{
    const struct table *cgroups = sample_latest(ctx, &cgroup_spec);
    const struct row *card =
        table_find_id(sample_latest(ctx, &card_spec), holder->card->identity.address);
    double percent = card && row_has(card, CARD_BUSY)
                         ? (double)row_number(card, CARD_BUSY) * PERCENT_STEP
                         : UNKNOWN;
    for (const char *line = row_string(holder->member, MEMBER_ALL_PATHS); line && *line;
         line = next_line(line)) {
        char path[PATH_MAX];
        FORMAT(path, "%.*s", (int)strcspn(line, "\n"), line);
        const struct row *cgroup = table_find_id(cgroups, hash_string(path));
        while (cgroup && holding_of(holdings, cgroup->key)->last != holder) {
            add_holder(holding_of(holdings, cgroup->key), holder, percent, 0);
            cgroup = row_has(cgroup, CGROUP_PARENT)
                         ? table_find_id(cgroups, row_counter(cgroup, CGROUP_PARENT))
                         : NULL;
        }
    }
}

static void fill(const struct table_spec *spec, holding_vector *holdings,
                 struct sample_context *ctx)
{
    struct table *table = sample_begin(ctx, spec);
    vector_each(holding, holdings) {
        struct row *row = row_new(spec, holding->key);
        row_set_string(row, HOLDING_CARDS, holding->cards.bytes);
        set_percent(row, HOLDING_BUSY,
                    holding->busy_percent /
                        (spec == &cgroup_holding_spec ? holding->card_count : 1));
        set_if_known(row, HOLDING_MEMORY, holding->memory_bytes);
        sample_take_row(ctx, table, row);
        buffer_free(&holding->cards);
    }
    vector_free(holdings);
}

void fill_holding_tables(const struct holders *holders, struct sample_context *ctx)
{
    holding_vector processes = {0}, cgroups = {0};
    vector_each(holder, &holders->all) {
        if (!holder->process || !holder_counts(holder))
            continue;
        add_holder(holding_of(&processes, holder->process->key), holder, 0,
                   holder->use.busy_percent);
        if (holder->member)
            add_to_cgroups(&cgroups, holder, ctx);
    }
    fill(&process_holding_spec, &processes, ctx);
    fill(&cgroup_holding_spec, &cgroups, ctx);
}
