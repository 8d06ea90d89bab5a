#include "sink/serve/serve.h"

#include "output/trace_text.h"
#include "sink/serve/exporter.h"

#define DEFAULT_PROGRAMS 20
#define DEFAULT_PROCESSES 1000 /* in /sample */
#define ACPI_TABLES "sys/firmware/acpi/tables/"

/* The tables that JSON prints by default, the traced ones, and those for pcm-sensor-server's
 * routes. */
static void add_default_tables(const struct sink_context *context, struct buffer *names)
{
    vector_each(relation, &context->source->schema->relations)
        if (!relation->spec->on_request)
            buffer_printf(names, "%s,", relation->spec->name);
    buffer_add_string(names, "cpu_counters,sockets");
    if (context->traces->count) {
        char *traced = traced_tables(context->traces, FORMAT_JSON);
        buffer_printf(names, ",%s", traced);
        free(traced);
    }
}

/* The printer's sections decide which tables are served, as JSON and as metrics. */
static bool choose_tables(struct exporter *exporter, struct buffer *problem)
{
    const struct sink_context *context = exporter->sink.context;
    const struct serve_options *options = &exporter->options;
    struct printer *printer = &exporter->printer;
    struct buffer defaults = {0};
    add_default_tables(context, &defaults);
    struct print_choice choice = {FORMAT_JSON, options->tables ? options->tables : defaults.bytes};
    bool valid = printer_init(printer, context->source->schema, &choice, context->filter, problem);
    buffer_free(&defaults);
    vector_each(section, &printer->sections) {
        if (equals(section->relation->spec->name, "processes"))
            section->limit = options->top ? options->top : DEFAULT_PROCESSES;
        for (size_t i = section->fields.count; !options->with_commands && i--;)
            if (section->fields.items[i]->column->metric.use == METRIC_SECRET)
                vector_remove(&section->fields, i);
    }
    return valid;
}

void add_queued_samples(struct exporter *exporter)
{
    pthread_mutex_lock(&exporter->queue_lock);
    sample_queue samples = exporter->queue;
    exporter->queue = (sample_queue){0};
    pthread_mutex_unlock(&exporter->queue_lock);
    vector_each(sample, &samples) {
        /* A snapshot that only adds detail repeats its sample, which must not be counted twice. */
        if (!exporter->latest || !snapshot_same_sample(exporter->latest, sample->snapshot)) {
            metrics_add(exporter->metrics, sample->snapshot);
            pcm_add(exporter->pcm, sample->snapshot);
            exporter->taken_ns = sample->taken_ns;
        }
        snapshot_unref(exporter->latest);
        exporter->latest = sample->snapshot;
    }
    vector_free(&samples);
}

/* Never waits for the server. If that is busy, the sample stays queued for a later call. */
static bool take(struct sink *sink, struct snapshot *snapshot, struct buffer *problem)
{
    struct exporter *exporter = (struct exporter *)sink;
    pthread_mutex_lock(&exporter->queue_lock);
    vector_push(&exporter->queue, (struct queued_sample){snapshot_ref(snapshot), monotonic_ns()});
    pthread_mutex_unlock(&exporter->queue_lock);
    if (pthread_mutex_trylock(&exporter->lock) == 0) {
        add_queued_samples(exporter);
        pthread_mutex_unlock(&exporter->lock);
    }
    return true;
}

static bool finish(struct sink *sink, enum run_outcome outcome, struct buffer *problem)
{
    struct exporter *exporter = (struct exporter *)sink;
    http_stop(exporter->http);
    cached_response_free(&exporter->metrics_cache);
    cached_response_free(&exporter->sample_cache);
    body_unref(exporter->names_body);
    pcm_free(exporter->pcm);
    metrics_free(exporter->metrics);
    printer_free(&exporter->printer);
    snapshot_unref(exporter->latest);
    vector_each(sample, &exporter->queue)
        snapshot_unref(sample->snapshot);
    vector_free(&exporter->queue);
    pthread_mutex_destroy(&exporter->queue_lock);
    pthread_mutex_destroy(&exporter->lock);
    free(exporter);
    return true;
}

/* ACPI's NFIT table describes persistent memory. A DSDT proves that the ACPI tables are visible. */
static bool lacks_persistent_memory(const struct sysroot *root)
{
    return file_exists(root->fd, ACPI_TABLES "DSDT") &&
           !file_exists(root->fd, ACPI_TABLES "NFIT") &&
           !file_exists(root->fd, ACPI_TABLES "NFIT1"); /* repeated tables get numbers */
}

static void add_needs(struct sink *sink, struct request *request)
{
    printer_request(&((struct exporter *)sink)->printer, request);
}

static bool start(struct sink *sink, struct buffer *problem)
{
    struct exporter *exporter = (struct exporter *)sink;
    const struct sample_source *source = sink->context->source;
    struct metric_options metric_options = {to_seconds(source->root->tick_ns),
                                            exporter->options.with_commands};
    struct buffer url = {0};
    int listener;
    exporter->metrics =
        metrics_new(source->schema, &exporter->printer, &metric_options,
                    exporter->options.top ? exporter->options.top : DEFAULT_PROGRAMS);
    exporter->pcm = pcm_new(lacks_persistent_memory(source->root));
    exporter->taken_ns = monotonic_ns();
    if (listen_on(&exporter->address, &listener, &url, problem))
        exporter->http = http_start(listener, handle_request, exporter, problem);
    if (exporter->http)
        sink_warn(sink, "serving on %s", url.bytes);
    buffer_free(&url);
    return exporter->http != NULL;
}

static const struct sink_ops serve_ops = {
    .add_needs = add_needs,
    .start = start,
    .take = take,
    .finish = finish,
};

struct sink *serve_sink_new(struct sink_context *context, const struct serve_options *options,
                            struct buffer *problem)
{
    struct exporter *exporter = xcalloc(1, sizeof *exporter);
    *exporter =
        (struct exporter){{&serve_ops, context}, *options, .interval_ns = context->interval_ns};
    pthread_mutex_init(&exporter->queue_lock, NULL);
    pthread_mutex_init(&exporter->lock, NULL);
    if (choose_tables(exporter, problem) &&
        listen_address_parse(&exporter->address, options->address, problem))
        return &exporter->sink;
    finish(&exporter->sink, RUN_EMPTY, problem);
    return NULL;
}
