/* The sink for --alert. */
#pragma once

#include "sink/alert/command.h"
#include "sink/sink.h"

#define DEFAULT_ALERT_TIMEOUT (30 * SECOND)

struct sink *alert_sink_new(struct sink_context *context, struct alert_command command);

/* In a run across hosts, `shared` is given no samples, and runs the command for all hosts. */
struct sink *alert_sink_of_host(struct sink_context *context, struct sink *shared);
/* Tells the command that a host is down or, with REASON_NONE, that it answers again. */
void alert_sink_note_host(struct sink *shared, const char *host, const struct reason *reason);
