/* Where each runtime keeps its containers' names: its files first, its socket last. */

#include "backends/cgroup/runtimes/runtimes.h"
#include "backends/common/mounts.h"
#include "backends/common/users.h"
#include "backends/process/columns.h"
#include "util/parse.h"
#include "util/path.h"

static void note_failure(struct inquiry *inquiry, const char *path, int error)
{
    /* A refusal or a fault says more than a file that is not there. */
    int weight = error == -ENOENT ? 1 : 2;
    const char *why = error == -EBADMSG ? "it is incomplete or not what was expected"
                      : error == -EFBIG ? "it is larger than 16 MiB"
                      : error == -E2BIG
                          ? "it has so many values that parsing would take over 256 MiB"
                      : error == CALL_TIMED_OUT || error == -ETIMEDOUT ? "it does not answer"
                                                                       : strerror(-error);
    if (weight <= inquiry->reason_weight)
        return;
    inquiry->reason_weight = weight;
    if (error == -EACCES)
        FORMAT(inquiry->reason, "names need root, or the right to use the runtime's socket");
    else if (error == -ENOENT)
        FORMAT(inquiry->reason, "no runtime's file or socket knows the id");
    else
        FORMAT(inquiry->reason, "cannot read %s: %s", path, why);
}

static bool consult(struct inquiry *inquiry, timed_call_fn *read, const char *format, ...)
    PRINTF_LIKE(3);

static bool consult(struct inquiry *inquiry, timed_call_fn *read, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_ARGUMENTS(path, format);

    struct catalogue *catalogue = catalogue_open(inquiry->catalogues, inquiry->ctx, read, path);
    if (catalogue_find(catalogue, inquiry->id, &inquiry->found) &&
        inquiry->found.of[IDENTITY_NAME]) {
        inquiry->source = catalogue;
        return true;
    }
    inquiry->pending |= catalogue->result == CALL_TIMED_OUT;
    note_failure(inquiry, path, catalogue->result < 0 ? catalogue->result : -ENOENT);
    return false;
}

/* A rootless container's owner, from the user-UID.slice in its path. */
static bool owner_of(const struct inquiry *inquiry, uint64_t *uid)
{
    const char *slice = strstr(inquiry->path, "/user-");
    return slice && scan_literal(&slice, "/user-") && scan_u64(&slice, uid);
}

static bool home_of(const struct inquiry *inquiry, char home[PATH_MAX])
{
    uint64_t uid;
    return owner_of(inquiry, &uid) && user_home(inquiry->ctx, uid, home, PATH_MAX);
}

static bool ask_engine(struct inquiry *inquiry, const char *variable, const char *socket)
{
    const char *host = inquiry->ctx->root->live ? getenv(variable) : NULL;
    uint64_t uid;
    if (host && starts_with(host, "unix:///") &&
        consult(inquiry, read_engine_socket, "%s", host + strlen("unix://")))
        return true;
    if (owner_of(inquiry, &uid))
        return consult(inquiry, read_engine_socket, "/run/user/%lu/%s", (unsigned long)uid, socket);
    return consult(inquiry, read_engine_socket, "/run/%s", socket);
}

/* Turns a directory of a file system into a path, through a mount of it that we can see. */
static bool locate(const struct sysroot *root, uint64_t device, const char *directory,
                   char path[PATH_MAX])
{
    struct buffer text = {0};
    struct mount mount;
    bool found = false;
    mounts_read(root, &text);
    for (char *cursor = text.bytes; !found && mount_next(&cursor, &mount);) {
        found = mount.device == device && path_within(directory, mount.root);
        if (found)
            format_into(path, PATH_MAX, "%s%s", equals(mount.point, "/") ? "" : mount.point,
                        directory + (equals(mount.root, "/") ? 0 : strlen(mount.root)));
    }
    buffer_free(&text);
    return found;
}

