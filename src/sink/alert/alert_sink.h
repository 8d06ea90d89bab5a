/* The sink for --alert. */
#pragma once

#include "sink/alert/command.h"
#include "sink/sink.h"

#define DEFAULT_ALERT_TIMEOUT (30 * SECOND)

struct sink *alert_sink_new(struct sink_context *context, struct alert_command command);
