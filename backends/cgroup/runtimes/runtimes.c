#include "backends/cgroup/runtimes/runtimes.h"

#include <ctype.h>
#include <unistd.h>

#include "backends/cgroup/runtimes/name_lookup.h"
#include "util/path.h"

#define HEX_ID_LENGTH 64
#define RUNTIME(id) (&runtimes[RUNTIME_##id])

const struct runtime runtimes[RUNTIME_COUNT] = {
    [RUNTIME_DOCKER] = {"docker", "var/lib/docker", "docker.sock", "DOCKER_HOST", "docker"},
    [RUNTIME_PODMAN] = {"podman", "var/lib/containers/storage", "podman/podman.sock",
                        "CONTAINER_HOST"},
    [RUNTIME_CONTAINERD] = {"containerd", "run/containerd", "containerd/containerd.sock"},
    [RUNTIME_CRIO] = {"cri-o", "run/crio", "crio/crio.sock"},
    [RUNTIME_RUNC] = {"runc", "run/runc"},
    [RUNTIME_LXC] = {"lxc"},
    [RUNTIME_LIBVIRT] = {"libvirt"},
    [RUNTIME_NSPAWN] = {"nspawn"},
    [RUNTIME_APPTAINER] = {"apptainer"},
    [RUNTIME_SLURM] = {"slurm"},
    [RUNTIME_PROXMOX] = {"proxmox"},
    [RUNTIME_FIRECRACKER] = {"firecracker"},
    [RUNTIME_VMSPAWN] = {"vmspawn"},
    [RUNTIME_CRUN] = {"crun"},
    [RUNTIME_UNKNOWN] = {"unknown"},
};

void explain_names_denied(const char *socket_group, struct reason *reason)
{
    if (geteuid() == 0)
        reason_set_denied(reason, "even root is denied access to the runtime's files");
    else if (socket_group)
        reason_set_denied(reason, "container names need root, or membership of the %s group",
                          socket_group);
    else
        reason_set_denied(reason,
                          "container names need root, or the right to use the runtime's socket");
}

static bool is_number(const char *id)
{
    return !id[strspn(id, "0123456789")];
}

/* From Slurm 26.05, a job's cgroup is named by its SLUID: an s, and 13 digits in base 32. */
static bool is_sluid(const char *id)
{
    return strlen(id) == 14 && strspn(id + 1, "0123456789ABCDEFGHJKMNPQRSTVWXYZ") == 13;
}

/* The first pattern that fits is used. */
static const struct cgroup_pattern patterns[] = {
    {RUNTIME(DOCKER), "docker-", "", .hex_id = true, .identify = identify_docker},
    {RUNTIME(PODMAN), "libpod-", "", .hex_id = true, .identify = identify_podman},
    {RUNTIME(PODMAN), "libpod-payload-", "", .hex_id = true, .identify = identify_podman},
    {RUNTIME(CRIO), "crio-", "", .hex_id = true, .identify = identify_crio},
    {RUNTIME(CONTAINERD), "cri-containerd-", "", .hex_id = true, .identify = identify_containerd},
    {RUNTIME(CONTAINERD), "nerdctl-", "", .hex_id = true, .identify = identify_containerd},
    {RUNTIME(CONTAINERD), "kata_", "", .hex_id = true, .identify = identify_any},
    {NULL, "", "", "/kata_overhead", .hex_id = true}, /* the helpers of a Kata pod */
    {NULL, "", "", "/libpod_parent", .hex_id = true}, /* a Podman pod */
    {RUNTIME(CONTAINERD), "", "", "kubepods", .hex_id = true, .identify = identify_any},
    {RUNTIME(DOCKER), "", "", "/docker", .hex_id = true, .identify = identify_any},
    {RUNTIME(UNKNOWN), "", "", .hex_id = true, .identify = identify_any},
    {RUNTIME(LXC), "lxc.payload.", ""},
    {RUNTIME(LXC), "machine-lxc-", ""},
    {RUNTIME(LIBVIRT), "machine-qemu-", ""},
    {RUNTIME(LIBVIRT), "qemu-", ".libvirt-qemu"},
    {RUNTIME(LIBVIRT), "machine-ch-", ""},
    {RUNTIME(LIBVIRT), "ch-", ".libvirt-ch"},
    {RUNTIME(LXC), "lxc-", ".libvirt-lxc"},
    {RUNTIME(VMSPAWN), "systemd-vmspawn@", ".service"},
    {RUNTIME(NSPAWN), "systemd-nspawn@", ".service"},
    {RUNTIME(NSPAWN), "machine-", ".scope"},
    {RUNTIME(APPTAINER), "apptainer-", ".scope"},
    {RUNTIME(RUNC), "runc-", ".scope"},
    {RUNTIME(CRUN), "crun-", ".scope"},
    {RUNTIME(SLURM), "job_", "", "slurm", .whole_name = true},
    {RUNTIME(SLURM), "s", "", "slurm", .is_id = is_sluid, .whole_name = true,
     .identify = identify_slurm},
};