/* Wherever the data root is, Docker mounts ROOT/containers/ID/hostname into the container. */
static bool consult_mounted_root(struct inquiry *inquiry)
{
    const struct sysroot *root = inquiry->ctx->root;
    char path[PATH_MAX], wanted[ID_SIZE + 16];
    struct buffer text = {0};
    struct mount mount;
    char *end = NULL;
    FORMAT(wanted, "/containers/%s/", inquiry->id);
    file_read_all(root->proc, FORMAT(path, "%d/mountinfo", inquiry->resident.pid), &text,
                  FILE_SIZE_LIMIT);
    for (char *cursor = text.bytes; !end && mount_next(&cursor, &mount);)
        end = strstr(mount.root, wanted);
    bool found = false;
    if (end) {
        end[strlen(wanted) - 1] = '\0';
        found = consult(inquiry, read_docker_config, "%s/config.v2.json",
                        locate(root, mount.device, mount.root, path) ? path : mount.root);
    }
    buffer_free(&text);
    return found;
}

static bool consult_docker_root(struct inquiry *inquiry, const char *base, const char *rest)
{
    return consult(inquiry, read_docker_config, "%s%s/containers/%s/config.v2.json", base, rest,
                   inquiry->id);
}

static bool consult_docker_files(struct inquiry *inquiry)
{
    char home[PATH_MAX];
    if (consult_docker_root(inquiry, "/var/lib/docker", "") || consult_mounted_root(inquiry))
        return true;
    struct identity daemon = {0};
    catalogue_find(catalogue_open(inquiry->catalogues, inquiry->ctx, read_docker_daemon,
                                  "/etc/docker/daemon.json"),
                   "", &daemon);
    bool found =
        (daemon.of[IDENTITY_NAME] && consult_docker_root(inquiry, daemon.of[IDENTITY_NAME], "")) ||
        (home_of(inquiry, home) && consult_docker_root(inquiry, home, "/.local/share/docker"));
    identity_clear(&daemon);
    return found;
}

bool identify_docker(struct inquiry *inquiry)
{
    bool found = consult_docker_files(inquiry) || ask_engine(inquiry, "DOCKER_HOST", "docker.sock");
    if (found)
        inquiry->runtime = "docker";
    return found;
}

/* The value of an option of the container's conmon, which any user can read. */
static bool conmon_option(const struct inquiry *inquiry, const char *option, char value[PATH_MAX])
{
    const struct row *conmon =
        table_find_id(sample_latest(inquiry->ctx, &process_spec), (uint64_t)inquiry->resident.ppid);
    const char *command = conmon ? row_string(conmon, PROCESS_COMMAND) : "";
    const char *at = strstr(command, inquiry->id) ? strstr(command, option) : NULL;
    if (at)
        at += strlen(option);
    return at && scan_word(&at, value, PATH_MAX);
}

static bool consult_store(struct inquiry *inquiry, const char *base, const char *rest)
{
    return consult(inquiry, read_container_store, "%s%s/containers.json", base, rest) ||
           consult(inquiry, read_container_store, "%s%s/volatile-containers.json", base, rest);
}

/* Podman and CRI-O share their storage. conmon's bundle is STORE/ID/userdata. */
static bool consult_stores(struct inquiry *inquiry)
{
    static const char *const drivers[] = {"/overlay-containers", "/vfs-containers",
                                          "/btrfs-containers", "/zfs-containers"};
    char path[PATH_MAX], store[PATH_MAX + 64];
    char *id = conmon_option(inquiry, " -b ", path) ? strstr(path, inquiry->id) : NULL;
    if (id && id > path) {
        id[-1] = '\0';
        if (consult_store(inquiry, path, ""))
            return true;
    }
    if (home_of(inquiry, path))
        FORMAT(store, "%s/.local/share/containers/storage", path);
    else
        FORMAT(store, "/var/lib/containers/storage");
    array_each(driver, drivers)
        if (consult_store(inquiry, store, *driver))
            return true;
    return false;
}

