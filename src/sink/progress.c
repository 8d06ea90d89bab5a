#include "sink/progress.h"

#include <unistd.h>

#define REDRAW_PERIOD (200 * MILLISECOND)

struct progress progress_begin(const char *label, struct sample_source *source)
{
    bool is_seen = isatty(STDERR_FILENO) && tcgetpgrp(STDERR_FILENO) == getpgrp();
    return (struct progress){label, source, is_seen ? monotonic_ns() + SECOND : 0};
}

void progress_update(struct progress *progress, const struct snapshot *sample)
{
    if (!progress->next_ns || !source_can_seek(progress->source) ||
        monotonic_ns() < progress->next_ns)
        return;
    struct timeline *timeline = progress->source->ops->timeline(progress->source);
    struct time_range range = timeline->range(timeline);
    double share = to_seconds(sample->wall_ns - range.first_ns) /
                   to_seconds(MAX(range.last_ns - range.first_ns, 1));
    fprintf(stderr, "\rhwtop: %s %.0f%%; Ctrl-C cancels\033[K", progress->label,
            100 * CLAMP(share, 0, 1));
    progress->next_ns = monotonic_ns() + REDRAW_PERIOD;
    progress->is_drawn = true;
}

void progress_erase(struct progress *progress)
{
    if (progress->is_drawn)
        fputs("\r\033[K", stderr);
    progress->is_drawn = false;
}

struct progress_sink {
    struct sink sink;
    struct progress progress;
};

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    progress_update(&((struct progress_sink *)sink)->progress, snapshot);
    return true;
}

/* The source reports damage as soon as it has ended. */
static bool update(struct sink *sink, const struct pollfd fds[SINK_FDS], struct buffer *problem)
{
    if (sink->context->source->has_ended || sink->context->was_interrupted)
        progress_erase(&((struct progress_sink *)sink)->progress);
    return true;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    progress_erase(&((struct progress_sink *)sink)->progress);
    free(sink);
    return true;
}

static const struct sink_ops progress_ops = {.take = take, .update = update, .finish = finish};

struct sink *progress_sink_new(struct sink_context *context)
{
    struct progress_sink *sink = xcalloc(1, sizeof *sink);
    *sink = (struct progress_sink){{&progress_ops, context},
                                   progress_begin("reading the recording:", context->source)};
    return &sink->sink;
}
