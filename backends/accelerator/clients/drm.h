/*
 * The clients of DRM and accel drivers. A client is identified by its card and its client id, so it
 * counts once even if several processes share the descriptor.
 */
#pragma once

#include "backends/accelerator/clients/fdinfo.h"
#include "backends/accelerator/clients/open_nodes.h"
#include "backends/accelerator/devices.h"

struct drm_client {
    uint64_t address;
    struct key process;
    int64_t time_ns;
    struct drm_usage usage;
    double loads[MAX_ENGINES]; /* each engine's utilisation in percent; may be UNKNOWN */
};

/* An open node for which fdinfo gave no usage. */
struct plain_open {
    uint64_t address;
    struct key process;
    bool timed_out;
};

struct drm {
    VECTOR(struct drm_client) clients, earlier;
    VECTOR(struct plain_open) plain_opens;
};

void drm_begin(struct drm *drm);
/*
 * Adds an open node of this card to `clients` or `plain_opens`. That may wait until
 * timed_calls_finish.
 */
void drm_add(struct drm *drm, const struct card *card, const struct open_node *open_node,
             const struct sample_context *ctx);
void drm_free(struct drm *drm);

/*
 * The utilisation of the busiest engine, summed over the card's clients. With `process`, only that
 * process's clients count. It may be UNKNOWN.
 */
double drm_load(const struct drm *drm, uint64_t address, const struct key *process);