/* The name that it was started with: it misses a rename, but needs no permission. */
static bool consult_conmon(struct inquiry *inquiry)
{
    char name[PATH_MAX];
    if (!conmon_option(inquiry, " -n ", name))
        return false;
    identity_clear(&inquiry->found);
    inquiry->found.of[IDENTITY_NAME] = xstrdup(name);
    return true;
}

bool identify_podman(struct inquiry *inquiry)
{
    return consult_stores(inquiry) || ask_engine(inquiry, "CONTAINER_HOST", "podman/podman.sock") ||
           consult_conmon(inquiry);
}

static bool consult_kubelet(struct inquiry *inquiry)
{
    return consult(inquiry, read_kubelet_links, "/var/log/containers");
}

/* CRI-O's names are "k8s_CONTAINER_POD_NAMESPACE_UID_ATTEMPT". */
bool identify_crio(struct inquiry *inquiry)
{
    static const enum identity_part parts[] = {IDENTITY_NAME, IDENTITY_POD, IDENTITY_NAMESPACE};
    if (!consult_stores(inquiry) && !consult_kubelet(inquiry) && !consult_conmon(inquiry))
        return false;
    char copy[1024], *rest = FORMAT(copy, "%s", inquiry->found.of[IDENTITY_NAME]);
    if (!equals(strsep(&rest, "_"), "k8s"))
        return true;
    for (size_t i = 0; i < COUNT_OF(parts) && rest; i++) {
        free(inquiry->found.of[parts[i]]);
        inquiry->found.of[parts[i]] = xstrdup(strsep(&rest, "_"));
    }
    return true;
}

#define TASKS "containerd/io.containerd.runtime.v2.task"

static bool consult_bundles(struct inquiry *inquiry)
{
    /* With the cgroupfs driver, the namespace is the cgroup above. */
    char above[PATH_MAX];
    FORMAT(above, "%.*s", (int)MAX(path_leaf(inquiry->path) - inquiry->path - 1, 0), inquiry->path);
    const char *const places[][2] = {{"/run", "k8s.io"},
                                     {"/run/k3s", "k8s.io"},
                                     {"/run", "default"},
                                     {"/run", path_leaf(above)}};
    array_each(place, places) {
        if (consult(inquiry, read_bundle_config, "%s/" TASKS "/%s/%s/config.json", (*place)[0],
                    (*place)[1], inquiry->id)) {
            inquiry->runtime = "containerd";
            return true;
        }
    }
    return false;
}

bool identify_containerd(struct inquiry *inquiry)
{
    return consult_bundles(inquiry) || consult_kubelet(inquiry);
}

bool identify_any(struct inquiry *inquiry)
{
    if (strstr(inquiry->path, "kubepods"))
        return consult_bundles(inquiry) || identify_docker(inquiry) || consult_kubelet(inquiry);
    return identify_docker(inquiry) || consult_bundles(inquiry);
}

/*
 * runc and ctr name the cgroup after the id unless told otherwise, so the path will do if all else
 * fails.
 */
bool identify_bare(struct inquiry *inquiry)
{
    const struct row *parent =
        table_find_id(sample_latest(inquiry->ctx, &process_spec), (uint64_t)inquiry->resident.ppid);
    const char *id = inquiry->id;
    char pid[16];
    inquiry->id = FORMAT(pid, "%d", inquiry->resident.pid);
    if (consult(inquiry, read_runc_state, "/run/runc"))
        inquiry->runtime = "runc";
    else if (parent && starts_with(row_string(parent, PROCESS_NAME), "containerd-shim"))
        inquiry->runtime = "containerd";
    inquiry->id = id;
    inquiry->source = NULL;
    if (!inquiry->found.of[IDENTITY_NAME])
        inquiry->found.of[IDENTITY_NAME] = xstrdup(id);
    return true;
}
