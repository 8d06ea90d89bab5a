#include "log/frame.h"

#include <zlib.h>

#define MAGIC "\x89hwtop\r\n"
#define MAGIC_SIZE 8

uint32_t checksum(const void *bytes, size_t length)
{
    return (uint32_t)crc32_z(0, bytes, length);
}

static void store(char *at, uint64_t value, int size)
{
    for (int i = 0; i < size; i++)
        at[i] = (char)(value >> 8 * i);
}

static uint32_t load32(const char *at)
{
    const uint8_t *bytes = (const uint8_t *)at;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static void make_log_header(char header[LOG_HEADER_SIZE])
{
    memcpy(header, MAGIC, sizeof MAGIC);
    store(header + MAGIC_SIZE, LOG_VERSION, 4);
    store(header + 12, checksum(header, 12), 4);
}

void put_log_header(struct buffer *out)
{
    char header[LOG_HEADER_SIZE];
    make_log_header(header);
    buffer_add(out, header, sizeof header);
}

enum header_status check_log_header(const char *bytes, size_t length, uint32_t *version)
{
    char ours[LOG_HEADER_SIZE];
    make_log_header(ours);
    *version = LOG_VERSION;
    if (memcmp(bytes, ours, MIN(length, sizeof ours)) == 0)
        return length < sizeof ours ? HEADER_CUT_SHORT : HEADER_GOOD;
    if (length < sizeof ours)
        return HEADER_FOREIGN;

    bool has_magic = memcmp(bytes, MAGIC, MAGIC_SIZE) == 0;
    if (has_magic && load32(bytes + 12) == checksum(bytes, 12)) {
        *version = load32(bytes + MAGIC_SIZE);
        return *version > LOG_VERSION ? HEADER_NEWER : HEADER_DAMAGED;
    }
    bool has_frame = length >= LOG_HEADER_SIZE + FRAME_HEADER_SIZE &&
                     parse_frame(bytes + LOG_HEADER_SIZE, &(struct frame){0});
    return has_magic || has_frame ? HEADER_DAMAGED : HEADER_FOREIGN;
}

void seal_frame(struct frame *frame, struct buffer *out, size_t start)
{
    char *header = out->bytes + start;
    frame->size = (uint32_t)(out->length - start - FRAME_HEADER_SIZE);
    frame->payload_check = checksum(header + FRAME_HEADER_SIZE, frame->size);
    memcpy(header, SYNC_MARK, sizeof SYNC_MARK);
    store(header + 4, frame->kind, 1);
    store(header + 5, frame->load, 1);
    store(header + 6, frame->severity, 2);
    store(header + 8, frame->size, 4);
    store(header + 12, frame->uncompressed_size, 4);
    store(header + 16, (uint64_t)frame->time_ns, 8);
    store(header + 24, frame->interval_ms, 4);
    store(header + 28, frame->link, 4);
    store(header + 32, frame->payload_check, 4);
    frame->check = checksum(header, 36);
    store(header + 36, frame->check, 4);
}

bool parse_frame(const char bytes[FRAME_HEADER_SIZE], struct frame *frame)
{
    if (memcmp(bytes, SYNC_MARK, SYNC_MARK_SIZE) != 0 || load32(bytes + 36) != checksum(bytes, 36))
        return false;
    *frame = (struct frame){
        .kind = (uint8_t)bytes[4],
        .load = (uint8_t)MIN((uint8_t)bytes[5], 100),
        .severity = (uint8_t)bytes[6],
        .size = load32(bytes + 8),
        .uncompressed_size = load32(bytes + 12),
        .time_ns = (int64_t)(load32(bytes + 16) | (uint64_t)load32(bytes + 20) << 32),
        .interval_ms = load32(bytes + 24),
        .link = load32(bytes + 28),
        .payload_check = load32(bytes + 32),
        .check = load32(bytes + 36),
    };
    return frame->size <= FRAME_SIZE_LIMIT && frame->uncompressed_size <= UNCOMPRESSED_SIZE_LIMIT &&
           frame->time_ns >= 0 && frame->time_ns <= TIME_LIMIT;
}
