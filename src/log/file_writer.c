#include "log/file_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/file_check.h"
#include "log/file_lock.h"
#include "util/file.h"
#include "util/units.h"

/* A smaller step of the wall clock does not count as a sign that the clock is wrong. */
#define LEAST_CLOCK_STEP SECOND
/* If deleting this much more than a write needs gives no room, deleting more will not help. */
#define SPARE_ROOM (UINT64_C(1) << 20)
/* The space of a deleted file can come back late, for example while the syncer has it open. */
#define ROOM_WAIT (100 * MILLISECOND)
#define MOST_ROOM_WAITS 30

static bool fail(const struct log_file *file, int error, struct buffer *problem)
{
    buffer_printf(problem, "cannot write %s: %s", file->name, strerror(error));
    return false;
}

static bool is_disk_full(int result)
{
    return result == -ENOSPC || result == -EDQUOT;
}

/* The progress in freeing disk space for one write. */
struct room {
    uint64_t needed, freed;
    int waits;
};

/*
 * Call this after a write gave `result`. If the disk is full, it deletes the oldest rotated file or
 * waits for deleted space to come back. Returns true if the write should be tried again.
 */
static bool make_room(struct log_file *file, int result, struct room *room)
{
    if (!is_disk_full(result) || file->rotation.keeps == KEEP_ALL)
        return false;
    struct buffer name = {0};
    int deleted =
        room->freed > room->needed + SPARE_ROOM
            ? -ENOENT
            : delete_oldest_rotated(file->path ? file->path : file->name, &name, &room->freed);
    if (deleted == 0)
        vector_push(&file->notices,
                    xformat("%s: deleted the oldest recording, %s",
                            result == -EDQUOT ? "the disk quota is used up" : "the disk is full",
                            name.bytes));
    buffer_free(&name);
    if (deleted == 0)
        return true;
    if ((!room->freed && !is_shortage(deleted)) || room->waits++ == MOST_ROOM_WAITS)
        return false;
    nanosleep(&(struct timespec){.tv_nsec = ROOM_WAIT}, NULL);
    return true;
}

bool log_file_append(struct log_file *file, const struct buffer *frames, struct buffer *problem)
{
    struct room room = {frames->length};
    int result;
    while ((result = fd_write_all(file->fd, frames->bytes, frames->length)) < 0) {
        /* Remove the partial frame. If that fails too, readers skip it as damage. */
        if (ftruncate(file->fd, (off_t)file->size) < 0 || !make_room(file, result, &room))
            return fail(file, -result, problem);
    }
    file->size += frames->length;
    return true;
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
    fchmod(file->fd, 0600); /* the empty file may come from touch, with a wider mode */
    bool written = log_file_append(
        file, &(struct buffer){header.bytes + file->size, header.length - file->size}, problem);
    buffer_free(&header);
    sync_folder(file->path);
    return written;
}

