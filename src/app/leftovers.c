#include "app/leftovers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/file_check.h"
#include "log/file_lock.h"
#include "util/file.h"

static bool is_absent(const char *path)
{
    struct stat status;
    return path && *path && lstat(path, &status) < 0 && errno == ENOENT;
}

void leftovers_predict(const struct options *options, bool records_to_folder, string_vector *paths)
{
    if (is_absent(options->output))
        vector_push(paths, xstrdup(options->output));
    if (is_absent(options->record) && !equals(options->record, "-"))
        vector_push(paths, xformat("%s%s", options->record, records_to_folder ? "/" : ""));
    if (!options->report)
        return;
    /* With a final slash, the path can never name a file. */
    char *folder = xformat("%s/", options->report);
    for (char *slash; (slash = strrchr(folder, '/')); *slash = '\0') {
        slash[1] = '\0';
        if (is_absent(folder))
            vector_push(paths, xstrdup(folder));
    }
    free(folder);
}

void leftovers_remove(const string_vector *paths)
{
    vector_each(path, paths) {
        if (ends_with(*path, "/")) {
            rmdir(*path);
            continue;
        }
        /* If two recorders start on one new file, the one that fails must not remove it. */
        int fd = open(*path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd >= 0 && !log_file_is_locked(fd))
            unlink(*path);
        file_close(&fd);
    }
}
