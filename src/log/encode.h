/* Encodes the payload of a sample frame. See codec.h. */
#pragma once

#include "log/limits.h"

/*
 * `previous` is NULL for a key frame. `limits` is NULL to encode the whole sample. Returns false if
 * the payload has more bytes, a table more rows, or the rows perhaps more text than a reader
 * accepts. `segment_text` adds up the text of each row whose text is new, from the key frame on.
 */
bool encode_sample(const struct snapshot *previous, const struct snapshot *snapshot,
                   const struct sample_limits *limits, uint64_t *segment_text, struct buffer *out);
