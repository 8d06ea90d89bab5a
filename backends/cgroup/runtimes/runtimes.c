#include "backends/cgroup/runtimes/runtimes.h"

#include <ctype.h>

#include "util/path.h"

#define HEX_ID_LENGTH 64

/* The first that fits decides. A row without a name stands for what is not a container. */
static const struct runtime runtimes[] = {
    {"docker", "docker-", "", .hex_id = true, .identify = identify_docker},
    {"podman", "libpod-", "", .hex_id = true, .identify = identify_podman},
    {"podman", "libpod-payload-", "", .hex_id = true, .identify = identify_podman},
    {"cri-o", "crio-", "", .hex_id = true, .identify = identify_crio},
    {"containerd", "cri-containerd-", "", .hex_id = true, .identify = identify_containerd},
    {"containerd", "nerdctl-", "", .hex_id = true, .identify = identify_containerd},
    {NULL, "", "", "/libpod_parent", .hex_id = true}, /* a pod */
    {"containerd", "", "", "kubepods", .hex_id = true, .identify = identify_any},
    {"docker", "", "", "/docker", .hex_id = true, .identify = identify_any},
    {"unknown", "", "", .hex_id = true, .identify = identify_any},
    {"lxc", "lxc.payload.", ""},
    {"lxc", "machine-lxc-", ""},
    {"libvirt", "machine-qemu-", ""},
    {"libvirt", "qemu-", ".libvirt-qemu"},
    {"nspawn", "systemd-nspawn@", ".service"},
    {"nspawn", "machine-", ".scope"},
    {"apptainer", "apptainer-", ".scope"},
    {"runc", "runc-", ".scope"},
    {"slurm", "job_", "", "slurm", .whole_name = true},
};

/* Where the parent alone tells: old LXC, Apptainer, and Slurm's newer job names. */
static const struct runtime children_of[] = {
    {"lxc", "", "", "/lxc"},
    {"apptainer", "", "", "/apptainer"},
    {"slurm", "s", "", "slurmstepd.scope", .whole_name = true},
};

/*
 * Undoes systemd's \xNN. Mismatched cgroup drivers leave "slice:runtime:ID", which becomes
 * "runtime-ID".
 */
static void plain_leaf(const char *path, char out[ID_SIZE])
{
    const char *in = path_leaf(path), *slice = strstr(in, ".slice:");
    in = slice ? slice + strlen(".slice:") : in;
    size_t length = 0;
    for (; *in && length + 1 < ID_SIZE; in++) {
        if (in[0] == '\\' && in[1] == 'x' && isxdigit((unsigned char)in[2]) &&
            isxdigit((unsigned char)in[3])) {
            out[length++] = (char)strtol((char[]){in[2], in[3], '\0'}, NULL, 16);
            in += 3;
        } else {
            out[length++] = (char)(slice && *in == ':' ? '-' : *in);
        }
    }
    out[length] = '\0';
}

static bool fits(const struct runtime *runtime, const char *leaf, char id[ID_SIZE])
{
    if (!starts_with(leaf, runtime->prefix) ||
        !ends_with(leaf + strlen(runtime->prefix), runtime->suffix))
        return false;
    format_into(id, ID_SIZE, "%s", leaf + (runtime->whole_name ? 0 : strlen(runtime->prefix)));
    id[strlen(id) -
       strlen(!*runtime->suffix && ends_with(id, ".scope") ? ".scope" : runtime->suffix)] = '\0';
    if (runtime->hex_id)
        return strlen(id) == HEX_ID_LENGTH && strspn(id, "0123456789abcdef") == HEX_ID_LENGTH;
    return *id;
}

const struct runtime *match_container_path(const char *path, char id[ID_SIZE])
{
    char leaf[ID_SIZE], above[PATH_MAX];
    plain_leaf(path, leaf);
    FORMAT(above, "%.*s", (int)MAX(path_leaf(path) - path - 1, 0), path);
    array_each(runtime, runtimes)
        if (fits(runtime, leaf, id) && (!runtime->below || strstr(above, runtime->below)))
            return runtime->name ? runtime : NULL;
    array_each(runtime, children_of) {
        if (ends_with(above, runtime->below) && fits(runtime, leaf, id) && !equals(leaf, "system"))
            return runtime;
    }
    return NULL;
}

const struct runtime *match_container_by_init(const char *path, char id[ID_SIZE])
{
    static const struct runtime bare = {"unknown", .identify = identify_bare};
    plain_leaf(path, id);
    /* A unit may sandbox itself, and a login or an application may start a sandbox. */
    return ends_with(id, ".service") || ends_with(id, ".scope") || ends_with(id, ".slice") ? NULL
                                                                                           : &bare;
}
