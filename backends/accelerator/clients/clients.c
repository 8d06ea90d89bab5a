#include "backends/accelerator/clients/clients.h"

#include "backends/cgroup/columns.h"
#include "backends/process/columns.h"

#define START_TIME_MARGIN (2 * SECOND) /* a driver's list can be newer than its sample */
#define OUTSIDE_NAMESPACE "hwtop cannot see the processes outside its pid namespace"

struct client_search {
    struct holders *holders;
    const struct sample_context *ctx;
    const struct table *processes, *members;
    struct card *card;
    size_t first; /* the index of this card's first holder */
};

void card_holders_free(struct holders *holders)
{
    vector_free(&holders->all);
    open_nodes_free(&holders->open_nodes);
    drm_free(&holders->drm);
}

/*
 * Outside the host's pid namespace, a driver's list is not enough to name processes: some drivers
 * give the host's pids, and some give the caller's.
 */
static bool list_is_complete(const struct holders *holders, const struct card *card)
{
    return card->client_list == READ_OK && holders->has_host_pids;
}

static bool needs_search(const struct holders *holders, const struct card *card)
{
    return card->present && !list_is_complete(holders, card) &&
           card->status.state != STATE_STARTING &&
           (card->nodes.count || reading_has(card_best_reading(card, VALUE_NODE), VALUE_NODE));
}

static void search_open_nodes(struct holders *holders, const struct cards *cards,
                              const int_vector *vendor_pids, const struct sample_context *ctx)
{
    bool needed = false;
    vector_each(card, &cards->all)
        needed |= needs_search(holders, *card);
    drm_begin(&holders->drm);
    if (!needed)
        return;
    open_nodes_update(&holders->open_nodes, ctx);
    vector_each(open_node, &holders->open_nodes.all) {
        if (ctx->root->own_pids && ints_contain(vendor_pids, (int)open_node->process.id))
            continue;
        vector_each(card, &cards->all)
            if (card_has_node(*card, open_node->node) && needs_search(holders, *card))
                drm_add(&holders->drm, *card, open_node, ctx);
    }
    timed_calls_finish(ctx->timed_calls);
}

static struct holder *add(struct client_search *search, enum client_source source,
                          struct client use, const struct row *process)
{
    return vector_push(
        &search->holders->all,
        (struct holder){search->card, source, use, .process = process,
                        .member = process ? table_find(search->members, process->key) : NULL});
}

static struct holder *holder_for(struct client_search *search, enum client_source source,
                                 struct key key)
{
    const struct row *process = table_find(search->processes, key);
    for (size_t i = search->first; process && i < search->holders->all.count; i++)
        if (search->holders->all.items[i].process == process)
            return &search->holders->all.items[i];
    return add(search, source, (struct client){(int)key.id, UNKNOWN, UNKNOWN, UNKNOWN}, process);
}

/* Whether a local process with this pid has the card open, so that the driver must mean it. */
static bool is_local_client(const struct client_search *search, int pid)
{
    vector_each(open_node, &search->holders->open_nodes.all)
        if (open_node->process.id == (uint64_t)pid && card_has_node(search->card, open_node->node))
            return true;
    return false;
}

static void add_listed(struct client_search *search)
{
    const struct card *card = search->card;
    vector_each(client, &card->clients) {
        if (!search->holders->has_host_pids && !is_local_client(search, client->pid)) {
            add(search, FROM_DRIVER, *client, NULL)->foreign = true;
            continue;
        }
        /* An old list can name a process that has ended, or whose pid has been reused. */
        const struct row *process = table_find_id(search->processes, (uint64_t)client->pid);
        bool ended = process ? process_is_gone(process) ||
                                   (card->listed_at_uptime_ns >= 0 &&
                                    row_number(process, PROCESS_START) >
                                        card->listed_at_uptime_ns + START_TIME_MARGIN)
                             : card->status.state == STATE_STALE;
        if (!ended)
            add(search, FROM_DRIVER, *client, process);
    }
}

static bool has_used_card(const struct drm_usage *usage)
{
    bool worked = false;
    for (size_t i = 0; i < usage->engine_count; i++)
        worked |= usage->engines[i].busy > 0;
    return worked || usage->memory_bytes > 0;
}

