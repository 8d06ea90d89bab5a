#include "log/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/file_writer.h"
#include "util/file.h"

struct volume *volume_open(const char *path, bool *foreign, struct buffer *problem)
{
    struct stat status;
    uint32_t version;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    *foreign = false;
    if (fd < 0 || fstat(fd, &status) < 0) {
        buffer_printf(problem, "cannot read %s: %s", path, strerror(errno));
        file_close(&fd);
        return NULL;
    }
    enum header_verdict verdict = judge_log_file(fd, path, &version, problem);
    if (verdict == HEADER_FOREIGN || verdict == HEADER_NEWER) {
        *foreign = verdict == HEADER_FOREIGN;
        file_close(&fd);
        return NULL;
    }
    struct volume *volume = xcalloc(1, sizeof *volume);
    *volume = (struct volume){xstrdup(path),      fd,
                              status.st_dev,      status.st_ino,
                              .version = version, .scanned = LOG_HEADER_SIZE};
    if (verdict == HEADER_DAMAGED)
        volume_note_damage(volume, (struct damage){0, LOG_HEADER_SIZE});
    volume_measure(volume);
    return volume;
}

struct volume *volume_in_memory(struct buffer bytes)
{
    struct volume *volume = xcalloc(1, sizeof *volume);
    *volume = (struct volume){.fd = -1,
                              .memory = bytes,
                              .size = bytes.length,
                              .version = LOG_VERSION,
                              .scanned = LOG_HEADER_SIZE};
    return volume;
}

void volume_free(struct volume *volume)
{
    vector_each(chapter, &volume->chapters)
        free(*chapter);
    vector_free(&volume->chapters);
    vector_free(&volume->damages);
    buffer_free(&volume->memory);
    file_close(&volume->fd);
    free(volume->path);
    free(volume);
}

bool volume_measure(struct volume *volume)
{
    struct stat status;
    uint64_t earlier = volume->size;
    if (!volume->path)
        volume->size = volume->memory.length;
    else if (fstat(volume->fd, &status) == 0)
        volume->size = (uint64_t)status.st_size;
    return volume->size != earlier;
}

bool volume_has_writer(const struct volume *volume)
{
    return volume->path && log_file_is_locked(volume->fd);
}

static bool has_bytes(const struct volume *volume, uint64_t offset, size_t length)
{
    return offset <= volume->size && length <= volume->size - offset;
}

bool volume_read(const struct volume *volume, uint64_t offset, void *out, size_t length)
{
    if (!has_bytes(volume, offset, length))
        return false;
    if (volume->path)
        return pread(volume->fd, out, length, (off_t)offset) == (ssize_t)length;
    memcpy(out, volume->memory.bytes + offset, length);
    return true;
}

bool volume_read_header(const struct volume *volume, uint64_t offset, struct frame *frame)
{
    char header[FRAME_HEADER_SIZE];
    return volume_read(volume, offset, header, sizeof header) && parse_frame(header, frame);
}

bool volume_read_payload(const struct volume *volume, uint64_t offset, const struct frame *frame,
                         struct buffer *payload)
{
    offset += FRAME_HEADER_SIZE;
    if (!has_bytes(volume, offset, frame->size))
        return false;
    buffer_set_length(payload, frame->size);
    return volume_read(volume, offset, payload->bytes, frame->size) &&
           checksum(payload->bytes, frame->size) == frame->payload_check;
}

void volume_note_damage(struct volume *volume, struct damage damage)
{
    bool joins = volume->damage_count && volume->damage_end == damage.offset;
    volume->damage_end = damage.offset + damage.bytes;
    volume->damage_count += !joins;
    if (volume->damage_count > DAMAGES_LISTED)
        return;
    if (joins) {
        volume->damages.items[volume->damages.count - 1].bytes += damage.bytes;
        volume->damages.items[volume->damages.count - 1].samples += damage.samples;
    } else {
        vector_push(&volume->damages, damage);
    }
}

bool walk_begin(struct walk *walk, const struct chapter *chapter)
{
    *walk = (struct walk){chapter, chapter->offset};
    return volume_read_header(chapter->volume, walk->offset, &walk->frame) &&
           walk->frame.check == chapter->opening;
}

bool walk_next(struct walk *walk)
{
    struct frame next;
    uint64_t offset = walk->offset + FRAME_HEADER_SIZE + walk->frame.size;
    if (walk->passed >= walk->chapter->count ||
        !volume_read_header(walk->chapter->volume, offset, &next) ||
        next.link != walk->frame.check || next.kind != (walk->passed ? FRAME_DELTA : FRAME_KEY))
        return false;
    *walk = (struct walk){walk->chapter, offset, next, walk->passed + 1};
    return true;
}
