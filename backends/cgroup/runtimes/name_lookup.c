/* Each runtime's files are searched first, and its socket last. */
#include "backends/cgroup/runtimes/name_lookup.h"

#include "backends/common/mounts.h"
#include "backends/common/users.h"
#include "backends/process/columns.h"
#include "util/parse.h"
#include "util/path.h"

/* Finds the owner of a rootless container, from the user-UID.slice in its cgroup's path. */
static bool owner_of(const struct name_lookup *lookup, uint64_t *uid)
{
    const char *slice = strstr(lookup->path, "/user-");
    return slice && scan_literal(&slice, "/user-") && scan_u64(&slice, uid);
}

static void explain_failure(struct name_lookup *lookup, const char *path, int error)
{
    struct reason *reason = &lookup->reason;
    uint64_t uid;
    if (error == -EACCES) /* no group gives access to the socket of a rootless runtime */
        explain_names_denied(owner_of(lookup, &uid) ? NULL : lookup->runtime->socket_group, reason);
    else if (error == -ENOENT)
        reason_set(reason, REASON_UNREADABLE, "no runtime's file or socket lists this id");
    else if (error == -EBADMSG)
        reason_set(reason, REASON_UNREADABLE,
                   "cannot read %s: it is incomplete or has an unknown format", path);
    else if (error == -EFBIG)
        reason_set(reason, REASON_LIMIT, "cannot read %s: it is larger than %zu MiB", path,
                   METADATA_LIMIT >> 20);
    else if (error == -E2BIG)
        reason_set(reason, REASON_LIMIT,
                   "cannot read %s: it has so many values that parsing would take over %zu MiB",
                   path, PARSED_LIMIT >> 20);
    else if (error == CALL_TIMED_OUT || error == -ETIMEDOUT)
        reason_set(reason, REASON_TIMED_OUT, "cannot read %s: it does not answer", path);
    else
        reason_set(reason, is_shortage(error) ? REASON_LIMIT : REASON_UNREADABLE,
                   "cannot read %s: %s", path, strerror(-error));
}

/* Most places do not exist on a given machine, so any other error is the more useful reason. */
static void note_failure(struct name_lookup *lookup, const char *path, int error)
{
    int weight = error == -ENOENT ? 1 : 2;
    if (weight > lookup->reason_weight) {
        lookup->reason_weight = weight;
        explain_failure(lookup, path, error);
    }
}

static bool search_source(struct name_lookup *lookup, timed_call_fn *read, const char *format, ...)
    PRINTF_LIKE(3);

static bool search_source(struct name_lookup *lookup, timed_call_fn *read, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_ARGUMENTS(path, format);

    struct name_source *source = name_cache_get(lookup->cache, lookup->ctx, read, path);
    if (name_source_find(source, lookup->id, &lookup->found) && lookup->found.of[IDENTITY_NAME]) {
        lookup->source = source;
        return true;
    }
    lookup->pending |= source->result == CALL_TIMED_OUT;
    note_failure(lookup, path, source->result < 0 ? source->result : -ENOENT);
    return false;
}

static bool home_of(const struct name_lookup *lookup, char home[PATH_MAX])
{
    uint64_t uid;
    return owner_of(lookup, &uid) && user_home(lookup->ctx, uid, home, PATH_MAX);
}

static bool search_api_socket(struct name_lookup *lookup, const struct runtime *runtime)
{
    const char *host = lookup->ctx->root->live ? getenv(runtime->socket_variable) : NULL;
    uint64_t uid;
    if (host && starts_with(host, "unix:///") &&
        search_source(lookup, read_api_socket, "%s", host + strlen("unix://")))
        return true;
    if (owner_of(lookup, &uid))
        return search_source(lookup, read_api_socket, "/run/user/%lu/%s", (unsigned long)uid,
                             runtime->socket);
    return search_source(lookup, read_api_socket, "/run/%s", runtime->socket);
}

/*
 * Finds the path of a directory that is given relative to its own file system. This needs a mount
 * of that file system that hwtop can see.
 */
