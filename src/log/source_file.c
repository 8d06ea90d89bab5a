/*
 * Opens the file of a source again for each use. A deleted file keeps its disk space while it is
 * open, so a reader that kept its files open would defeat a recorder's --keep.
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

static void forget_folder(struct shared_descriptor *descriptor)
{
    vector_each(entry, &descriptor->entries)
        free(entry->path);
    vector_free(&descriptor->entries);
    free(descriptor->folder);
    descriptor->folder = NULL;
}

static void close_descriptor(struct shared_descriptor *descriptor)
{
    if (descriptor->source)
        file_close(&descriptor->fd);
    descriptor->source = NULL;
}

void shared_descriptor_close(struct shared_descriptor *descriptor)
{
    close_descriptor(descriptor);
    forget_folder(descriptor);
}

static bool starts_alike(const struct file_identity *a, const struct file_identity *b)
{
    return memcmp(a->start, b->start, MIN(a->start_length, b->start_length)) == 0;
}

/* Returns 0 or -errno. -ENOENT also means that the path now names a different file. */
static int open_at(struct log_source *source, const char *path)
{
    struct stat status;
    struct file_identity found = {0};
    int fd = open(path, READ_FLAGS);
    if (fd < 0 || fstat(fd, &status) < 0) {
        int error = -errno;
        file_close(&fd);
        return error;
    }
    ssize_t length = S_ISREG(status.st_mode) ? pread(fd, found.start, sizeof found.start, 0) : 0;
    found.start_length = (size_t)MAX(length, 0);
    if (found.start_length < source->identity.start_length ||
        !starts_alike(&found, &source->identity)) {
        int error = length < 0 ? -errno : -ENOENT;
        file_close(&fd);
        return error;
    }
    found.device = status.st_dev;
    found.inode = status.st_ino;
    found.changed_ns = to_ns(status.st_ctim);
    source->identity = found;
    source->descriptor->source = source;
    source->descriptor->fd = fd;
    return 0;
}

static void add_entry(void *context, const char *name, unsigned char type)
{
    struct shared_descriptor *descriptor = context;
    struct stat status;
    char *path = xformat("%s%s", descriptor->folder, name);
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        vector_push(&descriptor->entries, (struct folder_entry){status.st_ino, path});
    else
        free(path);
}

/* Looks for the file under another name in its folder, where rotation leaves it. */
static int open_renamed(struct log_source *source)
{
    struct shared_descriptor *descriptor = source->descriptor;
    struct stat status;
    char *folder =
        xformat("%.*s", (int)(path_leaf(source->real_path) - source->real_path), source->real_path);
    int64_t changed_ns = stat(folder, &status) == 0 ? to_ns(status.st_ctim) : -1;
    /* The list is cached, because many files of one folder are often deleted together. */
    if (!descriptor->folder || !equals(descriptor->folder, folder) ||
        descriptor->folder_changed_ns != changed_ns) {
        forget_folder(descriptor);
        descriptor->folder = xstrdup(folder);
        descriptor->folder_changed_ns = changed_ns;
        directory_visit(AT_FDCWD, folder, add_entry, descriptor);
        vector_sort(&descriptor->entries, compare_u64s);
    }
    free(folder);
    const struct folder_entry *entry =
        vector_search(&descriptor->entries, &source->identity.inode, compare_u64s);
    int error = entry ? open_at(source, entry->path) : -ENOENT;
    if (entry && !error) {
        free(source->path);
        free(source->real_path);
        source->path = xstrdup(entry->path);
        source->real_path = xstrdup(entry->path);
    }
    return error;
}

int log_source_fd(struct log_source *source)
{
    if (source->unpacked)
        return source->unpacked->fd;
    if (source->descriptor->source != source && !source->open_result) {
        close_descriptor(source->descriptor);
        source->open_result = open_at(source, source->real_path);
        if (source->open_result == -ENOENT && source->identity.inode)
            source->open_result = open_renamed(source);
    }
    return source->open_result ? source->open_result : source->descriptor->fd;
}

bool log_source_is_unchanged_file(const struct log_source *source, const struct stat *file)
{
    const struct file_identity *known = &source->identity;
    return known->inode == file->st_ino && known->device == file->st_dev && !source->open_result &&
           known->changed_ns == to_ns(file->st_ctim) && source->size == (uint64_t)file->st_size;
}

bool log_source_is_same_file(const struct log_source *a, const struct log_source *b)
{
    return !a->open_result && !b->open_result && starts_alike(&a->identity, &b->identity) &&
           ((a->identity.device == b->identity.device && a->identity.inode == b->identity.inode) ||
            equals(a->real_path, b->real_path));
}
