/* Who holds each card: from the driver's list, from fdinfo, or else from who has its node open. */
#pragma once

#include "backends/accelerator/clients/drm.h"

enum client_source {
    FROM_DRIVER,
    FROM_FDINFO,
    ONLY_OPEN
};

/* Valid during one pass. */
struct holder {
    const struct card *card;
    enum client_source source;
    struct client use;
    bool foreign;                       /* its pid may be of another namespace */
    const struct row *process, *member; /* either may be NULL */
};

struct holders {
    VECTOR(struct holder) all;       /* by card */
    const struct reason *incomplete; /* why some card's may be missing, or NULL */
    struct open_nodes open_nodes;
    struct drm drm;
    bool namespace_known, has_host_pids;
};

/* Also sets each card's tenancy. `ours` are the pids of hwtop's own hosts. */
void card_holders_find(struct holders *holders, struct cards *cards, const int_vector *vendor_pids,
                       const struct sample_context *ctx);
void card_holders_free(struct holders *holders);

/* One that only has a card open counts for nothing beside one that uses it. */
static inline bool holder_counts(const struct holder *holder)
{
    return holder->source != ONLY_OPEN || !holder->card->summary.in_use;
}
