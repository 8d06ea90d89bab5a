#include "sink/report_sink.h"

#include <unistd.h>

#include "sink/report_writer.h"

struct report_sink {
    struct sink sink;
    const char *folder;
    bool ascii;
    struct report_writer *writer;
    bool has_failed;
};

static void add_needs(struct sink *sink, struct request *request)
{
    slots_add_all(&request->slots, recorded_slots(sink->context->source->schema));
}

static bool prepare(struct sink *sink, struct buffer *problem)
{
    struct report_sink *report = (struct report_sink *)sink;
    report->writer = report_writer_open(report->folder, sink->context->filter, problem);
    return report->writer != NULL;
}

static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    struct report_sink *report = (struct report_sink *)sink;
    report_writer_set_recorded_filter(report->writer, sink->context->recorded_filter.bytes);
    bool succeeded = report_writer_add(report->writer, snapshot, problem);
    report->has_failed |= !succeeded;
    return succeeded;
}

static bool write_results(struct report_sink *report, struct buffer *problem)
{
    const struct sink_context *context = report->sink.context;
    struct buffer text = {0};
    bool succeeded =
        report_writer_finish(report->writer, context->job ? &text : NULL, report->ascii, problem);
    fd_write_all(STDERR_FILENO, text.bytes, text.length);
    buffer_free(&text);
    if (succeeded && !report->has_failed && report->folder && context->samples &&
        isatty(STDERR_FILENO))
        sink_warn(&report->sink, "wrote %s/report.html, with CSV files and a timeline",
                  report->folder);
    return succeeded;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct report_sink *report = (struct report_sink *)sink;
    bool succeeded = true;
    if (report->writer && outcome == RUN_EMPTY)
        report_writer_discard(report->writer);
    else if (report->writer)
        succeeded = write_results(report, problem);
    free(report);
    return succeeded;
}

static const struct sink_ops report_ops = {
    .add_needs = add_needs,
    .prepare = prepare,
    .take = take,
    .finish = finish,
};

struct sink *report_sink_new(struct sink_context *context, const char *folder, bool ascii)
{
    struct report_sink *report = xcalloc(1, sizeof *report);
    *report =
        (struct report_sink){{&report_ops, context, .needs_last_sample = true}, folder, ascii};
    return &report->sink;
}
