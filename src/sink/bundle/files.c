/* Puts files into the bundle's folder, and notes failures in the manifest. */
#include <fcntl.h>
#include <fts.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sink/bundle/bundle.h"
#include "util/path.h"
#include "util/unicode.h"

#define MAX_FILE_BYTES (INT64_C(1) << 30)

struct path bundle_path(const struct bundle *bundle, const char *format, ...)
{
    struct path path;
    size_t length = strlen(FORMAT(path.text, "%s/", bundle->folder));
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text + length, sizeof path.text - length, format, arguments);
    va_end(arguments);
    return path;
}

void manifest_note(struct bundle *bundle, const char *outcome, const char *what, const char *format,
                   ...)
{
    char why[1024];
    FORMAT_ARGUMENTS(why, format);
    buffer_printf(&bundle->notes, "%-10s ", outcome);
    add_displayable(&bundle->notes, what, false);
    buffer_add_string(&bundle->notes, ": ");
    add_displayable(&bundle->notes, why, false);
    buffer_add_char(&bundle->notes, '\n');
}

void manifest_note_error(struct bundle *bundle, const char *what, int error)
{
    bool denied = (error == EACCES || error == EPERM) && geteuid() != 0;
    manifest_note(bundle, "skipped", what, "%s",
                  error == ENOENT ? "absent"
                  : denied        ? "not root"
                                  : strerror(error));
}

int bundle_create_file(struct bundle *bundle, const char *path)
{
    struct path whole = bundle_path(bundle, "%s", path);
    make_parents(whole.text, 0700);
    int fd = open(whole.text, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        manifest_note(bundle, "failed", path, "%s", strerror(errno));
    return fd;
}

void bundle_write_file(struct bundle *bundle, const char *path, const struct buffer *content)
{
    int fd = bundle_create_file(bundle, path);
    int result = fd < 0 ? 0 : fd_write_all(fd, content->bytes, content->length);
    if (result < 0)
        manifest_note(bundle, "failed", path, "%s", strerror(-result));
    file_close(&fd);
}

bool bundle_copy_file(struct bundle *bundle, const char *path, int source_fd)
{
    static const char zeros[1 << 16];
    char block[sizeof zeros];
    int fd = bundle_create_file(bundle, path), result = 0;
    off_t size = 0;
    for (ssize_t length;
         fd >= 0 && result == 0 && (length = read(source_fd, block, sizeof block));) {
        size += length;
        if (length < 0)
            result = -errno;
        else if (memcmp(block, zeros, (size_t)length) == 0)
            result = ftruncate(fd, size) < 0 ? -errno : 0;
        else
            result = fd_write_all(fd, block, (size_t)length);
    }
    if (result < 0) {
        manifest_note(bundle, "failed", path, "%s", strerror(-result));
        unlink(bundle_path(bundle, "%s", path).text);
    }
    bool copied = fd >= 0 && result == 0;
    file_close(&fd);
    return copied;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

bool visit_tree(const char *folder, bool folders_last, tree_callback *visit, void *context)
{
    char *roots[] = {(char *)folder, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_COMFOLLOW, compare_entries);
    bool goes_on = tree;
    for (FTSENT *entry; goes_on && (entry = fts_read(tree));) {
        bool unread =
            entry->fts_info == FTS_NS || entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR;
        const char *relative = entry->fts_path + strlen(folder);
        errno = entry->fts_errno;
        if (entry->fts_info != (folders_last ? FTS_D : FTS_DP))
            goes_on = visit(context, entry->fts_path, relative, unread ? NULL : entry->fts_statp);
    }
    if (tree)
        fts_close(tree);
    return goes_on;
}

struct collection {
    struct bundle *bundle;
    const char *path;
    bool (*wanted)(const struct bundle *bundle, const char *name);
};

static bool collect_file(void *context, const char *whole, const char *relative,
                         const struct stat *status)
{
    struct collection *collection = context;
    struct bundle *bundle = collection->bundle;
    char path[PATH_MAX];
    if (status && (!S_ISREG(status->st_mode) ||
                   (collection->wanted && !collection->wanted(bundle, path_leaf(whole)))))
        return true;
    int fd =
        status ? open(whole, O_RDONLY | O_NONBLOCK | O_CLOEXEC | (*relative ? O_NOFOLLOW : 0)) : -1;
    if (fd < 0)
        manifest_note_error(bundle, whole, errno);
    else if (status->st_size > MAX_FILE_BYTES)
        manifest_note(bundle, "skipped", whole, "too large: over 1G");
    else
        bundle_copy_file(bundle, FORMAT(path, "%s%s", collection->path, relative), fd);
    file_close(&fd);
    return true;
}

void bundle_collect(struct bundle *bundle, const char *source, const char *path,
                    bool (*wanted)(const struct bundle *bundle, const char *name))
{
    visit_tree(source, false, collect_file, &(struct collection){bundle, path, wanted});
}

static bool remove_one(void *context, const char *whole, const char *relative,
                       const struct stat *status)
{
    remove(whole);
    return true;
}

static bool make_writable(void *context, const char *whole, const char *relative,
                          const struct stat *status)
{
    if (status && S_ISDIR(status->st_mode))
        chmod(whole, 0700);
    return true;
}

void remove_tree(const char *folder)
{
    visit_tree(folder, false, make_writable, NULL);
    visit_tree(folder, true, remove_one, NULL);
}
