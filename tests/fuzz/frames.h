/* Wraps a list of payloads, each after a 16-bit length, in the valid frames of one segment. */
#pragma once

#include <zstd.h>

#include "log/frame.h"
#include "model/events.h"

static inline void frame_payloads(const uint8_t *data, size_t size, struct buffer *out)
{
    struct frame frame = {0};
    put_log_header(out);
    for (int64_t number = 0; size >= 2; number++) {
        size_t length = MIN((size_t)(data[0] | data[1] << 8), size - 2), start = out->length;
        size_t room = ZSTD_compressBound(length);
        char *to = buffer_reserve(out, FRAME_HEADER_SIZE + room) + FRAME_HEADER_SIZE;
        buffer_set_length(out, start + FRAME_HEADER_SIZE +
                                   ZSTD_compress(to, room, data + 2, length, -9));
        frame = (struct frame){number == 0   ? FRAME_SCHEMA
                               : number == 1 ? FRAME_KEY
                                             : FRAME_DELTA,
                               .severity = SEVERITY_CRITICAL, .uncompressed_size = (uint32_t)length,
                               .time_ns = number * SECOND, .link = frame.check};
        seal_frame(&frame, out, start);
        data += length + 2;
        size -= length + 2;
    }
}
