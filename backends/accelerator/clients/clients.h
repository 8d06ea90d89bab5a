/*
 * Finds the holders of each card. A client is what a driver or fdinfo reports. A holder is a
 * client, or a process that only has the card's node open, joined with its process and container.
 */
#pragma once

#include "backends/accelerator/clients/drm.h"

enum client_source {
    FROM_DRIVER, /* the driver or the library lists the process */
    FROM_FDINFO, /* fdinfo shows memory or engine time */
    ONLY_OPEN    /* the process has the node open, and nothing more is known */
};

/* Valid only during one sample. */
struct holder {
    const struct card *card;
    enum client_source source;
    struct client use;
    bool foreign;                       /* the pid may belong to another pid namespace */
    const struct row *process, *member; /* the process and its cgroups; either may be NULL */
};

struct holders {
    VECTOR(struct holder) all;       /* in card order */
    const struct reason *incomplete; /* why holders may be missing, or NULL */
    struct open_nodes open_nodes;
    struct drm drm;
    bool namespace_known, has_host_pids;
};

/*
 * Also sets each card's `summary`. The processes in `vendor_pids` are hwtop's own, and are skipped.
 */
void card_holders_find(struct holders *holders, struct cards *cards, const int_vector *vendor_pids,
                       const struct sample_context *ctx);
void card_holders_free(struct holders *holders);

/* A process that only has a card open is ignored if another process really uses that card. */
static inline bool holder_counts(const struct holder *holder)
{
    return holder->source != ONLY_OPEN || !holder->card->summary.in_use;
}
