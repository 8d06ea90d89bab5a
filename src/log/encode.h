/* Encodes the payload of a sample frame. See codec.h. */
#pragma once

#include "log/limits.h"

/*
 * `previous` is NULL for a key frame. `limits` is NULL to encode the whole sample. Returns false if
 * the payload has more bytes, or a table has more rows, than a reader accepts.
 */
bool encode_sample(const struct snapshot *previous, const struct snapshot *snapshot,
                   const struct sample_limits *limits, struct buffer *out);
