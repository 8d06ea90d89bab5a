/* Container runtimes: how each names its cgroups, and where it keeps its containers' names. */
#pragma once

#include "backends/cgroup/runtimes/name_cache.h"
#include "backends/cgroup/tree.h"

#define ID_SIZE 256

/* One attempt to name a container. */
struct name_lookup {
    struct name_cache *cache;
    const struct sample_context *ctx;
    const char *id, *path;
    struct oldest_process oldest;

    const char *runtime;        /* may be corrected by where the name was found */
    struct identity found;      /* owns its strings */
    struct name_source *source; /* to watch for a rename; may be NULL */
    char reason[320];           /* the most telling failure */
    int reason_weight;
    bool pending; /* an answer may yet come */
};

struct runtime {
    const char *name;
    /* A path component is `prefix`, the id, then `suffix`; ".scope" is always optional. */
    const char *prefix, *suffix;
    const char *below; /* if set, the path before it must contain this */
    bool hex_id;       /* the id is 64 hexadecimal digits; else it is also the name */
    bool whole_name;   /* the prefix is part of the id */
    bool (*identify)(struct name_lookup *lookup); /* NULL if the path says all there is */
};

/* The runtime, and the id, if the last component of this path is a container. */
const struct runtime *match_container_path(const char *path, char id[ID_SIZE]);
/* For a cgroup in which a pid namespace begins, although its path follows no known pattern. */
const struct runtime *match_container_by_init(const char *path, char id[ID_SIZE]);

/* lookups.c: each tries the places that its runtime uses. */
bool identify_docker(struct name_lookup *lookup);
bool identify_podman(struct name_lookup *lookup);
bool identify_crio(struct name_lookup *lookup);
bool identify_containerd(struct name_lookup *lookup);
bool identify_any(struct name_lookup *lookup);
bool identify_bare(struct name_lookup *lookup);
