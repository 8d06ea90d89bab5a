/* What the sinks that print have in common: writing to --output or stdout without blocking. */
#pragma once

#include "sink/sink.h"

/* The first member of such a sink. After adding to `pending`, call output_send. */
struct output_sink {
    struct sink sink;
    const char *path; /* NULL for the standard output */
    int fd;
    size_t write_limit; /* a write of this size does not block after poll has reported POLLOUT */
    struct buffer pending;
    size_t written;       /* of `pending` */
    bool has_old_content; /* the file is truncated only when there is something to replace it */
};

static inline struct output_sink output_sink_for(const struct sink_ops *ops,
                                                 struct sink_context *context, const char *path)
{
    return (struct output_sink){{ops, context}, path, .fd = -1};
}

/* Refuses to overwrite a recording. */
bool output_check_path(const char *path, struct buffer *problem);

/* For `struct sink_ops`. */
bool output_open(struct sink *sink, struct buffer *problem);
void output_fill_fds(struct sink *sink, struct pollfd fds[SINK_FDS]);
bool output_update(struct sink *sink, const struct pollfd fds[SINK_FDS], struct buffer *problem);

/* Across hosts, this moves what is pending to the shared output. */
void output_send(struct output_sink *output);

/* For `finish`: waits until what is pending has been written, or a signal comes. */
bool output_flush(struct output_sink *output, struct buffer *problem);
/* If the output is complete and empty, the file is emptied too. */
bool output_close(struct output_sink *output, bool is_complete, struct buffer *problem);
