/* The clients of DRM and accel drivers. One is its card and its id, however many hold it. */
#pragma once

#include "backends/accelerator/clients/fdinfo.h"
#include "backends/accelerator/clients/open_nodes.h"
#include "backends/accelerator/devices.h"

struct drm_client {
    uint64_t address;
    struct key process;
    int64_t time_ns;
    struct drm_usage usage;
    double loads[MAX_ENGINES]; /* in percent of each engine; may be UNKNOWN */
};

/* A descriptor of a card that told nothing more. */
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
/* Sorts a descriptor of this card into `clients` or `openings`, by timed_calls_finish at the
 * latest. */
void drm_add(struct drm *drm, const struct card *card, const struct open_node *open_node,
             const struct sample_context *ctx);
void drm_free(struct drm *drm);

/* The busiest engine, summed over a card's clients, or those of one process; may be UNKNOWN. */
double drm_load(const struct drm *drm, uint64_t address, const struct key *process);
