#include "log/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/file.h"

enum header_verdict judge_log_file(int fd, const char *name, uint32_t *version,
                                   struct buffer *problem)
{
    char start[LOG_HEADER_SIZE + FRAME_HEADER_SIZE];
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        buffer_printf(problem, "%s is not a regular file", name);
        return HEADER_FOREIGN;
    }
    ssize_t length = pread(fd, start, sizeof start, 0);
    if (length < 0) {
        buffer_printf(problem, "cannot read %s: %s", name, strerror(errno));
        return HEADER_FOREIGN;
    }
    enum header_verdict verdict = judge_log_header(start, (size_t)length, version);
    if (verdict == HEADER_FOREIGN)
        buffer_printf(problem, "%s is not an hwtop recording", name);
    else if (verdict == HEADER_NEWER)
        buffer_printf(problem,
                      "%s has format version %u and needs a newer hwtop; this one knows version %d",
                      name, *version, LOG_VERSION);
    return verdict;
}

bool is_log_file(const char *path)
{
    char start[LOG_HEADER_SIZE + FRAME_HEADER_SIZE + 1];
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    ssize_t length = file_read_small(AT_FDCWD, path, start, sizeof start);
    return length >= LOG_HEADER_SIZE &&
           judge_log_header(start, (size_t)length, &(uint32_t){0}) != HEADER_FOREIGN;
}

bool log_file_is_locked(int fd)
{
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool fail(const struct log_file *file, int error, struct buffer *problem)
{
    buffer_printf(problem, "cannot write %s: %s", file->name, strerror(error));
    return false;
}

bool log_file_append(struct log_file *file, const struct buffer *frames, struct buffer *problem)
{
    int result = fd_write_all(file->fd, frames->bytes, frames->length);
    if (result == 0) {
        file->size += frames->length;
        return true;
    }
    /* Should this fail too, readers step over what is left. */
    if (ftruncate(file->fd, (off_t)file->size) < 0)
        writer_restart(&file->writer);
    return fail(file, -result, problem);
}

/* A new name survives a power cut only once its folder has been synced. */
static void sync_folder(const char *path)
{
    char *copy = xstrdup(path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        fsync(folder);
    file_close(&folder);
    free(copy);
}

static bool complete_header(struct log_file *file, struct buffer *problem)
{
    struct buffer header = {0};
    put_log_header(&header);
    fchmod(file->fd, 0600); /* someone may have made it with touch */
    bool written = log_file_append(
        file, &(struct buffer){header.bytes + file->size, header.length - file->size}, problem);
    buffer_free(&header);
    sync_folder(file->path);
    return written;
}

static bool claim(struct log_file *file, struct buffer *problem)
{
    struct stat status;
    uint32_t version;
    file->fd = open(file->path ? file->path : file->name,
                    O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
    if (file->fd < 0)
        return fail(file, errno, problem);
    /* A file system with no locks is no reason not to record. */
    if (fcntl(file->fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0 &&
        (errno == EAGAIN || errno == EACCES)) {
        buffer_printf(problem, "another hwtop is recording to %s", file->name);
        return false;
    }
    enum header_verdict verdict = judge_log_file(file->fd, file->name, &version, problem);
    if (verdict == HEADER_FOREIGN || verdict == HEADER_NEWER) {
        buffer_add_string(problem, "; it was left as it is");
        return false;
    }
    if ((!file->path && !(file->path = realpath(file->name, NULL))) || fstat(file->fd, &status) < 0)
        return fail(file, errno, problem);
    file->size = (uint64_t)status.st_size;
    file->written_ns = status.st_mtim.tv_sec * SECOND;
    prune_rotated(file->path, &file->rotation);
    return verdict != HEADER_CUT_SHORT || complete_header(file, problem);
}

bool log_file_open(struct log_file *file, const char *name, struct rotation rotation,
                   const struct filter *filter, struct buffer *problem)
{
    *file = (struct log_file){xstrdup(name), .rotation = rotation};
    writer_init(&file->writer, filter);
    return claim(file, problem);
}

static bool end_chapter(struct log_file *file, const struct chapter *chapter,
                        struct buffer *problem)
{
    buffer_clear(&file->out);
    put_index(chapter, &file->out);
    writer_restart(&file->writer);
    return log_file_append(file, &file->out, problem) &&
           (fdatasync(file->fd) == 0 || fail(file, errno, problem));
}

bool log_file_finish(struct log_file *file, struct buffer *problem)
{
    struct stat status;
    bool truncated = fstat(file->fd, &status) == 0 && (uint64_t)status.st_size < file->size;
    return truncated || end_chapter(file, &file->writer.chapter, problem);
}

/* With `out` holding what to append. A chapter's index goes just before the next one's opening. */
static bool encode(struct log_file *file, const struct snapshot *snapshot, struct buffer *problem)
{
    struct chapter earlier = file->writer.chapter;
    buffer_clear(&file->frames);
    buffer_clear(&file->out);
    if (writer_add(&file->writer, snapshot, &file->frames) < 0) {
        buffer_printf(problem, "cannot write %s: a sample is larger than the format allows",
                      file->name);
        return false;
    }
    if (file->writer.chapter.count == 1)
        put_index(&earlier, &file->out);
    buffer_add(&file->out, file->frames.bytes, file->frames.length);
    return true;
}

static bool is_time_to_rotate(const struct log_file *file, int64_t wall_ns)
{
    /* Below twice a key frame, every sample would need a file of its own. */
    uint64_t most = MAX(file->rotation.max_size, 2 * file->writer.key_size);
    int64_t period = rotation_period(&file->rotation);
    return file->size > LOG_HEADER_SIZE &&
           ((file->rotation.max_size && file->size + file->out.length + LONGEST_INDEX > most) ||
            (period && wall_ns / period > file->written_ns / period));
}

enum fate {
    IN_PLACE,
    TAKEN_AWAY, /* moved or deleted */
    TRUNCATED
};

static enum fate find_fate(const struct log_file *file)
{
    struct stat ours, named;
    if (fstat(file->fd, &ours) < 0)
        return IN_PLACE;
    if ((uint64_t)ours.st_size < file->size)
        return TRUNCATED;
    if (stat(file->path, &named) < 0)
        return errno == ENOENT ? TAKEN_AWAY : IN_PLACE;
    return ours.st_dev == named.st_dev && ours.st_ino == named.st_ino ? IN_PLACE : TAKEN_AWAY;
}

/* Whoever takes the file away or empties it wants a new one, not samples that nobody can read. */
bool log_file_add(struct log_file *file, const struct snapshot *snapshot, struct buffer *problem)
{
    struct chapter earlier = file->writer.chapter;
    if (!encode(file, snapshot, problem))
        return false;
    enum fate fate = find_fate(file);
    if (fate != IN_PLACE || is_time_to_rotate(file, snapshot->wall_ns)) {
        if (!end_chapter(file, fate == TRUNCATED ? &(struct chapter){0} : &earlier, problem) ||
            (fate == IN_PLACE && !rotate_away(file->path, problem)))
            return false;
        fcntl(file->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
        file_close(&file->fd);
        if (!claim(file, problem) || !encode(file, snapshot, problem))
            return false;
    }
    file->written_ns = snapshot->wall_ns;
    return log_file_append(file, &file->out, problem);
}

void log_file_close(struct log_file *file)
{
    file_close(&file->fd);
    writer_free(&file->writer);
    buffer_free(&file->frames);
    buffer_free(&file->out);
    free(file->name);
    free(file->path);
}
