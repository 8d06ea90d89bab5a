/*
 * A large answer is written and compressed once for each sample, however often it is asked for.
 * Each request can add a short ending of its own.
 */
#pragma once

#include "sink/serve/http.h"

struct cached_response {
    uint64_t sequence; /* of the sample */
    struct body *plain;
    struct body *gzipped; /* a gzip stream that is left open for an ending; NULL until needed */
    uint32_t crc;         /* of `plain`, once it is gzipped */
};

/* The edition, followed by the ending. Takes over the ending's bytes. */
struct body *cached_response_body(struct cached_response *cache, struct buffer *suffix,
                                  bool gzipped);
void cached_response_free(struct cached_response *cache);
