#include "sink/excerpt.h"

#include <sys/stat.h>

#include "log/file_writer.h"

struct excerpt_sink {
    struct sink sink;
    const char *path;
    struct log_file file;
    bool has_file;
};

/* Appending could join redacted samples to others, or extend the very file that is being read. */
static bool prepare(struct sink *sink, struct buffer *problem)
{
    struct excerpt_sink *excerpt = (struct excerpt_sink *)sink;
    struct stat status;
    if (stat(excerpt->path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        buffer_printf(problem, "--record: %s exists; an excerpt needs a new file", excerpt->path);
        return false;
    }
    excerpt->has_file = true;
    return log_file_open(&excerpt->file, excerpt->path, (struct rotation){0}, sink->context->filter,
                         problem);
}

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    struct excerpt_sink *excerpt = (struct excerpt_sink *)sink;
    struct snapshot *whole = snapshot_copy(snapshot);
    snapshot_ask_for_all(whole);
    /* An excerpt of a narrowed recording must not seem to hold the whole machine. */
    excerpt->file.writer.earlier_filter = sink->context->recorded_filter.bytes;
    excerpt->file.writer.host = sink->context->host;
    sink->ends_run = !log_file_add(&excerpt->file, whole, problem);
    snapshot_unref(whole);

    vector_each(notice, &excerpt->file.notices)
        sink_warn(sink, "%s", *notice);
    strings_free(&excerpt->file.notices);
    return !sink->ends_run;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct excerpt_sink *excerpt = (struct excerpt_sink *)sink;
    bool succeeded = outcome != RUN_COMPLETE || log_file_finish(&excerpt->file, problem);
    if (excerpt->has_file)
        log_file_close(&excerpt->file);
    free(excerpt);
    return succeeded;
}

static const struct sink_ops excerpt_ops = {.prepare = prepare, .take = take, .finish = finish};

struct sink *excerpt_sink_new(struct sink_context *context, const char *path)
{
    struct excerpt_sink *excerpt = xcalloc(1, sizeof *excerpt);
    *excerpt = (struct excerpt_sink){{&excerpt_ops, context}, path};
    return &excerpt->sink;
}
