/* The sink for --record on a pipe: `--record -`, or the path of a FIFO. */
#pragma once

#include "sink/sink.h"

bool is_stream_output(const char *path);

/*
 * With `takes_requests`, lines on the standard input say what to collect and send, and the run ends
 * when they end or stop coming. Without it, the stream is what --record would write to a file.
 */
struct sink *stream_sink_new(struct sink_context *context, const char *path, bool takes_requests,
                             struct buffer *problem);
