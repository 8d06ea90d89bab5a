/*
 * Finds the remote mounts. The host's are in its mount table. Every NFS and FUSE file system also
 * has an entry in /sys/class/bdi, whatever its namespace. So hwtop searches the processes for other
 * namespaces only if that folder has an entry that the host's table lacks.
 */
#include <fcntl.h>

#include "backends/cgroup/columns.h"
#include "backends/common/text_limits.h"
#include "backends/process/columns.h"
#include "backends/remote/mounts.h"
#include "model/key_map.h"
#include "util/parse.h"

#define UNWATCHED_PERIOD (5 * SECOND)
/* A device can stay unfound: it was unmounted lazily, or its processes are hidden. */
#define SEARCH_AGAIN_PERIOD (60 * SECOND)
#define SEARCH_TIME (20 * MILLISECOND) /* in one sample */

typedef VECTOR(uint64_t) device_vector;

enum remote_kind remote_kind_of(const char *type)
{
    /* These serve a desktop or a container runtime, and hold nobody's data. */
    static const char ignored[] = "fuse.gvfsd-fuse,fuse.lxcfs,fuse.portal,fuse.snapfuse";
    if (has_option("nfs,nfs4", type))
        return REMOTE_NFS;
    if (equals(type, "lustre"))
        return REMOTE_LUSTRE;
    bool is_fuse = has_option("fuse,fuseblk", type) || starts_with(type, "fuse.") ||
                   starts_with(type, "fuseblk.");
    return is_fuse && !has_option(ignored, type) ? REMOTE_FUSE : NOT_REMOTE;
}

const char *remote_kind_name(enum remote_kind kind)
{
    return kind == REMOTE_NFS ? "nfs" : kind == REMOTE_LUSTRE ? "lustre" : "fuse";
}

static int read_whole_file(const char *path, struct buffer *answer)
{
    return file_read_all(AT_FDCWD, path, answer, FILE_SIZE_LIMIT);
}

int read_mount_file(const struct sample_context *ctx, int pid, const char *name,
                    struct buffer *text)
{
    char process[NUMBER_SIZE];
    if (pid)
        FORMAT(process, "%d", pid);
    else /* as in mounts_open() */
        FORMAT(process, "%s",
               !ctx->root->live && file_exists(ctx->root->proc, "1/mountinfo") ? "1" : "self");
    char *path = xformat("%s/proc/%s/%s", ctx->root->prefix, process, name);
    buffer_clear(text);
    int result = timed_call_run(ctx->timed_calls, read_whole_file, path, text);
    free(path);
    return result;
}

void remote_mount_free(struct remote_mount *mount)
{
    row_unref(mount->row);
    free(mount->point);
}

/* The sources are "SERVER:/EXPORT" for NFS, and "NIDS:/NAME" or "NIDS:/NAME/FOLDER" for Lustre. */
static void set_server(struct row *row, enum remote_kind kind, const struct mount *line)
{
    char server[256];
    const char *path = strstr(line->source, ":/"), *subtype = strchr(line->type, '.');
    if (kind == REMOTE_FUSE || !path)
        FORMAT(server, "%s", subtype ? subtype + 1 : line->source);
    else if (kind == REMOTE_NFS)
        FORMAT(server, "%.*s", (int)(path - line->source), line->source);
    else
        FORMAT(server, "%.*s", (int)strcspn(path + 2, "/"), path + 2);
    row_set_string(row, REMOTE_SERVER, server);
}