/* Containers and virtual machines that are recognised by their parent. */
static const struct cgroup_pattern parent_patterns[] = {
    {RUNTIME(LXC), "", "", "/lxc"},
    {RUNTIME(APPTAINER), "", "", "/apptainer"},
    {RUNTIME(LXC), "", "", "/lxc.payload"},
    {RUNTIME(PROXMOX), "", ".scope", "/qemu.slice", .is_id = is_number, .identify = identify_qemu},
    {RUNTIME(FIRECRACKER), "", "", "/firecracker"},
};

/*
 * Copies the last part of the path, and decodes systemd's \xNN escapes. If the kubelet and the
 * runtime use different cgroup drivers, the name is "NAME.slice:RUNTIME:ID". That becomes
 * "RUNTIME-ID".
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

static bool fits(const struct cgroup_pattern *pattern, const char *leaf, char id[ID_SIZE])
{
    if (!starts_with(leaf, pattern->prefix) ||
        !ends_with(leaf + strlen(pattern->prefix), pattern->suffix))
        return false;
    format_into(id, ID_SIZE, "%s", leaf + (pattern->whole_name ? 0 : strlen(pattern->prefix)));
    id[strlen(id) -
       strlen(!*pattern->suffix && ends_with(id, ".scope") ? ".scope" : pattern->suffix)] = '\0';
    if (pattern->hex_id)
        return strlen(id) == HEX_ID_LENGTH && strspn(id, "0123456789abcdef") == HEX_ID_LENGTH;
    return *id && (!pattern->is_id || pattern->is_id(id));
}

const struct cgroup_pattern *match_container_path(const char *path, char id[ID_SIZE])
{
    char leaf[ID_SIZE], above[PATH_MAX];
    plain_leaf(path, leaf);
    FORMAT(above, "%.*s", (int)MAX(path_leaf(path) - path - 1, 0), path);
    array_each(pattern, patterns)
        if (fits(pattern, leaf, id) && (!pattern->below || strstr(above, pattern->below)))
            return pattern->runtime ? pattern : NULL;
    array_each(pattern, parent_patterns) {
        if (ends_with(above, pattern->below) && fits(pattern, leaf, id))
            return pattern;
    }
    return NULL;
}

const struct cgroup_pattern *match_container_by_init(const char *path, char id[ID_SIZE])
{
    static const struct cgroup_pattern bare = {RUNTIME(UNKNOWN), .identify = identify_bare};
    plain_leaf(path, id);
    /*
     * A systemd unit with a pid namespace is not a container. A service may sandbox itself, and a
     * login session or an application may start a sandbox.
     */
    return ends_with(id, ".service") || ends_with(id, ".scope") || ends_with(id, ".slice") ? NULL
                                                                                           : &bare;
}
