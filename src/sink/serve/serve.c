/* --serve: a consumer of samples with a server beside it. */
#include <malloc.h>

#include "app/app.h"
#include "output/trace_text.h"
#include "sink/serve/exporter.h"
#include "sink/serve/listener.h"

#define DEFAULT_PROGRAMS 20
#define DEFAULT_PROCESSES 1000 /* in the JSON */
#define ACPI_TABLES "sys/firmware/acpi/tables/"
#define TRIM_PERIOD (30 * SECOND)
#define LARGE_BLOCK (256 << 10)

/* Those that JSON prints by default, what is traced, and what pcm-sensor-server's figures need. */
static void add_default_tables(const struct app *app, struct buffer *names)
{
    vector_each(relation, &app->schema->relations)
        if (!relation->spec->on_request)
            buffer_printf(names, "%s,", relation->spec->name);
    buffer_add_string(names, "cpu_counters,sockets");
    if (app->collect.traces.count) {
        char *traced = traced_tables(&app->collect.traces, FORMAT_JSON);
        buffer_printf(names, ",%s", traced);
        free(traced);
    }
}

/* Its sections are the tables that are served, in every format. */
static bool choose_tables(struct printer *printer, const struct app *app, struct buffer *problem)
{
    const struct print_choice *asked = &app->options.print;
    struct buffer defaults = {0};
    add_default_tables(app, &defaults);
    struct print_choice choice = {FORMAT_JSON, asked->tables ? asked->tables : defaults.bytes};
    bool valid = printer_init(printer, app->schema, &choice, &app->filter, problem);
    buffer_free(&defaults);
    vector_each(section, &printer->sections) {
        if (equals(section->relation->spec->name, "processes"))
            section->limit = asked->top ? (size_t)asked->top : DEFAULT_PROCESSES;
        for (size_t i = section->fields.count; !app->options.serve_commands && i--;)
            if (section->fields.items[i]->column->metric.use == METRIC_SECRET)
                vector_remove(&section->fields, i);
    }
    return valid;
}

/* A server runs for months, and glibc would keep for ever what its most crowded minute took. */
static void trim_heap(struct exporter *exporter)
{
#ifdef __GLIBC__
    if (monotonic_ns() - exporter->trimmed_ns < TRIM_PERIOD)
        return;
    exporter->trimmed_ns = monotonic_ns();
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK); /* or it rises to the largest answer so far */
    malloc_trim(0);
#endif
}

void add_queued_samples(struct exporter *exporter)
{
    pthread_mutex_lock(&exporter->queue_lock);
    sample_queue samples = exporter->queue;
    exporter->queue = (sample_queue){0};
    pthread_mutex_unlock(&exporter->queue_lock);
    vector_each(sample, &samples) {
        /* Detail that is fetched between two samples comes with the same rises again. */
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

/* While the server writes an answer, samples stay queued until the next sample or request. */
static void take(void *state, struct snapshot *snapshot)
{
    struct exporter *exporter = state;
    pthread_mutex_lock(&exporter->queue_lock);
    vector_push(&exporter->queue, (struct queued_sample){snapshot_ref(snapshot), monotonic_ns()});
    pthread_mutex_unlock(&exporter->queue_lock);
    if (pthread_mutex_trylock(&exporter->lock) == 0) {
        add_queued_samples(exporter);
        pthread_mutex_unlock(&exporter->lock);
    }
    trim_heap(exporter);
}

static int finish(void *state)
{
    struct exporter *exporter = state;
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
    return 0;
}

/* Firmware describes persistent memory in ACPI's NFIT. DSDT shows that its tables are visible. */
static bool lacks_persistent_memory(const struct sysroot *root)
{
    return file_exists(root->fd, ACPI_TABLES "DSDT") &&
           !file_exists(root->fd, ACPI_TABLES "NFIT") &&
           !file_exists(root->fd, ACPI_TABLES "NFIT1"); /* several of one name are numbered */
}

static int open_server(struct exporter *exporter, const char *address)
{
    struct buffer url = {0}, problem = {0};
    int listener, status = listen_on(address, &listener, &url);
    if (status)
        return status;
    exporter->http = http_start(listener, handle_request, exporter, &problem);
    status = exporter->http ? print_error(0, "serving on %s", url.bytes)
                            : print_error(EXIT_FAILURE, "--serve: %s", problem.bytes);
    buffer_free(&url);
    buffer_free(&problem);
    return status;
}

int start_serving(struct app *app, struct request *request)
{
    const struct options *options = &app->options;
    struct exporter *exporter = xcalloc(1, sizeof *exporter);
    struct buffer problem = {0};
    pthread_mutex_init(&exporter->queue_lock, NULL);
    pthread_mutex_init(&exporter->lock, NULL);
    exporter->interval_ns = request->interval_ns;
    exporter->taken_ns = monotonic_ns();
    vector_push(&app->consumers, (struct consumer){exporter, take, finish});

    int status = choose_tables(&exporter->printer, app, &problem)
                     ? 0
                     : print_error(EXIT_USAGE, "%s", problem.bytes);
    buffer_free(&problem);
    if (status)
        return status;
    printer_request(&exporter->printer, request);
    struct metric_options metric_options = {to_seconds(app->root.tick_ns), options->serve_commands};
    exporter->metrics =
        metrics_new(app->schema, &exporter->printer, &metric_options,
                    options->print.top ? (size_t)options->print.top : DEFAULT_PROGRAMS);
    exporter->pcm = pcm_new(lacks_persistent_memory(&app->root));
    return open_server(exporter, options->serve);
}
