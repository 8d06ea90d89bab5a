#include "backends/common/fd_scan.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>

#include "backends/common/procfs.h"
#include "util/parse.h"

/* directory_visit would open the directory a second time, and could not stop at a denial. */
static ssize_t scan_open_directory(int directory, size_t limit, fd_visitor *visit, void *context)
{
    _Alignas(struct dirent64) char entries[16384];
    char target[PATH_MAX];
    size_t count = 0;
    ssize_t length;
    while ((length = getdents64(directory, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            at += entry->d_reclen;
            int64_t number;
            if (!parse_integer(entry->d_name, 0, INT_MAX, &number) || ++count > limit)
                continue;
            ssize_t result = link_read(directory, entry->d_name, target, sizeof target);
            if (is_denial(result) || is_shortage(result))
                return result;
            if (result > 0) /* otherwise the process has just closed this descriptor */
                visit(context, &(struct open_fd){(int)number, target, directory, entry->d_name});
        }
    }
    return length < 0 ? -errno : (ssize_t)count;
}

ssize_t fd_scan(int directory, const char *path, size_t limit, fd_visitor *visit, void *context)
{
    int fds = directory_open(directory, path);
    if (fds < 0)
        return fds;
    ssize_t result = scan_open_directory(fds, limit, visit, context);
    file_close(&fds);
    return result;
}
