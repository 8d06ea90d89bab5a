/* The sink for --record in a replay. Unlike a recorder, it waits for the disk and drops nothing. */
#pragma once

#include "sink/sink.h"

/* With `is_redacted`, the excerpt does not quote the --where that its input was recorded with. */
struct sink *excerpt_sink_new(struct sink_context *context, const char *path);
