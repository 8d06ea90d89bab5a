#include "log/source.h"

#include <sys/stat.h>
#include <unistd.h>

#include "log/file_check.h"
#include "log/file_lock.h"
#include "log/unpack.h"

#define READ_AHEAD_SIZE (64 << 10)

static ssize_t read_at(struct log_source *source, void *out, size_t length, uint64_t offset)
{
    int fd = log_source_fd(source);
    offset += source->unpacked ? source->unpacked->offset : 0;
    return fd < 0 ? -1 : pread(fd, out, length, (off_t)offset);
}

static enum header_status unpack(struct log_source *source, int fd, bool looks_into_bundle,
                                 struct buffer *problem)
{
    char start[LOG_HEADER_SIZE + FRAME_HEADER_SIZE];
    source->unpacked = unpack_file(fd, source->path, looks_into_bundle, problem);
    if (!source->unpacked)
        return HEADER_FOREIGN;
    ssize_t length = read_at(source, start, MIN(sizeof start, source->unpacked->size), 0);
    return check_log_start(start, (size_t)MAX(length, 0), source->path, &source->version, problem);
}

static bool check_header(struct log_source *source, bool looks_into_bundle, struct buffer *problem)
{
    int fd = log_source_fd(source);
    if (fd < 0) {
        buffer_printf(problem, "cannot read %s: %s", source->path, strerror(-fd));
        return false;
    }
    enum header_status header = can_unpack(source->identity.start, source->identity.start_length)
                                    ? unpack(source, fd, looks_into_bundle, problem)
                                    : check_log_file(fd, source->path, &source->version, problem);
    if (header == HEADER_DAMAGED)
        log_source_note_damage(source, (struct damage){0, LOG_HEADER_SIZE});
    return header != HEADER_FOREIGN && header != HEADER_NEWER;
}

struct log_source *log_source_open(const char *path, struct shared_descriptor *descriptor,
                                   bool looks_into_bundle, struct buffer *problem)
{
    struct log_source *source = xcalloc(1, sizeof *source);
    char *real_path = realpath(path, NULL);
    *source = (struct log_source){xstrdup(path), real_path ? real_path : xstrdup(path), descriptor,
                                  .scanned = LOG_HEADER_SIZE};
    if (!check_header(source, looks_into_bundle, problem)) {
        log_source_free(source);
        return NULL;
    }
    log_source_measure(source);
    return source;
}

struct log_source *log_source_in_memory(struct buffer bytes)
{
    struct log_source *source = xcalloc(1, sizeof *source);
    *source = (struct log_source){
        .memory = bytes, .size = bytes.length, .version = LOG_VERSION, .scanned = LOG_HEADER_SIZE};
    return source;
}

void log_source_free(struct log_source *source)
{
    vector_each(segment, &source->segments)
        free(*segment);
    vector_free(&source->segments);
    vector_free(&source->damages);
    buffer_free(&source->memory);
    if (source->descriptor && source->descriptor->source == source)
        shared_descriptor_close(source->descriptor);
    if (source->descriptor && source->descriptor->ahead.source == source) {
        buffer_free(&source->descriptor->ahead.bytes);
        source->descriptor->ahead.source = NULL;
    }
    free(source->real_path);
    free(source->path);
    free(source);
}

bool log_source_measure(struct log_source *source)
{
    struct stat status;
    uint64_t earlier = source->size;
    int fd;
    if (!source->path) {
        source->size = source->memory.length;
    } else if (source->unpacked) {
        source->size = source->unpacked->size;
    } else if ((fd = log_source_fd(source)) >= 0) {
        source->had_writer = log_file_is_locked(fd);
        if (fstat(fd, &status) == 0)
            source->size = (uint64_t)status.st_size;
    }
    return source->size != earlier;
}

bool log_source_has_writer(struct log_source *source)
{
    if (!source->path || source->unpacked)
        return false;
    int fd = log_source_fd(source);
    bool locked = fd >= 0 && log_file_is_locked(fd);
    shared_descriptor_close(source->descriptor);
    return locked;
}