static void describe(struct remote_mount *mount, const struct mount *line, struct key owner,
                     const struct sample_context *ctx)
{
    char number[NUMBER_SIZE];
    const struct row *member = table_find(sample_latest(ctx, &member_spec), owner);
    struct row *row = row_edit(&mount->row);
    free(mount->point);
    mount->point = xstrdup(line->point);
    mount->owner = owner;
    mount->is_whole = equals(line->root, "/");
    mount->is_found = true;
    row_set_name(row, REMOTE_POINT, line->point);
    row_set_name(row, REMOTE_TYPE, line->type);
    row_set_name(row, REMOTE_SOURCE, line->source);
    row_set_text(row, REMOTE_CONTAINER, member ? row_text(member, MEMBER_CONTAINER) : NULL);
    row_set_string(row, REMOTE_DEVICE_NUMBER,
                   FORMAT(number, "%u:%u", (unsigned)(line->device >> 32), (unsigned)line->device));
    set_server(row, mount->kind, line);
}

static void add_mount(remote_mount_vector *mounts, const struct mount *line, struct key owner,
                      const struct sample_context *ctx)
{
    enum remote_kind kind = remote_kind_of(line->type);
    /* A Lustre server mounts its own disks with the same type. */
    if (!kind || (kind == REMOTE_LUSTRE && !strstr(line->source, ":/")))
        return;
    /* A later mount on the same point hides the earlier one, also in mountstats. */
    vector_each(other, mounts)
        if (other->is_found && key_equal(other->owner, owner) && equals(other->point, line->point))
            other->is_found = false;

    /* The kernel gives the number of an unmounted file system to the next one. */
    struct key key = {line->device, kind};
    size_t at = vector_lower_bound(mounts, &line->device, compare_u64s);
    struct remote_mount *mount = find_mount(mounts, line->device);
    if (mount && mount->kind != kind) {
        remote_mount_free(mount);
        vector_remove(mounts, at);
        mount = NULL;
    }
    if (!mount)
        vector_insert(mounts, at,
                      (struct remote_mount){line->device, kind, row_new(&remote_mount_spec, key)});
    mount = &mounts->items[at];
    if (!mount->is_found ||
        (key_equal(mount->owner, owner) && !mount->is_whole && equals(line->root, "/")))
        describe(mount, line, owner, ctx);
}

static void read_host_mounts(struct discovery *discovery, remote_mount_vector *mounts,
                             const struct sample_context *ctx)
{
    struct buffer text = {0};
    struct mount line;
    int result = read_mount_file(ctx, 0, "mountinfo", &text);
    if (result == CALL_TIMED_OUT) {
        file_close(&discovery->mountinfo); /* so that the next check reads it again */
    } else {
        vector_each(mount, mounts)
            mount->is_found &= mount->owner.id != 0;
        discovery->host_devices.count = 0;
        for (char *cursor = text.bytes; mount_next(&cursor, &line);) {
            vector_push(&discovery->host_devices, line.device);
            add_mount(mounts, &line, (struct key){0}, ctx);
        }
        vector_sort(&discovery->host_devices, compare_u64s);
    }
    buffer_free(&text);
}

/* File systems without a block device have the major number 0. */
static void add_device(void *devices, const char *name, unsigned char type)
{
    uint64_t minor;
    if (scan_literal(&name, "0:") && scan_u64(&name, &minor) && !*name)
        vector_push((device_vector *)devices, minor);
}

/* A hash of the devices that no known mount accounts for; 0 if there is none. */
static uint64_t missing_devices(const struct discovery *discovery,
                                const remote_mount_vector *mounts, const device_vector *devices)
{
    uint64_t hash = 0;
    vector_each(device, devices) {
        const struct remote_mount *mount = find_mount(mounts, *device);
        if (!(mount && mount->is_found) &&
            !vector_search(&discovery->host_devices, device, compare_u64s))
            hash += hash_bytes(device, sizeof *device);
    }
    return hash;
}

/* Whether the process is the first that the search has met in its mount namespace. */
static bool is_in_new_namespace(struct key_map *seen, int proc, const char *process)
{
    char path[48], link[64];
    if (link_read(proc, FORMAT(path, "%s/ns/mnt", process), link, sizeof link) <= 0)
        return false;
    struct key key = {hash_string(link)};
    if (key_map_get(seen, key))
        return false;
    key_map_put(seen, key, seen);
    return true;
}

