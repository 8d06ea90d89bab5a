/* Finding the name, image and pod that belong to a container's id. */
#pragma once

#include "backends/cgroup/runtimes/name_cache.h"
#include "backends/cgroup/runtimes/runtimes.h"
#include "backends/cgroup/tree.h"

/* One attempt to name one container. */
struct name_lookup {
    struct name_cache *cache;
    const struct sample_context *ctx;
    const char *id, *path;
    struct oldest_process oldest;

    const struct runtime *runtime; /* guessed from the path; the source of the name corrects it */
    struct identity found;         /* owns its strings */
    struct name_source *source;    /* where the name was found, to watch for a rename; or NULL */
    struct reason reason;          /* the most useful failure so far */
    int reason_weight;             /* a failure replaces the reason only if it weighs more */
    bool pending;                  /* a read has not returned yet, and may still give the name */
};

/* Each searches the places that its runtime uses, and returns whether it found a name. */
bool identify_docker(struct name_lookup *lookup);
bool identify_podman(struct name_lookup *lookup);
bool identify_crio(struct name_lookup *lookup);
bool identify_containerd(struct name_lookup *lookup);
/* These two take the name from a command line. If that has none, the id is the name. */
bool identify_slurm(struct name_lookup *lookup);
bool identify_qemu(struct name_lookup *lookup);
/* For a cgroup that is named by a bare id, as both Docker and containerd can do. */
bool identify_any(struct name_lookup *lookup);
/* For a container that was detected by its init process. It always finds a name. */
bool identify_bare(struct name_lookup *lookup);
