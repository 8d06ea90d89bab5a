/* Writing a sample's payload, which sample.h describes. */
#pragma once

#include "log/limits.h"

/*
 * `previous` is NULL for a key frame, and `limits` is NULL to leave nothing out. False if the
 * payload would have more bytes, or a table more rows, than a reader accepts.
 */
bool encode_sample(const struct snapshot *previous, const struct snapshot *snapshot,
                   const struct sample_limits *limits, struct buffer *out);