static bool has_bytes(const struct log_source *source, uint64_t offset, size_t length)
{
    return offset <= source->size && length <= source->size - offset;
}

/* NULL unless all of these bytes have been read ahead. */
static const char *bytes_read_ahead(const struct log_source *source, uint64_t offset, size_t length)
{
    const struct read_ahead *ahead = &source->descriptor->ahead;
    return ahead->source == source && offset >= ahead->offset &&
                   offset + length <= ahead->offset + ahead->bytes.length
               ? ahead->bytes.bytes + (offset - ahead->offset)
               : NULL;
}

bool log_source_read(struct log_source *source, uint64_t offset, void *out, size_t length)
{
    if (!has_bytes(source, offset, length))
        return false;
    const char *bytes =
        source->path ? bytes_read_ahead(source, offset, length) : source->memory.bytes + offset;
    if (!bytes)
        return read_at(source, out, length, offset) == (ssize_t)length;
    memcpy(out, bytes, length);
    return true;
}

bool log_source_read_header(struct log_source *source, uint64_t offset, struct frame *frame)
{
    char header[FRAME_HEADER_SIZE];
    return log_source_read(source, offset, header, sizeof header) && parse_frame(header, frame);
}

bool log_source_read_payload(struct log_source *source, uint64_t offset, const struct frame *frame,
                             struct buffer *payload)
{
    offset += FRAME_HEADER_SIZE;
    if (!has_bytes(source, offset, frame->size))
        return false;
    buffer_set_length(payload, frame->size);
    return log_source_read(source, offset, payload->bytes, frame->size) &&
           checksum(payload->bytes, frame->size) == frame->payload_check;
}

void log_source_note_damage(struct log_source *source, struct damage damage)
{
    bool joins = source->damage_count && source->damage_end == damage.offset;
    source->damage_end = damage.offset + damage.bytes;
    source->damage_count += !joins;
    if (source->damage_count > DAMAGES_LISTED)
        return;
    if (joins) {
        source->damages.items[source->damages.count - 1].bytes += damage.bytes;
        source->damages.items[source->damages.count - 1].samples += damage.samples;
    } else {
        vector_push(&source->damages, damage);
    }
}

bool frame_iterator_begin(struct frame_iterator *iterator, const struct segment *segment)
{
    *iterator = (struct frame_iterator){segment, segment->offset};
    return log_source_read_header(segment->source, iterator->offset, &iterator->frame) &&
           iterator->frame.check == segment->schema_frame_check;
}

bool frame_iterator_next(struct frame_iterator *iterator)
{
    struct frame next;
    uint64_t offset = iterator->offset + FRAME_HEADER_SIZE + iterator->frame.size;
    if (iterator->samples_read >= iterator->segment->count ||
        !log_source_read_header(iterator->segment->source, offset, &next) ||
        next.link != iterator->frame.check ||
        next.kind != (iterator->samples_read ? FRAME_DELTA : FRAME_KEY))
        return false;
    *iterator =
        (struct frame_iterator){iterator->segment, offset, next, iterator->samples_read + 1};
    return true;
}

void frame_iterator_read_ahead(const struct frame_iterator *iterator)
{
    const struct segment *segment = iterator->segment;
    struct log_source *source = segment->source;
    uint64_t next = iterator->offset + FRAME_HEADER_SIZE + iterator->frame.size;
    size_t length = MIN(rise(next, segment->offset + segment->size), READ_AHEAD_SIZE);
    if (!source->path || bytes_read_ahead(source, next, FRAME_HEADER_SIZE))
        return;
    struct read_ahead *ahead = &source->descriptor->ahead;
    buffer_set_length(&ahead->bytes, length);
    ssize_t count = read_at(source, ahead->bytes.bytes, length, next);
    buffer_set_length(&ahead->bytes, (size_t)MAX(count, 0));
    ahead->source = source;
    ahead->offset = next;
}