/*
 * Adds the clients that fdinfo describes. For a process that the driver also lists, the two memory
 * figures overlap, so the larger is used. Its utilisation stays unknown, because fdinfo leaves out
 * the time of compute queues.
 */
static void add_drm_clients(struct client_search *search)
{
    const struct drm *drm = &search->holders->drm;
    struct card *card = search->card;
    vector_each(client, &drm->clients) {
        if (client->address != card->identity.address)
            continue;
        card->summary.has_engines |= client->usage.engine_count > 0;
        if (!has_used_card(&client->usage))
            continue;
        struct holder *holder = holder_for(search, FROM_FDINFO, client->process);
        int64_t *memory = &holder->use.memory_bytes, more = client->usage.memory_bytes;
        if (holder->source == FROM_DRIVER) {
            *memory = MAX(*memory, more);
            continue;
        }
        if (more != UNKNOWN)
            *memory = MAX(*memory, 0) + more;
        if (client->usage.engine_count)
            holder->use.busy_percent = drm_load(drm, client->address, &client->process);
    }
}

/* Why the card may have holders that were not found, or NULL if all were found. */
static const struct reason *why_incomplete(const struct client_search *search, bool any_timed_out)
{
    static const struct reason no_node = {REASON_UNSUPPORTED,
                                          "hwtop does not know the card's device node"};
    static const struct reason in_namespace = {REASON_NAMESPACE, OUTSIDE_NAMESPACE,
                                               FIX_SHARE_THE_HOST};
    static const struct reason in_copied_namespace = {REASON_SYSROOT, OUTSIDE_NAMESPACE};
    static const struct reason fdinfo_hangs = {REASON_TIMED_OUT, "reading a client's fdinfo hangs"};
    static const struct reason unscanned = {REASON_PENDING,
                                            "hwtop has not yet checked every process's open files"};
    const struct holders *holders = search->holders;
    const struct card *card = search->card;
    const struct card_status *status = &card->status;
    if (list_is_complete(holders, card))
        return status->state == STATE_STALE ? &status->reason : NULL;
    if (!needs_search(holders, card))
        return status->state == STATE_AVAILABLE ? &no_node : &status->reason;
    if (!holders->has_host_pids)
        return search->ctx->root->real_procfs ? &in_namespace : &in_copied_namespace;
    if (holders->open_nodes.any_denied || !table_find_id(search->processes, 1))
        return process_denied_reason();
    if (any_timed_out)
        return &fdinfo_hangs;
    return holders->open_nodes.any_unscanned ? &unscanned : NULL;
}

static void find_for_card(struct client_search *search)
{
    struct holders *holders = search->holders;
    struct card *card = search->card;
    struct client_summary *summary = &card->summary;
    bool any_timed_out = false;
    *summary = (struct client_summary){0};
    search->first = holders->all.count;
    add_listed(search);
    add_drm_clients(search);
    for (size_t i = search->first; i < holders->all.count; i++) {
        summary->in_use |= !holders->all.items[i].foreign;
        summary->memory_bytes += MAX(holders->all.items[i].use.memory_bytes, 0);
    }
    vector_each(plain_open, &holders->drm.plain_opens) {
        if (plain_open->address != card->identity.address)
            continue;
        holder_for(search, ONLY_OPEN, plain_open->process);
        any_timed_out |= plain_open->timed_out;
    }
    summary->count = holders->all.count - search->first;
    summary->has_engines |= !summary->count && card->sysfs_driver->accounts_all_work;
    summary->busy_percent = drm_load(&holders->drm, card->identity.address, NULL);
    summary->incomplete = why_incomplete(search, any_timed_out);
    if (!holders->incomplete && needs_search(holders, card))
        holders->incomplete = summary->incomplete;
}

void card_holders_find(struct holders *holders, struct cards *cards, const int_vector *vendor_pids,
                       const struct sample_context *ctx)
{
    if (!holders->namespace_known)
        holders->has_host_pids = sysroot_has_host_pids(ctx->root);
    holders->namespace_known = true;
    holders->all.count = 0;
    holders->incomplete = NULL;
    search_open_nodes(holders, cards, vendor_pids, ctx);

    struct client_search search = {holders, ctx, sample_latest(ctx, &process_spec),
                                   sample_latest(ctx, &member_spec)};
    vector_each(card, &cards->all) {
        search.card = *card;
        find_for_card(&search);
    }
}
