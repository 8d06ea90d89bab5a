#include "backends/accelerator/clients/kfd.h"

#include "util/parse.h"

#define NODES "sys/class/kfd/kfd/topology/nodes"
#define PROCESSES "sys/class/kfd/kfd/proc"

static void add_node(struct cards *cards, const struct sysroot *root, int node)
{
    char path[96], properties[4096];
    int64_t id;
    uint64_t domain, location;
    if (!file_read_number(root->fd, FORMAT(path, NODES "/%d/gpu_id", node), &id) || id <= 0 ||
        file_read_small(root->fd, FORMAT(path, NODES "/%d/properties", node), properties,
                        sizeof properties) <= 0 ||
        !keyed_u64(properties, "domain ", &domain) ||
        !keyed_u64(properties, "location_id ", &location))
        return;
    uint64_t address = domain << 16 | (location & 0xffff);
    struct card *card = card_at(cards, address);
    card = card ? card : card_at(cards, address & ~UINT64_C(7)); /* a partition's number is there */
    if (card)
        vector_push(&card->kfd_ids, (int)id);
}

void kfd_find_ids(struct cards *cards, const struct sysroot *root)
{
    int_vector nodes = {0};
    bool any = false;
    vector_each(card, &cards->all)
        any |= equals((*card)->driver, "amdgpu");
    if (any && is_shortage(directory_numbers(root->fd, NODES, "", &nodes))) {
        vector_free(&nodes);
        return;
    }
    vector_each(card, &cards->all)
        (*card)->kfd_ids.count = 0;
    vector_each(node, &nodes)
        add_node(cards, root, *node);
    vector_free(&nodes);
}

/* Every compute process has a file for every card that it could use. */
static void read_card(struct card *card, const struct sysroot *root, const int_vector *pids)
{
    card->clients.count = 0;
    vector_each(pid, pids) {
        int64_t total = 0, bytes;
        char path[96];
        vector_each(id, &card->kfd_ids)
            if (file_read_number(root->fd, FORMAT(path, PROCESSES "/%d/vram_%d", *pid, *id),
                                 &bytes))
                total += MAX(plausible_bytes((uint64_t)bytes), 0);
        if (total)
            vector_push(&card->clients, (struct client){*pid, UNKNOWN, total, UNKNOWN});
    }
}

void kfd_read_clients(struct cards *cards, const struct sample_context *ctx)
{
    int_vector pids = {0};
    bool listed = false;
    vector_each(card, &cards->all) {
        if (!(*card)->kfd_ids.count)
            continue;
        if (!listed && is_shortage(directory_numbers(ctx->root->fd, PROCESSES, "", &pids)))
            break; /* the cards keep their last lists */
        listed = true;
        read_card(*card, ctx->root, &pids);
        (*card)->listed_at_uptime_ns = ctx->uptime_ns;
    }
    vector_free(&pids);
}