/* Opens the file by its name, and creates it if it is missing. Returns a descriptor or -errno. */
static int open_current(struct log_file *file)
{
    struct room room = {0};
    int fd;
    do {
        fd = open(file->path ? file->path : file->name,
                  O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
        fd = fd < 0 ? -errno : fd;
    } while (make_room(file, fd, &room));
    return fd;
}

/* Locks the open file, checks that it is a recording, and prepares it for the next sample. */
static bool lock_and_prepare(struct log_file *file, struct buffer *problem)
{
    struct stat status;
    uint32_t version;
    if (!log_file_lock(file->fd)) {
        buffer_printf(problem, "another hwtop is recording to %s", file->name);
        return false;
    }
    enum header_status header = check_log_file(file->fd, file->name, &version, problem);
    if (header == HEADER_FOREIGN || header == HEADER_NEWER) {
        buffer_add_string(problem, "; it was left as it is");
        return false;
    }
    if ((!file->path && !(file->path = realpath(file->name, NULL))) || fstat(file->fd, &status) < 0)
        return fail(file, errno, problem);
    file->size = (uint64_t)status.st_size;
    file->written_ns = file->latest_ns = modified_ns(&status);
    file->rotation_due = file->warned_of_delay = file->warned_of_cuts = false;
    file->pruning_due = true;
    writer_restart(&file->writer);
    return header != HEADER_CUT_SHORT || complete_header(file, problem);
}

static void warn_of_minutes(struct log_file *file)
{
    char number[NUMBER_SIZE];
    format_exact(number, to_seconds(file->rotation.keep) / 60, 3);
    vector_push(&file->notices,
                xformat("--keep %sm means %s minutes, not months: older recordings will be deleted "
                        "in one minute. Write %smo for months, or %smin for minutes",
                        number, number, number, number));
}

bool log_file_open(struct log_file *file, const char *name, struct rotation rotation,
                   const struct filter *filter, struct buffer *problem)
{
    *file = (struct log_file){xstrdup(name), .rotation = rotation};
    writer_init(&file->writer, filter);
    if (rotation.may_mean_months)
        warn_of_minutes(file);
    file->fd = open_current(file);
    return file->fd < 0 ? fail(file, -file->fd, problem) : lock_and_prepare(file, problem);
}

static bool end_segment(struct log_file *file, const struct segment *segment,
                        struct buffer *problem)
{
    buffer_clear(&file->out);
    put_index(segment, &file->out);
    writer_restart(&file->writer);
    return log_file_append(file, &file->out, problem) &&
           (fdatasync(file->fd) == 0 || fail(file, errno, problem));
}

bool log_file_finish(struct log_file *file, struct buffer *problem)
{
    struct stat status;
    bool truncated = fstat(file->fd, &status) == 0 && (uint64_t)status.st_size < file->size;
    return truncated || end_segment(file, &file->writer.segment, problem);
}

/*
 * Leaves the bytes to append in `file->out`. If the sample begins a segment, they start with the
 * index of the previous segment.
 */
static bool encode(struct log_file *file, const struct snapshot *snapshot, struct buffer *problem)
{
    struct segment earlier = file->writer.segment;
    buffer_clear(&file->frames);
    buffer_clear(&file->out);
    if (writer_add(&file->writer, snapshot, &file->frames) < 0) {
        buffer_printf(problem, "cannot write %s: a sample is larger than the format allows",
                      file->name);
        return false;
    }
    if (file->writer.segment.count == 1)
        put_index(&earlier, &file->out);
    buffer_add(&file->out, file->frames.bytes, file->frames.length);
    return true;
}

static bool is_time_to_rotate(const struct log_file *file, int64_t wall_ns)
{
    /* With a limit below two key frames, every sample would need a file of its own. */
    uint64_t most = MAX(file->rotation.max_size, 2 * file->writer.key_size);
    int64_t period = rotation_period(&file->rotation);
    return file->size > LOG_HEADER_SIZE &&
           ((file->rotation.max_size && file->size + file->out.length + LONGEST_INDEX > most) ||
            (period && wall_ns / period > file->written_ns / period));
}

enum file_status {
    FILE_IN_PLACE,
    FILE_MOVED_OR_DELETED,
    FILE_TRUNCATED
};

static enum file_status check_file_status(const struct log_file *file)
{
    struct stat ours, named;
    if (fstat(file->fd, &ours) < 0)
        return FILE_IN_PLACE;
    if ((uint64_t)ours.st_size < file->size)
        return FILE_TRUNCATED;
    if (stat(file->path, &named) < 0)
        return errno == ENOENT ? FILE_MOVED_OR_DELETED : FILE_IN_PLACE;
    return ours.st_dev == named.st_dev && ours.st_ino == named.st_ino ? FILE_IN_PLACE
                                                                      : FILE_MOVED_OR_DELETED;
}

/* Ends the current file with the index of `segment`, and continues in the file `fd`. */
static bool switch_file(struct log_file *file, const struct segment *segment, int fd,
                        struct buffer *problem)
{
    bool ended = end_segment(file, segment, problem);
    /*
     * Set the file's time to its latest sample, so that --keep gets its age right even if a step of
     * the clock caused this rotation.
     */
    futimens(file->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, to_timespec(file->latest_ns)});
    log_file_unlock(file->fd);
    file_close(&file->fd);
    file->fd = fd;
    return ended && lock_and_prepare(file, problem);
}

/*
 * The old file stays open until the new one is. So when descriptors, memory or disk space are
 * short, the sample goes into the old file, and the next sample tries again.
 */
