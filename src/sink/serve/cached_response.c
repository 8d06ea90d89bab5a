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
static struct body *gzipped_body(struct edition *edition, const struct buffer *ending)
{
    const struct buffer *plain = &edition->plain->content;
    struct buffer out = {0};
    if (!edition->gzipped && compress_into(&out, plain, WITH_GZIP_HEADER, Z_SYNC_FLUSH)) {
        edition->gzipped = body_new(&out);
        edition->crc = (uint32_t)crc32_z(0, (const Bytef *)plain->bytes, plain->length);
    }
    if (!edition->gzipped || !compress_into(&out, ending, WITHOUT_HEADER, Z_FINISH))
        return NULL;
    uint32_t crc = edition->crc;
    if (ending->length) /* given NULL, zlib starts a new checksum */
        crc = (uint32_t)crc32_z(crc, (const Bytef *)ending->bytes, ending->length);
    uint32_t trailer[] = {htole32(crc), htole32((uint32_t)(plain->length + ending->length))};
    buffer_add(&out, trailer, sizeof trailer);
    struct body *body = body_new(&out);
    body->beginning = body_ref(edition->gzipped);
    body->gzipped = true;
    return body;
}

struct body *edition_body(struct edition *edition, struct buffer *ending, bool gzipped)
{
    struct body *body = gzipped ? gzipped_body(edition, ending) : NULL;
    if (!body) {
        body = body_new(ending);
        body->beginning = body_ref(edition->plain);
    }
    buffer_free(ending);
    return body;
}

void edition_free(struct edition *edition)
{
    body_unref(edition->plain);
    body_unref(edition->gzipped);
    *edition = (struct edition){0};
}
