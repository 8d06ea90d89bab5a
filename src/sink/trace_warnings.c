#include "sink/trace_warnings.h"

#include <unistd.h>

#include "output/trace_text.h"
#include "query/accumulate.h"

#define MOST_NOTES 32

struct watch {
    const struct app *app;
    bool summarises;
    struct snapshot *totals;
    string_vector told; /* the notes that have been given */
    uint32_t seen;      /* a bit for each of the named traces */
    double lost;
    int status;
};

static void watch_trace(struct watch *watch, const struct snapshot *snapshot,
                        struct row_pair record)
{
#define VALUE(name) field_value(snapshot, schema_field(snapshot->schema, "traces", name), record)
    const struct text *note = VALUE("note").text;
    char *line = xformat("--trace %s: %s", text_or(VALUE("trace").text, ""), text_or(note, ""));
    bool is_news = note && !watch->app->log && watch->told.count < MOST_NOTES;
    const trace_vector *named = &watch->app->collect.traces;
    const struct trace *trace = traces_find(named, text_or(VALUE("trace").text, ""));
    watch->seen |= trace ? 1U << (trace - named->items) : 0;
    watch->lost += VALUE("lost").number;
    if (!watch->app->log && VALUE("running").number == 0)
        watch->status = EXIT_FAILURE;
#undef VALUE
    vector_each(told, &watch->told)
        is_news &= !equals(*told, line);
    if (is_news)
        print_error(0, "%s", *vector_push(&watch->told, line));
    else
        free(line);
}

static void watch_sample(void *state, struct snapshot *snapshot)
{
    struct watch *watch = state;
    const struct table *table = snapshot_table(snapshot, "traces");
    for (size_t i = 0; i < table_size(table); i++)
        watch_trace(watch, snapshot, (struct row_pair){table->rows.items[i]});
    if (!watch->summarises)
        return;
    int64_t earlier_ns = watch->totals ? watch->totals->interval_ns : 0;
    watch->totals = accumulate_sample(watch->totals, snapshot);
    watch->totals->interval_ns += earlier_ns;
}

static int finish_watch(void *state)
{
    struct watch *watch = state;
    char count[NUMBER_SIZE];
    int status = watch->status;
    struct buffer out = {0};
    if (watch->totals)
        print_totals(watch->totals, &watch->app->collect.traces, watch->app->options.print, &out);
    fd_write_all(STDERR_FILENO, out.bytes, out.length);
    buffer_free(&out);
    snapshot_unref(watch->totals);
    if (watch->lost > 0)
        print_error(0, "%s traced events were lost; a shorter -d or a narrower scope would help",
                    format_grouped(count, watch->lost));
    const trace_vector *named = &watch->app->collect.traces;
    for (size_t i = 0; watch->app->log && i < named->count; i++)
        if (!(watch->seen & 1U << i))
            status = print_error(EXIT_FAILURE,
                                 "--trace %s was not recorded; --tables traces lists what was",
                                 named->items[i].name);
    strings_free(&watch->told);
    free(watch);
    return status;
}

bool summarises_traces(const struct app *app)
{
    const struct options *options = &app->options;
    return app->collect.traces.count && options->print.format == FORMAT_NONE &&
           (options->command || options->report || options->bundle.archive);
}

void watch_traces(struct app *app)
{
    if (!app->collect.traces.count)
        return;
    struct watch *watch = xcalloc(1, sizeof *watch);
    *watch = (struct watch){app, summarises_traces(app)};
    vector_push(&app->consumers, (struct consumer){watch, watch_sample, finish_watch});
}
