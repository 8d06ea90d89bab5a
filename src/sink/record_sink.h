/* The sink for --record without a screen, and what other sinks need to run a recorder. */
#pragma once

#include "sink/recorder.h"
#include "sink/sink.h"

/* It records exactly the samples that the other sinks are given. */
struct sink *record_sink_new(struct sink_context *context, const char *path,
                             struct rotation rotation);

/* Returns the recorder's status, and shows its new notices as the sink's warnings. */
struct recorder_status sink_check_recorder(struct sink *sink, struct recorder *recorder);
/*
 * Waits until the file is open, or a signal is pending, so that a wrong name is an error at the
 * start. On failure it closes the recorder.
 */
bool sink_await_recorder(struct sink *sink, struct recorder **recorder, struct buffer *problem);
/* Lets the recorder finish, if there is one, and sets `*recorder` to NULL. */
bool sink_close_recorder(struct sink *sink, struct recorder **recorder, struct buffer *problem);
