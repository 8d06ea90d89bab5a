/* The container runtimes: where each keeps its files, and how each names its cgroups. */
#pragma once

#include "model/reason.h"

#define ID_SIZE 256

enum runtime_id {
    RUNTIME_DOCKER,
    RUNTIME_PODMAN,
    RUNTIME_CONTAINERD,
    RUNTIME_CRIO,
    RUNTIME_RUNC,
    RUNTIME_LXC,
    RUNTIME_LIBVIRT,
    RUNTIME_NSPAWN,
    RUNTIME_APPTAINER,
    RUNTIME_SLURM,
    RUNTIME_PROXMOX,
    RUNTIME_FIRECRACKER,
    RUNTIME_VMSPAWN,
    RUNTIME_CRUN,
    RUNTIME_UNKNOWN,
    RUNTIME_COUNT
};

/* Every member but the name may be NULL. */
struct runtime {
    const char *name;            /* as the `runtime` column shows it */
    const char *folder;          /* the default place of root's containers, with no leading "/" */
    const char *socket;          /* relative to /run, or to /run/user/UID for a rootless runtime */
    const char *socket_variable; /* the environment variable that can name another socket */
    const char *socket_group;    /* the group whose members may use root's socket */
};

extern const struct runtime runtimes[RUNTIME_COUNT];

/* For a permission error on a runtime's files or socket. `socket_group` may be NULL. */
void explain_names_denied(const char *socket_group, struct reason *reason);

struct name_lookup;

/* One way in which a runtime names the cgroup of a container. */
struct cgroup_pattern {
    const struct runtime *runtime; /* NULL for a cgroup that looks like a container but is not */
    /* The last part of the path is `prefix`, the id, then `suffix`. ".scope" may always follow. */
    const char *prefix, *suffix;
    const char *below; /* if set, the parent's path must contain this */
    bool hex_id;       /* the id is 64 hexadecimal digits; otherwise the id is also the name */
    bool whole_name;   /* the prefix is part of the id */
    bool (*is_id)(const char *id);                /* if set, only such an id fits */
    bool (*identify)(struct name_lookup *lookup); /* NULL if the path already gives the name */
};

/* If the path is a container's own cgroup, returns the pattern and fills `id`; otherwise NULL. */
const struct cgroup_pattern *match_container_path(const char *path, char id[ID_SIZE]);
/* The same for a cgroup that fits no pattern, but holds the init process of a pid namespace. */
const struct cgroup_pattern *match_container_by_init(const char *path, char id[ID_SIZE]);
