#include "sink/serve/cached_response.h"

#include <endian.h>
#include <zlib.h>

#define WITH_GZIP_HEADER (MAX_WBITS + 16)
#define WITHOUT_HEADER (-MAX_WBITS)
#define MEMORY_LEVEL 8

/* Returns false if zlib has no memory. */
static bool compress_into(struct buffer *out, const struct buffer *text, int window, int flush)
{
    z_stream stream = {.next_in = (Bytef *)text->bytes, .avail_in = (uInt)text->length};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window, MEMORY_LEVEL, Z_DEFAULT_STRATEGY))
        return false;
    while (!stream.avail_out) {
        stream.avail_out = stream.avail_in / 8 + 1024;
        stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
        deflate(&stream, flush);
        buffer_set_length(out, stream.total_out);
    }
    deflateEnd(&stream);
    return true;
}

/*
 * After Z_SYNC_FLUSH a stream ends on a whole byte, so another compressor's blocks can follow it.
 * Two complete gzip streams in a row would be simpler, but some clients read only the first.
 */
static struct body *gzipped_body(struct cached_response *cache, const struct buffer *suffix)
{
    const struct buffer *plain = &cache->plain->content;
    struct buffer out = {0};
    if (!cache->gzipped && compress_into(&out, plain, WITH_GZIP_HEADER, Z_SYNC_FLUSH)) {
        cache->gzipped = body_new(&out);
        cache->crc = (uint32_t)crc32_z(0, (const Bytef *)plain->bytes, plain->length);
    }
    if (!cache->gzipped || !compress_into(&out, suffix, WITHOUT_HEADER, Z_FINISH))
        return NULL;
    uint32_t crc = cache->crc;
    if (suffix->length) /* given NULL, zlib starts a new checksum */
        crc = (uint32_t)crc32_z(crc, (const Bytef *)suffix->bytes, suffix->length);
    uint32_t trailer[] = {htole32(crc), htole32((uint32_t)(plain->length + suffix->length))};
    buffer_add(&out, trailer, sizeof trailer);
    struct body *body = body_new(&out);
    body->prefix = body_ref(cache->gzipped);
    body->gzipped = true;
    return body;
}

struct body *cached_response_body(struct cached_response *cache, struct buffer *suffix,
                                  bool gzipped)
{
    struct body *body = gzipped ? gzipped_body(cache, suffix) : NULL;
    if (!body) {
        body = body_new(suffix);
        body->prefix = body_ref(cache->plain);
    }
    buffer_free(suffix);
    return body;
}

void cached_response_free(struct cached_response *cache)
{
    body_unref(cache->plain);
    body_unref(cache->gzipped);
    *cache = (struct cached_response){0};
}