static void search_namespaces(struct discovery *discovery, remote_mount_vector *mounts,
                              const device_vector *devices, const struct sample_context *ctx)
{
    const struct table *processes = sample_latest(ctx, &process_spec);
    int64_t deadline_ns = monotonic_ns() + SEARCH_TIME;
    struct key_map seen = {0};
    struct buffer text = {0};
    size_t at = table_lower_bound(processes, (struct key){(uint64_t)discovery->search_from});
    discovery->search_from = 0;
    is_in_new_namespace(&seen, ctx->root->proc, ctx->root->live ? "self" : "1");
    for (; at < table_size(processes) && !discovery->search_from; at++) {
        const struct row *process = processes->rows.items[at];
        char name[NUMBER_SIZE];
        struct mount line;
        int pid = (int)process->key.id;
        if (!row_number(process, PROCESS_KERNEL_THREAD) &&
            is_in_new_namespace(&seen, ctx->root->proc, FORMAT(name, "%d", pid)) &&
            read_mount_file(ctx, pid, "mountinfo", &text) == 0) {
            for (char *cursor = text.bytes; mount_next(&cursor, &line);)
                if (!vector_search(&discovery->host_devices, &line.device, compare_u64s))
                    add_mount(mounts, &line, process->key, ctx);
            if (!missing_devices(discovery, mounts, devices))
                break;
        }
        if (monotonic_ns() > deadline_ns)
            discovery->search_from = pid + 1;
    }
    discovery->searched_for = missing_devices(discovery, mounts, devices);
    discovery->searched_ns = ctx->snapshot->time_ns;
    key_map_free(&seen);
    buffer_free(&text);
}

static bool has_lost_owner(const struct remote_mount *mount, const struct sample_context *ctx)
{
    const struct row *owner = table_find(sample_latest(ctx, &process_spec), mount->owner);
    return mount->owner.id && (!owner || process_has_ended(owner) || mount->has_left_owner);
}

void discover_mounts(struct discovery *discovery, remote_mount_vector *mounts,
                     const struct sample_context *ctx)
{
    bool is_urgent = discovery->search_from;
    vector_each(mount, mounts)
        is_urgent |= has_lost_owner(mount, ctx);
    int64_t period_ns = sample_wants(ctx, &remote_mount_spec) ? SECOND : UNWATCHED_PERIOD;
    if (!sample_due(ctx, &discovery->checked_ns, is_urgent ? 0 : period_ns))
        return;

    device_vector devices = {0};
    directory_visit(ctx->root->fd, "sys/class/bdi", add_device, &devices);
    vector_sort(&devices, compare_u64s);
    if (mounts_changed(ctx->root, discovery->mountinfo)) {
        if (discovery->mountinfo < 0)
            discovery->mountinfo = mounts_open(ctx->root);
        read_host_mounts(discovery, mounts, ctx);
    }
    vector_each(mount, mounts) {
        bool is_unmounted = mount->owner.id && mount->kind != REMOTE_LUSTRE &&
                            !vector_search(&devices, &mount->device, compare_u64s);
        mount->is_found &= !is_unmounted && !has_lost_owner(mount, ctx);
        mount->has_left_owner = false;
    }

    uint64_t missing = missing_devices(discovery, mounts, &devices);
    discovery->searched_for = missing ? discovery->searched_for : 0;
    if (!missing)
        discovery->search_from = 0;
    else if (missing != discovery->searched_for || discovery->search_from ||
             ctx->snapshot->time_ns - discovery->searched_ns >= SEARCH_AGAIN_PERIOD)
        search_namespaces(discovery, mounts, &devices, ctx);
    vector_free(&devices);

    for (size_t i = mounts->count; i--;) {
        if (!mounts->items[i].is_found) {
            remote_mount_free(&mounts->items[i]);
            vector_remove(mounts, i);
        }
    }
}