static bool find_mounted_path(const struct sysroot *root, uint64_t device, const char *directory,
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

/*
 * Finds Docker's data root from the container's mounts: Docker always mounts
 * DATA_ROOT/containers/ID/hostname into the container.
 */
static bool search_mounted_root(struct name_lookup *lookup)
{
    const struct sysroot *root = lookup->ctx->root;
    char path[PATH_MAX], wanted[ID_SIZE + 16];
    struct buffer text = {0};
    struct mount mount;
    char *end = NULL;
    FORMAT(wanted, "/containers/%s/", lookup->id);
    file_read_all(root->proc, FORMAT(path, "%d/mountinfo", lookup->oldest.living_thread), &text,
                  FILE_SIZE_LIMIT);
    for (char *cursor = text.bytes; !end && mount_next(&cursor, &mount);)
        end = strstr(mount.root, wanted);
    bool found = false;
    if (end) {
        end[strlen(wanted) - 1] = '\0';
        found = search_source(lookup, read_docker_config, "%s/config.v2.json",
                              find_mounted_path(root, mount.device, mount.root, path) ? path
                                                                                      : mount.root);
    }
    buffer_free(&text);
    return found;
}

static bool search_docker_root(struct name_lookup *lookup, const char *base, const char *rest)
{
    return search_source(lookup, read_docker_config, "%s%s/containers/%s/config.v2.json", base,
                         rest, lookup->id);
}

static bool search_docker_files(struct name_lookup *lookup)
{
    char home[PATH_MAX];
    if (search_docker_root(lookup, "/", runtimes[RUNTIME_DOCKER].folder) ||
        search_mounted_root(lookup))
        return true;
    struct identity daemon = {0};
    name_source_find(
        name_cache_get(lookup->cache, lookup->ctx, read_docker_daemon, "/etc/docker/daemon.json"),
        "", &daemon);
    bool found =
        (daemon.of[IDENTITY_NAME] && search_docker_root(lookup, daemon.of[IDENTITY_NAME], "")) ||
        (home_of(lookup, home) && search_docker_root(lookup, home, "/.local/share/docker"));
    identity_clear(&daemon);
    return found;
}

bool identify_docker(struct name_lookup *lookup)
{
    bool found =
        search_docker_files(lookup) || search_api_socket(lookup, &runtimes[RUNTIME_DOCKER]);
    if (found)
        lookup->runtime = &runtimes[RUNTIME_DOCKER];
    return found;
}

/*
 * Reads an option from the command line of conmon, the container's monitor process. Any user can
 * read that command line.
 */
static bool conmon_option(const struct name_lookup *lookup, const char *option,
                          char value[PATH_MAX])
{
    const struct row *conmon =
        table_find_id(sample_latest(lookup->ctx, &process_spec), (uint64_t)lookup->oldest.ppid);
    const char *command = conmon ? row_string(conmon, PROCESS_COMMAND) : "";
    const char *at = strstr(command, lookup->id) ? strstr(command, option) : NULL;
    if (at)
        at += strlen(option);
    return at && scan_word(&at, value, PATH_MAX);
}

static bool search_store(struct name_lookup *lookup, const char *base, const char *rest)
{
    return search_source(lookup, read_container_store, "%s%s/containers.json", base, rest) ||
           search_source(lookup, read_container_store, "%s%s/volatile-containers.json", base, rest);
}

/* Podman and CRI-O use the same storage. conmon's option -b is STORE/ID/userdata. */
static bool search_stores(struct name_lookup *lookup)
{
    static const char *const drivers[] = {"/overlay-containers", "/vfs-containers",
                                          "/btrfs-containers", "/zfs-containers"};
    char path[PATH_MAX], store[PATH_MAX + 64];
    char *id = conmon_option(lookup, " -b ", path) ? strstr(path, lookup->id) : NULL;
    if (id && id > path) {
        id[-1] = '\0';
        if (search_store(lookup, path, ""))
            return true;
    }
    if (home_of(lookup, path))
        FORMAT(store, "%s/.local/share/containers/storage", path);
    else
        FORMAT(store, "/%s", runtimes[RUNTIME_PODMAN].folder);
    array_each(driver, drivers)
        if (search_store(lookup, store, *driver))
            return true;
    return false;
}

/*
 * conmon has the name that the container was started with. This misses a rename, but needs no
 * permission.
 */
static bool search_conmon(struct name_lookup *lookup)
{
    char name[PATH_MAX];
    if (!conmon_option(lookup, " -n ", name))
        return false;
    identity_clear(&lookup->found);
    lookup->found.of[IDENTITY_NAME] = xstrdup(name);
    return true;
}

bool identify_podman(struct name_lookup *lookup)
{
    return search_stores(lookup) || search_api_socket(lookup, &runtimes[RUNTIME_PODMAN]) ||
           search_conmon(lookup);
}

static bool search_kubelet(struct name_lookup *lookup)
{
    return search_source(lookup, read_kubelet_links, "/var/log/containers");
}

/* CRI-O's names are "k8s_CONTAINER_POD_NAMESPACE_UID_ATTEMPT". */
bool identify_crio(struct name_lookup *lookup)
{
    static const enum identity_part parts[] = {IDENTITY_NAME, IDENTITY_POD, IDENTITY_NAMESPACE};
    if (!search_stores(lookup) && !search_kubelet(lookup) && !search_conmon(lookup))
        return false;
    char copy[1024], *rest = FORMAT(copy, "%s", lookup->found.of[IDENTITY_NAME]);
    if (!equals(strsep(&rest, "_"), "k8s"))
        return true;
    for (size_t i = 0; i < COUNT_OF(parts) && rest; i++) {
        free(lookup->found.of[parts[i]]);
        lookup->found.of[parts[i]] = xstrdup(strsep(&rest, "_"));
    }
    return true;
}

#define TASKS "io.containerd.runtime.v2.task"

/*
 * A shim runs in the bundle of its first container, beside the other bundles. That finds the state
 * folder of any containerd.
 */
static bool search_beside_shim(struct name_lookup *lookup)
{
    char link[32], bundle[PATH_MAX];
    link_read(lookup->ctx->root->proc, FORMAT(link, "%d/cwd", lookup->oldest.ppid), bundle,
              sizeof bundle);
    return strstr(bundle, "/io.containerd.runtime.") &&
           search_source(lookup, read_bundle_config, "%.*s%s/config.json",
                         (int)(path_leaf(bundle) - bundle), bundle, lookup->id);
}

static bool search_bundles(struct name_lookup *lookup)
{
    /* With the cgroupfs driver, the parent cgroup is named after the containerd namespace. */
    char above[PATH_MAX];
    FORMAT(above, "%.*s", (int)MAX(path_leaf(lookup->path) - lookup->path - 1, 0), lookup->path);
    const char *folder = runtimes[RUNTIME_CONTAINERD].folder;
    const char *const places[][2] = {{folder, "k8s.io"},
                                     {"run/k3s/containerd", "k8s.io"}, /* RKE2 too */
                                     {"run/k0s/containerd", "k8s.io"},
                                     {"var/snap/microk8s/common/run/containerd", "k8s.io"},
                                     {"var/snap/k8s/common/run/containerd", "k8s.io"},
                                     {folder, "default"},
                                     {folder, path_leaf(above)}};
    bool found = search_beside_shim(lookup);
    for (size_t i = 0; i < COUNT_OF(places) && !found; i++)
        found = search_source(lookup, read_bundle_config, "/%s/" TASKS "/%s/%s/config.json",
                              places[i][0], places[i][1], lookup->id);
    if (found)
        lookup->runtime = &runtimes[RUNTIME_CONTAINERD];
    return found;
}

bool identify_containerd(struct name_lookup *lookup)
{
    return search_bundles(lookup) || search_kubelet(lookup);
}

bool identify_any(struct name_lookup *lookup)
{
    if (strstr(lookup->path, "kubepods"))
        return search_bundles(lookup) || identify_docker(lookup) || search_kubelet(lookup);
    return identify_docker(lookup) || search_bundles(lookup);
}

/* The oldest process's command line. NULL if it is still to be read, and empty without a process.
 */
static const char *oldest_command(struct name_lookup *lookup)
{
    const struct row *oldest =
        table_find_id(sample_latest(lookup->ctx, &process_spec), (uint64_t)lookup->oldest.pid);
    lookup->pending = oldest && !row_has(oldest, PROCESS_COMMAND);
    return lookup->pending ? NULL : oldest ? row_string(oldest, PROCESS_COMMAND) : "";
}

/* People know a job by its number, which its step daemons show: "slurmstepd: [123.batch]". */
bool identify_slurm(struct name_lookup *lookup)
{
    const char *at = oldest_command(lookup);
    uint64_t job;
    if (at && scan_literal(&at, "slurmstepd: [") && scan_u64(&at, &job))
        lookup->found.of[IDENTITY_NAME] = xformat("job_%llu", (unsigned long long)job);
    return at != NULL;
}

/* "kvm -id 100 -name web,debug-threads=on", or "-name guest=web" */
bool identify_qemu(struct name_lookup *lookup)
{
    const char *command = oldest_command(lookup);
    const char *name = command ? strstr(command, " -name ") : NULL;
    if (name && scan_literal(&name, "-name ")) {
        scan_literal(&name, "guest=");
        int length = (int)MIN(strcspn(name, ", "), ID_SIZE);
        lookup->found.of[IDENTITY_NAME] = length ? xformat("%.*s", length, name) : NULL;
    }
    return command != NULL;
}

/*
 * By default, runc and ctr name the cgroup after the container. So the cgroup's name is used if
 * runc's state files do not list the container.
 */
bool identify_bare(struct name_lookup *lookup)
{
    const struct row *parent =
        table_find_id(sample_latest(lookup->ctx, &process_spec), (uint64_t)lookup->oldest.ppid);
    const char *id = lookup->id;
    char pid[16];
    lookup->id = FORMAT(pid, "%d", lookup->oldest.pid);
    if (search_source(lookup, read_runc_state, "/%s", runtimes[RUNTIME_RUNC].folder))
        lookup->runtime = &runtimes[RUNTIME_RUNC];
    else if (parent && starts_with(row_string(parent, PROCESS_NAME), "containerd-shim"))
        lookup->runtime = &runtimes[RUNTIME_CONTAINERD];
    lookup->id = id;
    lookup->source = NULL;
    if (!lookup->found.of[IDENTITY_NAME])
        lookup->found.of[IDENTITY_NAME] = xstrdup(id);
    return true;
}
