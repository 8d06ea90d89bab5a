/* Encodes and decodes the numbers and strings in a payload. */
#pragma once

#include "util/buffer.h"
#include "util/shared_string.h"

#define LONGEST_VARINT 10

/* LEB128: seven bits in each byte, lowest first. The top bit is set if more bytes follow. */
static inline void put_unsigned(struct buffer *out, uint64_t value)
{
    if (out->capacity - out->length <= LONGEST_VARINT)
        buffer_reserve(out, LONGEST_VARINT);
    for (; value >= 0x80; value >>= 7)
        out->bytes[out->length++] = (char)(value | 0x80);
    out->bytes[out->length++] = (char)value;
}

/* Writes `value - base` modulo 2^64, zigzag-encoded so that small negative values are short too. */
static inline void put_difference(struct buffer *out, uint64_t base, uint64_t value)
{
    uint64_t difference = value - base;
    put_unsigned(out, difference << 1 ^ -(difference >> 63));
}

static inline void put_bytes(struct buffer *out, const char *bytes, size_t length)
{
    put_unsigned(out, length);
    buffer_add(out, bytes, length);
}

static inline void put_string(struct buffer *out, const char *string)
{
    put_bytes(out, string, string ? strlen(string) : 0);
}

/* After a failure, `failed` stays set and every read gives zero. So check it once, at the end. */
struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct cursor cursor_over(const struct buffer *buffer)
{
    const uint8_t *bytes = (const uint8_t *)buffer->bytes;
    return (struct cursor){bytes, bytes + buffer->length};
}

/* Fails the cursor unless `condition` is true. Returns `condition`. */
static inline bool require(struct cursor *in, bool condition)
{
    if (!condition)
        *in = (struct cursor){in->end, in->end, true};
    return condition;
}

static inline uint64_t get_unsigned(struct cursor *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; require(in, in->at < in->end && shift < 64); shift += 7) {
        value |= (uint64_t)(*in->at & 0x7f) << shift;
        if (*in->at++ < 0x80)
            return value;
    }
    return 0;
}

static inline uint64_t get_up_to(struct cursor *in, uint64_t most)
{
    uint64_t value = get_unsigned(in);
    return require(in, value <= most) ? value : 0;
}

static inline uint64_t get_difference(struct cursor *in, uint64_t base)
{
    uint64_t difference = get_unsigned(in);
    return base + (difference >> 1 ^ -(difference & 1));
}

static inline struct text *get_text(struct cursor *in)
{
    uint64_t length = get_unsigned(in);
    if (!require(in, length <= (size_t)(in->end - in->at) && !memchr(in->at, '\0', length)))
        length = 0;
    in->at += length;
    return text_new((const char *)in->at - length, length);
}
