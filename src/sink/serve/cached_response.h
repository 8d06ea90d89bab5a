/*
 * A large response is written and compressed once for each sample, however many clients ask for it.
 * Each request can add a short suffix of its own.
 */
#pragma once

#include "sink/serve/http.h"

struct cached_response {
    uint64_t sequence; /* of the sample */
    struct body *plain;
    struct body *gzipped; /* a gzip stream, left open for a suffix; NULL until needed */
    uint32_t crc;         /* of `plain`, once it is gzipped */
};

/* Returns the cached text followed by the suffix. Takes over the suffix's bytes. */
struct body *cached_response_body(struct cached_response *cache, struct buffer *suffix,
                                  bool gzipped);
void cached_response_free(struct cached_response *cache);
