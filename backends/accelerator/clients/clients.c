#include "backends/accelerator/clients/clients.h"

#include "backends/accelerator/sysfs.h"
#include "backends/cgroup/columns.h"
#include "backends/process/columns.h"

#define BIRTH_SLACK (2 * SECOND) /* a list may be newer than the pass that takes it in */

struct hunt {
    struct holders *holders;
    const struct sample_context *ctx;
    const struct table *processes, *members;
    struct card *card;
    size_t first; /* of that card's holders */
};

void holders_release(struct holders *holders)
{
    vector_free(&holders->all);
    descriptors_free(&holders->descriptors);
    drm_free(&holders->drm);
}

/* In any other pid namespace, some drivers give the host's pids and some give the caller's. */
static bool list_is_whole(const struct holders *holders, const struct card *card)
{
    return card->listing == ANSWERED && holders->has_host_pids;
}

static bool needs_search(const struct holders *holders, const struct card *card)
{
    return card->present && !list_is_whole(holders, card) && card->status.condition != STARTING &&
           (card->nodes.count || reading_has(card_source(card, READ_NODE), READ_NODE));
}

static void search_descriptors(struct holders *holders, const struct cards *cards,
                               const int_vector *ours, const struct sample_context *ctx)
{
    bool needed = false;
    vector_each(card, &cards->all)
        needed |= needs_search(holders, *card);
    drm_begin(&holders->drm);
    if (!needed)
        return;
    descriptors_update(&holders->descriptors, ctx);
    vector_each(descriptor, &holders->descriptors.all) {
        if (ctx->root->own_pids && ints_contain(ours, (int)descriptor->process.id))
            continue;
        vector_each(card, &cards->all)
            if (card_has_node(*card, descriptor->node) && needs_search(holders, *card))
                drm_add(&holders->drm, *card, descriptor, ctx);
    }
    timed_calls_finish(ctx->timed_calls);
}

static struct holder *add(struct hunt *hunt, enum evidence evidence, struct client use,
                          const struct row *process)
{
    return vector_push(
        &hunt->holders->all,
        (struct holder){hunt->card, evidence, use, .process = process,
                        .member = process ? table_find(hunt->members, process->key) : NULL});
}

static struct holder *holder_for(struct hunt *hunt, enum evidence evidence, struct key key)
{
    const struct row *process = table_find(hunt->processes, key);
    for (size_t i = hunt->first; process && i < hunt->holders->all.count; i++)
        if (hunt->holders->all.items[i].process == process)
            return &hunt->holders->all.items[i];
    return add(hunt, evidence, (struct client){(int)key.id, UNKNOWN, UNKNOWN, UNKNOWN}, process);
}

static void add_listed(struct hunt *hunt)
{
    const struct card *card = hunt->card;
    vector_each(client, &card->clients) {
        if (!hunt->holders->has_host_pids) {
            add(hunt, BY_DRIVER, *client, NULL)->foreign = true;
            continue;
        }
        /* An old list may name a process that has ended, or whose pid another now has. */
        const struct row *process = table_find_id(hunt->processes, (uint64_t)client->pid);
        bool ended = process
                         ? process_is_gone(process) || (card->listed_at_uptime_ns >= 0 &&
                                                        row_number(process, PROCESS_START) >
                                                            card->listed_at_uptime_ns + BIRTH_SLACK)
                         : card->status.condition == STALE;
        if (!ended)
            add(hunt, BY_DRIVER, *client, process);
    }
}

static bool has_done_anything(const struct drm_usage *usage)
{
    bool worked = false;
    for (size_t i = 0; i < usage->engine_count; i++)
        worked |= usage->engines[i].busy > 0;
    return worked || usage->memory_bytes > 0;
}

/* KFD's figure overlaps fdinfo's, and the time of its queues is not in fdinfo at all. */
static void add_drm_clients(struct hunt *hunt)
{
    const struct drm *drm = &hunt->holders->drm;
    struct card *card = hunt->card;
    vector_each(client, &drm->clients) {
        if (client->address != card->identity.address)
            continue;
        card->tenancy.has_engines |= client->usage.engine_count > 0;
        if (!has_done_anything(&client->usage))
            continue;
        struct holder *holder = holder_for(hunt, BY_FDINFO, client->process);
        int64_t *memory = &holder->use.memory_bytes, more = client->usage.memory_bytes;
        if (holder->evidence == BY_DRIVER) {
            *memory = MAX(*memory, more);
            continue;
        }
        if (more != UNKNOWN)
            *memory = MAX(*memory, 0) + more;
        if (client->usage.engine_count)
            holder->use.busy_percent = drm_load(drm, client->address, &client->process);
    }
}

static const char *why_unsure(const struct hunt *hunt, bool any_late)
{
    const struct holders *holders = hunt->holders;
    const struct card *card = hunt->card;
    if (list_is_whole(holders, card))
        return card->status.condition == STALE ? card->status.note : NULL;
    if (!needs_search(holders, card))
        return *card->status.note ? card->status.note : "it has no device node that hwtop knows";
    if (!holders->has_host_pids)
        return "processes outside this pid namespace are out of sight";
    if (holders->descriptors.any_denied || !table_find_id(hunt->processes, 1))
        return denied_reason();
    if (any_late)
        return "reading a client's fdinfo hangs";
    return holders->descriptors.any_unsearched ? "not every process has been searched yet" : NULL;
}

static void find_for_card(struct hunt *hunt)
{
    struct holders *holders = hunt->holders;
    struct card *card = hunt->card;
    struct tenancy *tenancy = &card->tenancy;
    bool any_late = false;
    *tenancy = (struct tenancy){0};
    hunt->first = holders->all.count;
    add_listed(hunt);
    add_drm_clients(hunt);
    for (size_t i = hunt->first; i < holders->all.count; i++) {
        tenancy->in_use |= !holders->all.items[i].foreign;
        tenancy->memory_bytes += MAX(holders->all.items[i].use.memory_bytes, 0);
    }
    vector_each(opening, &holders->drm.openings) {
        if (opening->address != card->identity.address)
            continue;
        holder_for(hunt, ONLY_OPEN, opening->process);
        any_late |= opening->late;
    }
    tenancy->count = holders->all.count - hunt->first;
    tenancy->has_engines |= !tenancy->count && sysfs_times_clients(card->driver);
    tenancy->busy_percent = drm_load(&holders->drm, card->identity.address, NULL);
    tenancy->unsure = why_unsure(hunt, any_late);
    if (!holders->unsure && needs_search(holders, card))
        holders->unsure = tenancy->unsure;
}

void holders_find_all(struct holders *holders, struct cards *cards, const int_vector *ours,
                      const struct sample_context *ctx)
{
    if (!holders->namespace_known)
        holders->has_host_pids = sysroot_has_host_pids(ctx->root);
    holders->namespace_known = true;
    holders->all.count = 0;
    holders->unsure = NULL;
    search_descriptors(holders, cards, ours, ctx);

    struct hunt hunt = {holders, ctx, sample_latest(ctx, &process_spec),
                        sample_latest(ctx, &member_spec)};
    vector_each(card, &cards->all) {
        hunt.card = *card;
        find_for_card(&hunt);
    }
}
