/* --serve in a build without the exporter. The options are valid, but the sink cannot open. */
#include "packaging/parts/left_out.h"
#include "sink/serve/serve.h"

static bool refuse(struct sink *sink, struct buffer *problem)
{
    buffer_printf(problem, "--serve: %s", WITHOUT_EXPORTER);
    return false;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    free(sink);
    return true;
}

struct sink *serve_sink_new(struct sink_context *context, const struct serve_options *options,
                            struct buffer *problem)
{
    static const struct sink_ops ops = {.open = refuse, .finish = finish};
    struct sink *sink = xcalloc(1, sizeof *sink);
    *sink = (struct sink){&ops, context};
    return sink;
}
