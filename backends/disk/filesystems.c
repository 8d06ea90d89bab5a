/* The `filesystems` table. statvfs can hang on a network mount, so it is a timed call. */
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "backends/backend.h"
#include "backends/common/mounts.h"
#include "backends/common/text_limits.h"
#include "backends/disk/ext4_errors.h"

#define UNWATCHED_PERIOD (10 * SECOND)
/* The kernel does not announce it when an error makes a file system read-only. */
#define MOUNTS_PERIOD (5 * SECOND)
#define UNWATCHED_MOUNTS_PERIOD (60 * SECOND)

enum {
    MOUNT,
    TYPE,
    SIZE,
    USED,
    AVAILABLE,
    USABLE,
    USED_SHARE,
    INODES,
    INODES_USED,
    INODE_SHARE,
    READ_ONLY,
    STALE,
    DEVICE
};

// clang-format off
static const struct column columns[] = {
    [MOUNT] = {"mount_point", "MOUNT", KIND_TEXT, UNIT_ID,
        "The mount point; of several, one that shows the whole file system and is writable comes "
        "first",
        "/proc/self/mountinfo", .flags = COLUMN_SEARCHED, .priority = 10, .holds = HOLDS_NAME},
    [TYPE] = {"type", "TYPE", KIND_TEXT, UNIT_ID,
        "The kind of file system", "/proc/self/mountinfo", .flags = COLUMN_SEARCHED, .priority = 4,
        .holds = HOLDS_NAME},
    [SIZE] = {"size_bytes", "SIZE", KIND_GAUGE, UNIT_BYTES,
        "Capacity", "statvfs", .priority = 7},
    [USED] = {"used_bytes", "USED", KIND_GAUGE, UNIT_BYTES,
        "Space in use", "statvfs", .priority = 6},
    [AVAILABLE] = {"available_bytes", "AVAIL", KIND_GAUGE, UNIT_BYTES,
        "Space left for ordinary users", "statvfs", .priority = 8},
    [USABLE] = {"usable_bytes", "USABLE", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    [USED_SHARE] = {"used_percent", "USED%", KIND_SHARE, UNIT_PERCENT,
        "Used space as a share of used plus available space, as in df", "statvfs",
        .scale = 100, .flags = COLUMN_SATURATION, .of = USED, .per = USABLE, .priority = 9},
    [INODES] = {"inodes", "INODES", KIND_GAUGE, UNIT_COUNT,
        "The number of files that the file system can hold", "statvfs",
        "this file system has no fixed number of inodes"},
    [INODES_USED] = {"inodes_used", "FILES", KIND_GAUGE, UNIT_COUNT,
        "The number of files in the file system", "statvfs",
        "this file system has no fixed number of inodes"},
    [INODE_SHARE] = {"inodes_used_percent", "INODE%", KIND_SHARE, UNIT_PERCENT,
        "The share of inodes that are in use", "statvfs",
        "this file system has no fixed number of inodes", .scale = 100, .flags = COLUMN_SATURATION,
        .of = INODES_USED, .per = INODES, .priority = 3},
    [READ_ONLY] = {"read_only", "RO", KIND_GAUGE, UNIT_FLAG,
        "Whether all its mounts are read-only, or the kernel has stopped writes after an error",
        "/proc/self/mountinfo", .priority = 5},
    [STALE] = {"stale", "STALE", KIND_GAUGE, UNIT_FLAG,
        "Whether the file system has stopped answering; its figures are then old", "statvfs"},
    [DEVICE] = {"device", "DEVICE", KIND_TEXT, UNIT_ID,
        "The device or other source that is mounted", "/proc/self/mountinfo",
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 2, .holds = HOLDS_SECRET},
};
// clang-format on

static const struct table_spec spec = {
    .name = "filesystems",
    .help =
        "Each mounted file system that stores data. A file system with several mounts has one row.",
    COLUMNS(columns),
    .order = "mount_point",
    .metrics = {.prefix = "filesystem", .labels = {"mount_point", "device", "type"}},
};

struct filesystem {
    struct row *row;
    int preference;   /* of the mount that the row shows */
    bool is_writable; /* through any of its mounts */
    int result;
};

struct state {
    int mountinfo;
    int result;
    VECTOR(struct filesystem) all;
    int64_t read_ns, mounts_read_ns;
};

static void forget_mounts(struct state *state)
{
    vector_each(filesystem, &state->all)
        row_unref(filesystem->row);
    state->all.count = 0;
}

static void open_filesystems(void *memory, const struct sysroot *root)
{
    ((struct state *)memory)->mountinfo = -1;
}

static void close_filesystems(void *memory)
{
    struct state *state = memory;
    forget_mounts(state);
    vector_free(&state->all);
    file_close(&state->mountinfo);
}

/*
 * statvfs on autofs would trigger the mount. Read-only images are always full, and an overlay
 * repeats the figures of the file system below it.
 */
static bool stores_data(const struct mount *mount)
{
    static const char others[] =
        "autofs,binfmt_misc,bpf,cgroup,cgroup2,configfs,debugfs,devpts,devtmpfs,efivarfs,erofs,"
        "fuse.gvfsd-fuse,fuse.lxcfs,fuse.portal,fuse.snapfuse,fusectl,hugetlbfs,mqueue,nfsd,nsfs,"
        "proc,pstore,ramfs,resctrl,rpc_pipefs,securityfs,selinuxfs,squashfs,sysfs,tracefs";
    if (equals(mount->point, "/"))
        return true;
    if (equals(mount->type, "tmpfs"))
        return !has_option(mount->mount_options, "ro") && !starts_with(mount->point, "/sys/") &&
               !starts_with(mount->point, "/proc/") && !equals(mount->point, "/dev") &&
               !strstr(mount->point, "/containers/") && !strstr(mount->point, "/containerd/") &&
               !strstr(mount->point, "/kubelet/pods/");
    return !has_option(others, mount->type) && !equals(mount->type, "overlay");
}

/*
 * The file system's own options show what the kernel has done after an error. From Linux 6.15,
 * ext4 stays "rw" then, and adds a word.
 */
static bool is_writable(const struct mount *mount)
{
    return !has_option(mount->mount_options, "ro") && !has_option(mount->options, "ro") &&
           !has_option(mount->options, "emergency_ro") && !has_option(mount->options, "shutdown");
}

/* Of a file system's mounts, the first with the highest preference is listed. */
static int preference_of(const struct mount *mount)
{
    return 4 * equals(mount->point, "/") + 2 * equals(mount->root, "/") +
           !has_option(mount->mount_options, "ro");
}

static void add_mount(struct state *state, const struct sample_context *ctx,
                      const struct mount *mount)
{
    struct filesystem *filesystem = NULL;
    vector_each(other, &state->all)
        if (other->row->key.id == mount->device)
            filesystem = other;
    if (!filesystem)
        filesystem = vector_push(&state->all, (struct filesystem){.preference = -1});
    filesystem->is_writable |= is_writable(mount);
    if (preference_of(mount) > filesystem->preference) {
        struct key key = {mount->device, hash_string(mount->point)};
        const struct row *earlier = table_find(sample_latest(ctx, &spec), key);
        row_unref(filesystem->row);
        filesystem->row = earlier ? row_copy(earlier) : row_new(&spec, key);
        filesystem->preference = preference_of(mount);
        row_set_name(filesystem->row, MOUNT, mount->point);
        row_set_name(filesystem->row, TYPE, mount->type);
        row_set_name(filesystem->row, DEVICE, mount->source);
    }
}

static void read_mounts(struct state *state, const struct sample_context *ctx)
{
    struct buffer text = {0};
    mount_vector mounts = {0};
    file_close(&state->mountinfo);
    state->mountinfo = mounts_open(ctx->root);
    state->result = state->mountinfo < 0 ? state->mountinfo
                                         : fd_read_all(state->mountinfo, &text, FILE_SIZE_LIMIT);
    forget_mounts(state);
    mounts_parse_visible(text.bytes, &mounts);
    vector_each(mount, &mounts)
        if (stores_data(mount))
            add_mount(state, ctx, mount);
    vector_each(filesystem, &state->all) {
        struct row *row = filesystem->row;
        bool is_ext = starts_with(row_string(row, TYPE), "ext");
        row_set(row, READ_ONLY,
                !filesystem->is_writable || (is_ext && ext4_has_stopped_writes(ctx, row->key.id)));
    }
    vector_free(&mounts);
    buffer_free(&text);
}

static int measure_filesystem(const char *path, struct buffer *answer)
{
    struct statvfs space;
    if (statvfs(path, &space) < 0)
        return -errno;
    buffer_add(answer, &space, sizeof space);
    return 0;
}

/* After a shutdown, XFS is still listed as writable and answers statvfs. Only stat fails. */
static int measure_xfs(const char *path, struct buffer *answer)
{
    struct stat status;
    return stat(path, &status) < 0 && errno == EIO ? -ESHUTDOWN : measure_filesystem(path, answer);
}

static void store_space(void *context, int result, struct buffer *answer)
{
    struct filesystem *filesystem = context;
    struct row *row = row_edit(&filesystem->row);
    filesystem->result = result;
    row_set(row, STALE, result == CALL_TIMED_OUT);
    if (result == CALL_TIMED_OUT)
        return;
    for (int column = SIZE; column <= INODES_USED; column++)
        row_unset(row, column);
    if (result == -ESHUTDOWN)
        row_set(row, READ_ONLY, true);
    if (result < 0)
        return;

    struct statvfs space;
    memcpy(&space, answer->bytes, sizeof space);
    uint64_t used = rise(space.f_bfree, space.f_blocks);
    row_set_counter(row, SIZE, space.f_blocks * space.f_frsize);
    row_set_counter(row, USED, used * space.f_frsize);
    row_set_counter(row, AVAILABLE, space.f_bavail * space.f_frsize);
    row_set_counter(row, USABLE, (used + space.f_bavail) * space.f_frsize);
    if (space.f_files) {
        row_set_counter(row, INODES, space.f_files);
        row_set_counter(row, INODES_USED, rise(space.f_ffree, space.f_files));
    }
}

static void set_missing_space(struct table *table, const struct filesystem *filesystem)
{
    const char *point = row_string(filesystem->row, MOUNT);
    int error = -filesystem->result;
    struct reason reason;
    if (filesystem->result == CALL_TIMED_OUT)
        reason_set(&reason, REASON_TIMED_OUT, "%s does not answer", point);
    else if (error == ESHUTDOWN)
        reason_set(&reason, REASON_UNREADABLE, "the kernel has shut down %s", point);
    else if (error == EACCES || error == EPERM)
        reason_set_denied(&reason, "cannot measure %s: %s", point, strerror(error));
    else
        reason_set(&reason, REASON_UNREADABLE, "cannot measure %s: %s", point, strerror(error));
    table_set_reason(table, SIZE, INODES_USED, &reason);
}

static void sample_filesystems(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    bool wanted = sample_wants(ctx, &spec);
    if (!sample_due(ctx, &state->read_ns, wanted ? 0 : UNWATCHED_PERIOD))
        return;
    if (sample_due(ctx, &state->mounts_read_ns, wanted ? MOUNTS_PERIOD : UNWATCHED_MOUNTS_PERIOD) ||
        mounts_changed(ctx->root, state->mountinfo))
        read_mounts(state, ctx);

    vector_each(filesystem, &state->all) {
        char *path = xformat("%s%s", ctx->root->prefix, row_string(filesystem->row, MOUNT));
        bool is_xfs = equals(row_string(filesystem->row, TYPE), "xfs");
        timed_calls_add(ctx->timed_calls, is_xfs ? measure_xfs : measure_filesystem, path,
                        store_space, filesystem);
        free(path);
    }
    timed_calls_finish(ctx->timed_calls);

    struct table *table = sample_begin(ctx, &spec);
    if (state->result < 0)
        table_set_unreadable(table, WHOLE_TABLE, WHOLE_TABLE, "proc/self/mountinfo", state->result);
    vector_each(filesystem, &state->all) {
        if (filesystem->result < 0)
            set_missing_space(table, filesystem);
        if (filesystem->result < 0 || row_number(filesystem->row, SIZE) > 0)
            table_share(table, filesystem->row);
    }
}

const struct backend filesystem_backend = {
    .tables = {&spec},
    .min_period_ns = 10 * SECOND,
    .state_size = sizeof(struct state),
    .open = open_filesystems,
    .sample = sample_filesystems,
    .close = close_filesystems,
};
