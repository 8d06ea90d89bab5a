#include "log/rotation.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/file.h"
#include "util/file.h"
#include "util/path.h"
#include "util/scan.h"
#include "util/units.h"

#define FILES_IN_KEPT_TIME 4

/* An M is refused: someone who means months or megabytes would lose all but minutes. */
bool rotation_parse_keep(struct rotation *rotation, const char *argument, struct buffer *problem)
{
    rotation->keeps = parse_integer(argument, 0, INT_MAX, &rotation->keep) ? KEEP_FILES : KEEP_FOR;
    if (rotation->keeps == KEEP_FILES ||
        (strpbrk(argument, "smhdwHDW") && !strchr(argument, 'M') &&
         parse_duration(argument, &rotation->keep) && rotation->keep >= SECOND))
        return true;
    buffer_printf(problem, "'%s' is not a number of files, or a time such as 12h or 30d", argument);
    return false;
}

int64_t rotation_period(const struct rotation *rotation)
{
    if (rotation->keeps == KEEP_FOR)
        return CLAMP(rotation->keep / FILES_IN_KEPT_TIME, SECOND, DAY);
    return rotation->keeps == KEEP_FILES && !rotation->max_size ? DAY : 0;
}

static char *rotated_name(const char *path, int number)
{
    return xformat("%s.%06d", path, number);
}

struct listing {
    const char *leaf;
    int_vector *numbers;
};

static void note_entry(void *context, const char *name, unsigned char type)
{
    const struct listing *listing = context;
    const char *dot = strrchr(name, '.');
    long number = dot ? strtol(dot + 1, NULL, 10) : 0;
    if (number <= 0 || number > 999999999)
        return;
    char *ours = rotated_name(listing->leaf, (int)number);
    if (equals(name, ours))
        vector_push(listing->numbers, (int)number);
    free(ours);
}

/* Sorted. `path` is absolute. */
static int_vector list_rotated(const char *path)
{
    int_vector numbers = {0};
    char *folder = xformat("%.*s", (int)(path_leaf(path) - path), path);
    directory_visit(AT_FDCWD, folder, note_entry, &(struct listing){path_leaf(path), &numbers});
    vector_sort(&numbers, compare_ints);
    free(folder);
    return numbers;
}

bool rotate_away(const char *path, struct buffer *problem)
{
    int_vector taken = list_rotated(path);
    char *name = rotated_name(path, taken.count ? taken.items[taken.count - 1] + 1 : 1);
    int result = renameat2(AT_FDCWD, path, AT_FDCWD, name, RENAME_NOREPLACE);
    if (result < 0 && errno == EINVAL && !file_exists(AT_FDCWD, name)) /* NFS has no such flag */
        result = rename(path, name);
    if (result < 0)
        buffer_printf(problem, "cannot rename %s to %s: %s", path, name, strerror(errno));
    vector_free(&taken);
    free(name);
    return result == 0;
}

static bool is_finished_recording(const char *path, struct stat *status)
{
    if (lstat(path, status) < 0 || !S_ISREG(status->st_mode) || !is_log_file(path))
        return false;
    int fd = file_open(AT_FDCWD, path);
    bool finished = fd >= 0 && !log_file_is_locked(fd);
    file_close(&fd);
    return finished;
}

void prune_rotated(const char *path, const struct rotation *rotation)
{
    if (rotation->keeps == KEEP_ALL)
        return;
    int_vector numbers = list_rotated(path);
    int64_t newer = 0, now_ns = clock_ns(CLOCK_REALTIME);
    while (numbers.count) {
        char *name = rotated_name(path, numbers.items[--numbers.count]);
        struct stat status;
        if (is_finished_recording(name, &status) &&
            (rotation->keeps == KEEP_FILES
                 ? newer++ >= rotation->keep
                 : status.st_mtim.tv_sec < (now_ns - rotation->keep) / SECOND))
            unlink(name);
        free(name);
    }
    vector_free(&numbers);
}
