/* Writes a gzipped tar. libarchive depends on a dozen libraries, so it is loaded only when needed.
 */
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include "sink/bundle/bundle.h"
#include "util/dynlib.h"

#define LIBRARY "libarchive.so.13"

// clang-format off
#define EACH_CALL(X) \
    X(write_new) X(write_add_filter_gzip) X(write_set_format_gnutar) X(write_open_fd) \
    X(write_header) X(write_data) X(write_close) X(write_free) X(errno) X(error_string) \
    X(entry_new) X(entry_free) X(entry_copy_stat) X(entry_copy_pathname) X(entry_copy_symlink)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name being declared
#define DECLARE(name) __typeof__(archive_##name) *name##_of;
#define SYMBOL(name) DYNLIB_SYMBOL(archive_##name, tar.name##_of),

static struct {
    EACH_CALL(DECLARE)
} tar;

bool archive_load_library(struct buffer *problem)
{
    static const struct dynlib_symbol symbols[] = {EACH_CALL(SYMBOL)};
    struct buffer cause = {0};
    bool loaded = dynlib_load(LIBRARY, symbols, COUNT_OF(symbols), &cause);
    if (!loaded)
        buffer_printf(problem, "--bundle needs libarchive: %s", cause.bytes);
    buffer_free(&cause);
    return loaded;
}

struct packing {
    struct archive *archive;
    const char *top;
    struct buffer *problem;
};

static bool fail_on(const struct packing *packing, const char *path, int error)
{
    buffer_printf(packing->problem, "%s: %s", path, strerror(error));
    return false;
}

static bool pack_content(const struct packing *packing, const char *path)
{
    char block[1 << 16];
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    ssize_t length = -1, taken = 1;
    /* If the file is still growing, libarchive takes the size in the header and then returns 0. */
    while (fd >= 0 && taken > 0 && (length = read(fd, block, sizeof block)) > 0)
        taken = tar.write_data_of(packing->archive, block, (size_t)length);
    bool packed = length < 0 ? fail_on(packing, path, errno) : taken >= 0;
    file_close(&fd);
    return packed;
}

static bool pack_one(void *context, const char *whole, const char *relative,
                     const struct stat *status)
{
    const struct packing *packing = context;
    char name[2 * PATH_MAX], target[PATH_MAX];
    if (!status)
        return fail_on(packing, whole, errno);
    if (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode) && !S_ISLNK(status->st_mode))
        return true;
    struct archive_entry *entry = tar.entry_new_of();
    tar.entry_copy_stat_of(entry, status);
    tar.entry_copy_pathname_of(entry, FORMAT(name, "%s%s", packing->top, relative));
    if (S_ISLNK(status->st_mode) && link_read(AT_FDCWD, whole, target, sizeof target) > 0)
        tar.entry_copy_symlink_of(entry, target);
    bool packed = tar.write_header_of(packing->archive, entry) >= ARCHIVE_WARN &&
                  (!S_ISREG(status->st_mode) || pack_content(packing, whole));
    tar.entry_free_of(entry);
    return packed;
}

bool archive_write_folder(const char *folder, const char *top, int fd, struct buffer *problem)
{
    struct archive *archive = tar.write_new_of();

    bool packed = tar.write_add_filter_gzip_of(archive) == ARCHIVE_OK &&
                  tar.write_set_format_gnutar_of(archive) == ARCHIVE_OK &&
                  tar.write_open_fd_of(archive, fd) == ARCHIVE_OK &&
                  visit_tree(folder, false, pack_one, &(struct packing){archive, top, problem}) &&
                  tar.write_close_of(archive) == ARCHIVE_OK;
    if (!packed && !problem->length)
        buffer_add_string(problem, tar.errno_of(archive) > 0      ? strerror(tar.errno_of(archive))
                                   : tar.error_string_of(archive) ? tar.error_string_of(archive)
                                                                  : "libarchive failed");
    tar.write_free_of(archive);
    return packed;
}
