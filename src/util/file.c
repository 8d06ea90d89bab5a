#include "util/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/parse.h"

static int open_with(int directory, const char *path, int flags)
{
    int fd = openat(directory, path, flags | O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -errno : fd;
}

int file_open(int directory, const char *path)
{
    return open_with(directory, path, 0);
}

int directory_open(int directory, const char *path)
{
    return open_with(directory, path, O_DIRECTORY);
}

void file_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

ssize_t fd_read_small(int fd, char *out, size_t size)
{
    ssize_t length = pread(fd, out, size - 1, 0);
    out[MAX(length, 0)] = '\0';
    return length < 0 ? -errno : length;
}

ssize_t file_read_small(int directory, const char *path, char *out, size_t size)
{
    out[0] = '\0';
    int fd = file_open(directory, path);
    if (fd < 0)
        return fd;
    ssize_t length = fd_read_small(fd, out, size);
    close(fd);
    return length;
}

int file_read_first_line(int directory, const char *path, char *out, size_t size)
{
    ssize_t length = file_read_small(directory, path, out, size);
    if (length <= 0)
        return length < 0 ? (int)length : -ENODATA;
    out[strcspn(out, "\n")] = '\0';
    return 0;
}

int file_read_integer(int directory, const char *path, int64_t *value)
{
    char line[32];
    int result = file_read_first_line(directory, path, line, sizeof line);
    if (result < 0)
        return result;
    return parse_integer(line, INT64_MIN, INT64_MAX, value) ? 0 : -EINVAL;
}

int fd_read_all(int fd, struct buffer *out, size_t limit)
{
    buffer_clear(out);
    for (;;) {
        char *end = buffer_reserve(out, 2048);
        size_t room = out->capacity - out->length - 1;
        ssize_t length = pread(fd, end, room, (off_t)out->length);
        if (length < 0 && errno == ESPIPE)
            length = read(fd, end, room);
        if (length <= 0)
            return length < 0 ? -errno : 0;
        size_t total = out->length + (size_t)length;
        buffer_set_length(out, MIN(total, limit));
        if (total > limit)
            return -EFBIG;
    }
}

int file_read_all(int directory, const char *path, struct buffer *out, size_t limit)
{
    buffer_clear(out);
    int fd = file_open(directory, path);
    if (fd < 0)
        return fd;
    int result = fd_read_all(fd, out, limit);
    close(fd);
    return result;
}

ssize_t link_read(int directory, const char *path, char *out, size_t size)
{
    ssize_t length = readlinkat(directory, path, out, size - 1);
    out[MAX(length, 0)] = '\0';
    return length < 0 ? -errno : length;
}

/* Since 2.33, glibc's faccessat calls faccessat2, and fails if a seccomp filter refuses that. */
int file_access(int directory, const char *path, int mode)
{
    return syscall(SYS_faccessat, directory, path, mode) < 0 ? -errno : 0;
}

bool file_exists(int directory, const char *path)
{
    return file_access(directory, path, F_OK) == 0;
}

bool is_unknown_call(ssize_t result)
{
    return result == -ENOSYS || result == -EPERM;
}

bool is_shortage(ssize_t result)
{
    return result == -EMFILE || result == -ENFILE || result == -ENOMEM;
}

int directory_visit(int directory, const char *path, entry_visitor *visit, void *context)
{
    int fd = directory_open(directory, path);
    if (fd < 0)
        return fd;
    _Alignas(struct dirent64) char entries[16384];
    ssize_t length;
    while ((length = getdents64(fd, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (!equals(entry->d_name, ".") && !equals(entry->d_name, ".."))
                visit(context, entry->d_name, entry->d_type);
            at += entry->d_reclen;
        }
    }
    int result = length < 0 ? -errno : 0;
    close(fd);
    return result;
}

struct number_list {
    const char *prefix;
    int_vector *numbers;
    bool unsorted;
};

static void add_number(void *context, const char *name, unsigned char type)
{
    struct number_list *list = context;
    int_vector *numbers = list->numbers;
    int64_t number;
    if (!scan_literal(&name, list->prefix) || !parse_integer(name, 0, INT_MAX, &number))
        return;
    if (numbers->count && numbers->items[numbers->count - 1] > number)
        list->unsorted = true;
    vector_push(numbers, (int)number);
}

int directory_numbers(int directory, const char *path, const char *prefix, int_vector *numbers)
{
    struct number_list list = {.prefix = prefix, .numbers = numbers};
    numbers->count = 0;
    int result = directory_visit(directory, path, add_number, &list);
    if (list.unsorted)
        vector_sort(numbers, compare_ints);
    return result;
}

static void add_name(void *context, const char *name, unsigned char type)
{
    vector_push((string_vector *)context, xstrdup(name));
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

int directory_names(int directory, const char *path, string_vector *names)
{
    strings_free(names);
    int result = directory_visit(directory, path, add_name, names);
    vector_sort(names, compare_names);
    return result;
}

int fd_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)bytes + done, length - done);
        if (written < 0 && errno != EINTR)
            return -errno;
        done += (size_t)MAX(written, 0);
    }
    return 0;
}

void make_parents(char *path, mode_t mode)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, mode);
        *slash = '/';
    }
}

int file_replace(const char *path, const void *bytes, size_t length)
{
    char *target = realpath(path, NULL);
    if (!target)
        target = xstrdup(path);
    struct stat earlier;
    bool exists = stat(target, &earlier) == 0;
    if (exists && !S_ISREG(earlier.st_mode)) { /* do not replace /dev/null or the like */
        free(target);
        return -EINVAL;
    }
    make_parents(target, 0700);

    char *temporary = xformat("%s.XXXXXX", target);
    int fd = mkostemp(temporary, O_CLOEXEC);
    int result = fd < 0 ? -errno : fd_write_all(fd, bytes, length);
    if (result == 0 && exists) {
        /* Under sudo, the file must keep its owner. Only root may set the owner. */
        if (geteuid() == 0 && fchown(fd, earlier.st_uid, earlier.st_gid) < 0)
            result = -errno;
        fchmod(fd, earlier.st_mode & 0777);
    }
    if (result == 0 && (fsync(fd) < 0 || rename(temporary, target) < 0))
        result = -errno;
    if (result < 0 && fd >= 0)
        unlink(temporary);
    file_close(&fd);
    free(temporary);
    free(target);
    return result;
}
