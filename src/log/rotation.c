#include "log/rotation.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/file_check.h"
#include "log/file_lock.h"
#include "util/file.h"
#include "util/parse.h"
#include "util/path.h"
#include "util/units.h"

#define FILES_IN_KEPT_TIME 4

/* Whether `letter` is a whole unit somewhere in the text, as "m" is in "6m" but not in "6mo". */
static bool has_unit(const char *text, char letter)
{
    for (const char *at = text; (at = strchr(at, letter)); at++)
        if (at > text && !isalpha((unsigned char)at[-1]) && !isalpha((unsigned char)at[1]))
            return true;
    return false;
}

static size_t count_letters(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += isalpha((unsigned char)*text) != 0;
    return count;
}

/* The unit M is refused. A user who meant months or megabytes would keep only a few minutes. */
bool rotation_parse_keep(struct rotation *rotation, const char *argument, struct buffer *problem)
{
    size_t letters = count_letters(argument);
    rotation->keeps = parse_integer(argument, 0, INT_MAX, &rotation->keep) ? KEEP_FILES : KEEP_FOR;
    rotation->may_mean_months = letters == 1 && has_unit(argument, 'm');
    if (rotation->keeps == KEEP_FILES ||
        (letters && !has_unit(argument, 'M') && parse_duration(argument, &rotation->keep) &&
         rotation->keep >= SECOND))
        return true;
    buffer_printf(problem,
                  "'%s' is not a number of files, or a time such as 90min, 12h, 30d or 6mo",
                  argument);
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

struct number_search {
    const char *leaf;
    int_vector *numbers;
};

static void note_entry(void *context, const char *name, unsigned char type)
{
    const struct number_search *search = context;
    const char *dot = strrchr(name, '.');
    long number = dot ? strtol(dot + 1, NULL, 10) : 0;
    if (number <= 0 || number > 999999999)
        return;
    char *ours = rotated_name(search->leaf, (int)number);
    if (equals(name, ours))
        vector_push(search->numbers, (int)number);
    free(ours);
}

/* Lists the numbers of the rotated files, lowest first. */
static int list_numbers(const char *path, int_vector *numbers)
{
    char *folder = xformat("%.*s.", (int)(path_leaf(path) - path), path);
    int result = directory_visit(AT_FDCWD, folder, note_entry,
                                 &(struct number_search){path_leaf(path), numbers});
    vector_sort(numbers, compare_ints);
    free(folder);
    return result;
}

static int rename_to_new_name(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    /* NFS has no such flag, and Linux before 3.15 has no such call. */
    if (errno != EINVAL && !is_unknown_call(-errno))
        return -errno;
    if (lstat(to, &(struct stat){0}) == 0)
        return -EEXIST;
    return errno == ENOENT && rename(from, to) == 0 ? 0 : -errno;
}

int rotate_file(const char *path, int *number)
{
    int_vector taken = {0};
    int result = list_numbers(path, &taken);
    int next = MAX(*number, taken.count ? taken.items[taken.count - 1] : 0) + 1;
    char *name = rotated_name(path, next);
    if (result == 0)
        result = rename_to_new_name(path, name);
    if (result == 0)
        *number = next;
    vector_free(&taken);
    free(name);
    return result;
}

/* A numbered file that may be deleted. */
struct rotated {
    int number;
    int64_t written_ns;
    uint64_t own_bytes; /* what deleting it frees: 0 if it has another hard link */
};

typedef VECTOR(struct rotated) rotated_vector;

/*
 * Adds the file if it is a recording that nobody is writing. Fails only if a shortage of
 * descriptors or memory prevents the check.
 */
static int add_if_finished(const char *name, int number, rotated_vector *files)
{
    struct stat status;
    char start[LOG_HEADER_SIZE + FRAME_HEADER_SIZE + 1];
    if (lstat(name, &status) < 0)
        return is_shortage(-errno) ? -errno : 0;
    int fd = S_ISREG(status.st_mode) ? file_open(AT_FDCWD, name) : -EINVAL;
    ssize_t length = fd < 0 ? fd : fd_read_small(fd, start, sizeof start);
    if (length >= LOG_HEADER_SIZE &&
        check_log_header(start, (size_t)length, &(uint32_t){0}) != HEADER_FOREIGN &&
        !log_file_is_locked(fd))
        vector_push(files, (struct rotated){number, modified_ns(&status),
                                            status.st_nlink == 1 ? (uint64_t)status.st_size : 0});
    file_close(&fd);
    return is_shortage(length) ? (int)length : 0;
}

/* Lowest number first. After a failure the list is empty, so that nothing is deleted. */
static int list_finished(const char *path, rotated_vector *files)
{
    int_vector numbers = {0};
    int result = list_numbers(path, &numbers);
    for (size_t i = 0; result == 0 && i < numbers.count; i++) {
        char *name = rotated_name(path, numbers.items[i]);
        result = add_if_finished(name, numbers.items[i], files);
        free(name);
    }
    if (result < 0)
        files->count = 0;
    vector_free(&numbers);
    return result;
}

/*
 * Returns the wall time from which the ages of files are counted back. A clock that has just
 * started or stepped may be far ahead. Until it has run for `trial_ns`, the result is the time of
 * the last write that is at least that old: a clock that has been wrong for less than `trial_ns`
 * cannot have set that time.
 */
static int64_t confirmed_time(const rotated_vector *files, struct wall_clock clock,
                              int64_t trial_ns)
{
    if (clock.steady_ns >= trial_ns)
        return clock.now_ns;
    int64_t written_ns = clock.written_ns;
    for (size_t i = files->count; clock.now_ns - written_ns < trial_ns; i--) {
        if (i == 0)
            return 0;
        written_ns = files->items[i - 1].written_ns;
    }
    return written_ns;
}

/*
 * The numbers give the true order of the files. A file whose time contradicts that order, or lies
 * in the future, gets the time of its neighbour.
 */
static void correct_times(rotated_vector *files, int64_t now_ns, int64_t keep_ns)
{
    struct rotated *file = files->items;
    for (size_t i = files->count; i--;)
        if (file[i].written_ns > now_ns)
            file[i].written_ns = i + 1 < files->count ? file[i + 1].written_ns : now_ns;
    for (size_t i = 1; i < files->count; i++)
        if (file[i - 1].written_ns - file[i].written_ns > keep_ns)
            file[i].written_ns = file[i - 1].written_ns;
}

static int delete_rotated(const char *path, int number)
{
    char *name = rotated_name(path, number);
    int result = unlink(name) == 0 || errno == ENOENT ? 0 : -errno;
    free(name);
    return result;
}

int prune_rotated(const char *path, const struct rotation *rotation, struct wall_clock clock)
{
    if (rotation->keeps == KEEP_ALL)
        return 0;
    rotated_vector files = {0};
    int result = list_finished(path, &files);
    int64_t until_ns = 0;
    if (rotation->keeps == KEEP_FOR) {
        until_ns = confirmed_time(&files, clock, rotation_period(rotation));
        correct_times(&files, clock.now_ns, rotation->keep);
    }
    for (size_t i = 0; i < files.count; i++) {
        int64_t age = rotation->keeps == KEEP_FOR ? until_ns - files.items[i].written_ns
                                                  : (int64_t)(files.count - i);
        int deleted = age > rotation->keep ? delete_rotated(path, files.items[i].number) : 0;
        result = result ? result : deleted;
    }
    vector_free(&files);
    return result;
}

int delete_oldest_rotated(const char *path, struct buffer *name, uint64_t *freed)
{
    rotated_vector files = {0};
    int result = list_finished(path, &files);
    result = result ? result : -ENOENT;
    vector_each(file, &files) {
        if (!file->own_bytes || (result = delete_rotated(path, file->number)) < 0)
            continue;
        char *deleted = rotated_name(path, file->number);
        buffer_add_string(name, deleted);
        free(deleted);
        *freed += file->own_bytes;
        break;
    }
    vector_free(&files);
    return result;
}
