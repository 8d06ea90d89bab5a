/*
 * Opening a volume's file again for each use. An open file keeps its disk space after deletion, so
 * a reader that held its files would defeat a recorder's --keep.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/source.h"
#include "util/file.h"
#include "util/path.h"

#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

static int64_t to_ns(struct timespec time)
{
    return CLAMP(time.tv_sec, 0, TIME_LIMIT / SECOND) * SECOND + time.tv_nsec;
}

static void forget_listing(struct open_volume *open)
{
    vector_each(entry, &open->listing)
        free(entry->path);
    vector_free(&open->listing);
    free(open->folder);
    open->folder = NULL;
}

static void close_descriptor(struct open_volume *open)
{
    if (open->volume)
        file_close(&open->fd);
    open->volume = NULL;
}

void open_volume_close(struct open_volume *open)
{
    close_descriptor(open);
    forget_listing(open);
}

static bool starts_alike(const struct file_identity *a, const struct file_identity *b)
{
    return memcmp(a->start, b->start, MIN(a->start_length, b->start_length)) == 0;
}

/* Returns 0, or errno. ENOENT also means that the path names another file. */
static int open_at(struct volume *volume, const char *path)
{
    struct stat status;
    struct file_identity found = {0};
    int fd = open(path, READ_FLAGS);
    if (fd < 0 || fstat(fd, &status) < 0) {
        int error = errno;
        file_close(&fd);
        return error;
    }
    ssize_t length = S_ISREG(status.st_mode) ? pread(fd, found.start, sizeof found.start, 0) : 0;
    found.start_length = (size_t)MAX(length, 0);
    if (found.start_length < volume->identity.start_length ||
        !starts_alike(&found, &volume->identity)) {
        int error = length < 0 ? errno : ENOENT;
        file_close(&fd);
        return error;
    }
    found.device = status.st_dev;
    found.inode = status.st_ino;
    found.changed_ns = to_ns(status.st_ctim);
    volume->identity = found;
    volume->open->volume = volume;
    volume->open->fd = fd;
    return 0;
}

static void add_entry(void *context, const char *name, unsigned char type)
{
    struct open_volume *open = context;
    struct stat status;
    char *path = xformat("%s%s", open->folder, name);
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        vector_push(&open->listing, (struct folder_entry){status.st_ino, path});
    else
        free(path);
}

/* Looks for the file under another name in its folder, where rotation leaves it. */
static int open_renamed(struct volume *volume)
{
    struct open_volume *open = volume->open;
    struct stat status;
    char *folder =
        xformat("%.*s", (int)(path_leaf(volume->real_path) - volume->real_path), volume->real_path);
    int64_t changed_ns = stat(folder, &status) == 0 ? to_ns(status.st_ctim) : -1;
    /* One listing serves for all the files of a folder that were deleted together. */
    if (!open->folder || !equals(open->folder, folder) || open->folder_changed_ns != changed_ns) {
        forget_listing(open);
        open->folder = xstrdup(folder);
        open->folder_changed_ns = changed_ns;
        directory_visit(AT_FDCWD, folder, add_entry, open);
        vector_sort(&open->listing, compare_u64s);
    }
    free(folder);
    const struct folder_entry *entry =
        vector_search(&open->listing, &volume->identity.inode, compare_u64s);
    int error = entry ? open_at(volume, entry->path) : ENOENT;
    if (entry && !error) {
        free(volume->path);
        free(volume->real_path);
        volume->path = xstrdup(entry->path);
        volume->real_path = xstrdup(entry->path);
    }
    return error;
}

int volume_fd(struct volume *volume)
{
    if (volume->open->volume != volume && !volume->error) {
        close_descriptor(volume->open);
        volume->error = open_at(volume, volume->real_path);
        if (volume->error == ENOENT && volume->identity.inode)
            volume->error = open_renamed(volume);
    }
    return volume->error ? -1 : volume->open->fd;
}

bool volume_is_unchanged_file(const struct volume *volume, const struct stat *file)
{
    const struct file_identity *known = &volume->identity;
    return known->inode == file->st_ino && known->device == file->st_dev && !volume->error &&
           known->changed_ns == to_ns(file->st_ctim) && volume->size == (uint64_t)file->st_size;
}

bool volume_is_same_file(const struct volume *a, const struct volume *b)
{
    return !a->error && !b->error && starts_alike(&a->identity, &b->identity) &&
           ((a->identity.device == b->identity.device && a->identity.inode == b->identity.inode) ||
            equals(a->real_path, b->real_path));
}
