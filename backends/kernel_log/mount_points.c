#include "backends/kernel_log/mount_points.h"

#include "backends/kernel_log/columns.h"
#include "util/parse.h"
#include "util/path.h"

static void read_once(struct mount_points *points, const struct sysroot *root)
{
    if (points->was_read)
        return;
    points->was_read = true;
    points->is_known = mounts_read(root, &points->text) >= 0;
    struct mount mount;
    for (char *rest = points->text.bytes; points->is_known && mount_next(&rest, &mount);)
        vector_push(&points->mounts, mount);
}

/* As in `struct mount`; 0 if it is unknown. The log says dm-3 where a mount says /dev/mapper/x. */
static uint64_t device_number(const struct sysroot *root, const char *device)
{
    char path[320], line[32];
    const char *at = line;
    uint64_t major, minor;
    bool is_known = file_read_first_line(root->fd, FORMAT(path, "sys/class/block/%s/dev", device),
                                         line, sizeof line) == 0 &&
                    scan_u64(&at, &major) && scan_literal(&at, ":") && scan_u64(&at, &minor);
    return is_known ? major << 32 | minor : 0;
}

/* The source is "SERVER:/export", with brackets around an IPv6 address. */
static bool is_of_nfs_server(const struct mount *mount, const char *server)
{
    char plain[320], bracketed[320];
    return starts_with(mount->type, "nfs") &&
           (starts_with(mount->source, FORMAT(plain, "%s:", server)) ||
            starts_with(mount->source, FORMAT(bracketed, "[%s]:", server)));
}

/* The source is "NID:/FSNAME", perhaps with a folder, and a connection is "FSNAME-OST0001-osc-…".
 */
static bool is_of_lustre_connection(const struct mount *mount, const char *connection)
{
    const char *name = strstr(mount->source, ":/");
    if (!name || !equals(mount->type, "lustre"))
        return false;
    size_t length = strcspn(name += 2, "/");
    return strncmp(connection, name, length) == 0 &&
           (starts_with(connection + length, "-OST") || starts_with(connection + length, "-MDT"));
}

static bool is_mount_of(const struct mount *mount, const struct row *row, uint64_t number)
{
    if (log_is_about(row, ABOUT_NFS))
        return is_of_nfs_server(mount, row_string(row, LOG_SERVER));
    if (log_is_about(row, ABOUT_LUSTRE))
        return is_of_lustre_connection(mount, row_string(row, LOG_SERVER));
    return (number && mount->device == number) ||
           (starts_with(mount->source, "/dev/") &&
            equals(path_leaf(mount->source), row_string(row, LOG_DEVICE)));
}

const char *mount_point_of(struct mount_points *points, const struct sysroot *root,
                           const struct row *row)
{
    uint64_t number =
        row_has(row, LOG_DEVICE) ? device_number(root, row_string(row, LOG_DEVICE)) : 0;
    const char *of_a_folder = NULL;
    read_once(points, root);
    vector_each(mount, &points->mounts) {
        if (!is_mount_of(mount, row, number))
            continue;
        if (equals(mount->root, "/"))
            return mount->point;
        of_a_folder = of_a_folder ? of_a_folder : mount->point;
    }
    return of_a_folder;
}

bool is_unmounted(struct mount_points *points, const struct sysroot *root, const struct row *row)
{
    const char *device = row_string(row, LOG_DEVICE);
    char path[320];
    return !file_exists(root->fd, FORMAT(path, "sys/fs/ext4/%s", device)) &&
           !file_exists(root->fd, FORMAT(path, "sys/fs/xfs/%s", device)) &&
           !mount_point_of(points, root, row) && points->is_known;
}

void mount_points_free(struct mount_points *points)
{
    buffer_free(&points->text);
    vector_free(&points->mounts);
    *points = (struct mount_points){0};
}
