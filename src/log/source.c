#include "log/source.h"

#include <sys/stat.h>
#include <unistd.h>

#include "log/file_writer.h"

/* The program that unpacks the file, or NULL. */
static const char *compressor_of(const struct file_identity *file)
{
    static const struct {
        const char *magic, *name;
    } compressors[] = {{"\x1f\x8b", "gzip"}, {"\x28\xb5\x2f\xfd", "zstd"}, {"\3757zXZ", "xz"},
                       {"BZh", "bzip2"},     {"\x04\x22\x4d\x18", "lz4"},  {"PK\3\4", "zip"}};
    array_each(compressor, compressors)
        if (memcmp(file->start, compressor->magic, strlen(compressor->magic)) == 0)
            return compressor->name;
    return NULL;
}

static bool check_header(struct volume *volume, bool *foreign, struct buffer *problem)
{
    int fd = volume_fd(volume);
    if (fd < 0) {
        buffer_printf(problem, "cannot read %s: %s", volume->path, strerror(volume->error));
        return false;
    }
    enum header_verdict verdict = judge_log_file(fd, volume->path, &volume->version, problem);
    const char *compressor = compressor_of(&volume->identity);
    if (verdict == HEADER_FOREIGN && compressor)
        buffer_printf(problem, ": it is compressed with %s, so unpack it first", compressor);
    if (verdict == HEADER_DAMAGED)
        volume_note_damage(volume, (struct damage){0, LOG_HEADER_SIZE});
    *foreign = verdict == HEADER_FOREIGN && !compressor;
    return verdict != HEADER_FOREIGN && verdict != HEADER_NEWER;
}

struct volume *volume_open(const char *path, struct open_volume *open, bool *foreign,
                           struct buffer *problem)
{
    struct volume *volume = xcalloc(1, sizeof *volume);
    char *real_path = realpath(path, NULL);
    *volume = (struct volume){xstrdup(path), real_path ? real_path : xstrdup(path), open,
                              .scanned = LOG_HEADER_SIZE};
    *foreign = false;
    if (!check_header(volume, foreign, problem)) {
        volume_free(volume);
        return NULL;
    }
    volume_measure(volume);
    return volume;
}

struct volume *volume_in_memory(struct buffer bytes)
{
    struct volume *volume = xcalloc(1, sizeof *volume);
    *volume = (struct volume){
        .memory = bytes, .size = bytes.length, .version = LOG_VERSION, .scanned = LOG_HEADER_SIZE};
    return volume;
}

void volume_free(struct volume *volume)
{
    vector_each(chapter, &volume->chapters)
        free(*chapter);
    vector_free(&volume->chapters);
    vector_free(&volume->damages);
    buffer_free(&volume->memory);
    if (volume->open && volume->open->volume == volume)
        open_volume_close(volume->open);
    free(volume->real_path);
    free(volume->path);
    free(volume);
}

bool volume_measure(struct volume *volume)
{
    struct stat status;
    uint64_t earlier = volume->size;
    if (!volume->path) {
        volume->size = volume->memory.length;
    } else if (volume_fd(volume) >= 0) {
        volume->had_writer = log_file_is_locked(volume_fd(volume));
        if (fstat(volume_fd(volume), &status) == 0)
            volume->size = (uint64_t)status.st_size;
    }
    return volume->size != earlier;
}

bool volume_has_writer(struct volume *volume)
{
    if (!volume->path)
        return false;
    bool locked = log_file_is_locked(volume_fd(volume));
    open_volume_close(volume->open);
    return locked;
}

static bool has_bytes(const struct volume *volume, uint64_t offset, size_t length)
{
    return offset <= volume->size && length <= volume->size - offset;
}

bool volume_read(struct volume *volume, uint64_t offset, void *out, size_t length)
{
    if (!has_bytes(volume, offset, length))
        return false;
    if (volume->path)
        return pread(volume_fd(volume), out, length, (off_t)offset) == (ssize_t)length;
    memcpy(out, volume->memory.bytes + offset, length);
    return true;
}

bool volume_read_header(struct volume *volume, uint64_t offset, struct frame *frame)
{
    char header[FRAME_HEADER_SIZE];
    return volume_read(volume, offset, header, sizeof header) && parse_frame(header, frame);
}

bool volume_read_payload(struct volume *volume, uint64_t offset, const struct frame *frame,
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