static bool begin_next_file(struct log_file *file, const struct segment *segment,
                            enum file_status file_status, const struct snapshot *snapshot,
                            struct buffer *problem)
{
    int result = file_status == FILE_IN_PLACE ? rotate_file(file->path, &file->last_number) : 0;
    if (result == 0)
        result = open_current(file);
    else
        make_room(file, result, &(struct room){0});
    if (result >= 0)
        return switch_file(file, segment, result, problem) && encode(file, snapshot, problem);

    if (!is_shortage(result) && !is_disk_full(result)) {
        if (end_segment(file, segment, problem))
            buffer_printf(problem, "cannot begin a new %s: %s", file->name, strerror(-result));
        return false;
    }
    if (!file->warned_of_delay)
        vector_push(&file->notices,
                    xformat("cannot begin a new %s yet: %s; recording goes on in the old file",
                            file->name, strerror(-result)));
    file->warned_of_delay = true;
    return true;
}

static void follow_clock(struct log_file *file, const struct snapshot *snapshot)
{
    int64_t offset_ns = snapshot->wall_ns - snapshot->time_ns;
    if (!file->clock.begun)
        file->clock.first_ns = snapshot->time_ns;
    if (!file->clock.begun || llabs(offset_ns - file->clock.offset_ns) > LEAST_CLOCK_STEP)
        file->clock.stepped_ns = snapshot->time_ns;
    file->clock.offset_ns = offset_ns;
    file->clock.begun = true;
}

static void prune(struct log_file *file, const struct snapshot *snapshot)
{
    if (file->rotation.may_mean_months &&
        snapshot->time_ns - file->clock.first_ns < KEEP_WARNING_DELAY)
        return;
    struct wall_clock clock = {
        .now_ns = snapshot->wall_ns,
        .steady_ns = snapshot->time_ns - file->clock.stepped_ns,
        /* The time of an empty file may come from a file server's clock, so it is not used. */
        .written_ns = file->size > LOG_HEADER_SIZE ? file->written_ns : snapshot->wall_ns,
    };
    int result = prune_rotated(file->path, &file->rotation, clock);
    file->pruning_due = is_shortage(result);
    if (result < 0 && !file->pruning_due)
        vector_push(&file->notices, xformat("cannot delete the old recordings of %s: %s",
                                            file->name, strerror(-result)));
}

static void warn_of_cuts(struct log_file *file)
{
    if (!file->writer.limits || file->warned_of_cuts)
        return;
    struct buffer cuts = {0};
    describe_limits(file->writer.limits, file->writer.previous->schema, &cuts);
    vector_push(&file->notices, xformat("samples are too large to record whole; %s", cuts.bytes));
    buffer_free(&cuts);
    file->warned_of_cuts = true;
}

/*
 * If someone has moved, deleted or emptied the file, this begins a new one. Otherwise the samples
 * would go where nobody can read them.
 */
bool log_file_add(struct log_file *file, const struct snapshot *snapshot, struct buffer *problem)
{
    struct segment earlier = file->writer.segment;
    if (!encode(file, snapshot, problem))
        return false;
    enum file_status file_status = check_file_status(file);
    if (file_status == FILE_TRUNCATED &&
        !(lock_and_prepare(file, problem) && encode(file, snapshot, problem)))
        return false;
    follow_clock(file, snapshot);
    file->rotation_due |= is_time_to_rotate(file, snapshot->wall_ns);
    if ((file_status == FILE_MOVED_OR_DELETED ||
         (file_status == FILE_IN_PLACE && file->rotation_due)) &&
        !begin_next_file(file, &earlier, file_status, snapshot, problem))
        return false;
    if (file->pruning_due)
        prune(file, snapshot);
    warn_of_cuts(file);
    file->written_ns = snapshot->wall_ns;
    file->latest_ns = MAX(file->size > LOG_HEADER_SIZE ? file->latest_ns : 0, snapshot->wall_ns);
    return log_file_append(file, &file->out, problem);
}

void log_file_close(struct log_file *file)
{
    file_close(&file->fd);
    writer_free(&file->writer);
    buffer_free(&file->frames);
    buffer_free(&file->out);
    strings_free(&file->notices);
    free(file->name);
    free(file->path);
}
