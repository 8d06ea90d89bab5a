/* The response for each path. */
#include <ctype.h>
#include <strings.h>

#include "output/metrics/health.h"
#include "sink/serve/exporter.h"
#include "util/parse.h"

#define JSON_TYPE "application/json"
#define PER_SECOND "/persecond"

/* A sample is served for three intervals plus this long. After that it counts as stale. */
#define STALE_MARGIN (5 * SECOND)

enum status {
    OK = 200,
    BAD_REQUEST = 400,
    NOT_FOUND = 404,
    NOT_ACCEPTABLE = 406,
    UNAVAILABLE = 503
};

static const char index_page[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>hwtop</title>\n"
    "<meta name=\"color-scheme\" content=\"light dark\">\n"
    "<h1>hwtop " HWTOP_VERSION "</h1>\n<ul>\n"
    "<li><a href=\"metrics\">/metrics</a>: for Prometheus\n"
    "<li><a href=\"names\">/names</a>: every possible metric, with its meaning\n"
    "<li><a href=\"sample\">/sample</a>: the latest sample as JSON\n"
    "<li><a href=\"health\">/health</a>: whether sampling is running, and what cannot be read\n"
    "</ul>\n<p>With <code>Accept: " JSON_TYPE "</code> or <code>Accept: " EXPOSITION_TYPE
    "</code>, this page, <a href=\"persecond\">/persecond</a> and /persecond/SECONDS answer as "
    "pcm-sensor-server does.\n</html>\n";

/*
 * Removes the next item from a header's list, and returns it without blanks and without its weight.
 * `*refused` says whether the weight was 0.
 */
static const char *next_accepted(char **list, bool *refused)
{
    char *item = next_item(list), *end = item;
    if (!item)
        return NULL;
    for (const char *at = item; *at; at++)
        if (!isblank((unsigned char)*at))
            *end++ = *at;
    *end = '\0';
    char *weight = strcasestr(item, ";q=");
    *refused = weight && !weight[3 + strspn(weight + 3, "0.")];
    if (weight)
        *weight = '\0';
    return item;
}

/* As in pcm-sensor-server, the first supported type wins, whatever its weight. */
static const char *pcm_type(const char *accept)
{
    char *copy = xstrdup(accept), *list = copy;
    const char *type = NULL;
    for (const char *accepted; !type && (accepted = next_accepted(&list, &(bool){false}));)
        type = strcasecmp(accepted, JSON_TYPE) == 0                    ? JSON_TYPE
               : strcasecmp(accepted, "text/plain;version=0.0.4") == 0 ? EXPOSITION_TYPE
                                                                       : NULL;
    free(copy);
    return type;
}

static bool takes_gzip(const char *accept_encoding)
{
    char *copy = xstrdup(accept_encoding), *list = copy;
    bool takes = false, refused = false;
    for (const char *accepted; (accepted = next_accepted(&list, &refused));)
        takes |= strcasecmp(accepted, "gzip") == 0 && !refused;
    free(copy);
    return takes;
}

static void write_pcm_totals(const struct exporter *exporter, struct exposition *exposition)
{
    struct pcm_report report;
    pcm_report_smoothed(exporter->pcm, monotonic_ns() - exporter->taken_ns, &report);
    expose_pcm(exposition, &report, false);
    vector_free(&report.objects);
}

static void write_metrics(struct exporter *exporter, struct buffer *out)
{
    expose_metrics(&(struct exposition){out}, exporter->metrics, exporter->latest);
}

static void write_sample(struct exporter *exporter, struct buffer *out)
{
    printer_print(&exporter->printer, exporter->latest, out);
}

static struct body *cached_body(struct exporter *exporter, struct cached_response *cache,
                                void (*write)(struct exporter *, struct buffer *),
                                struct buffer *suffix, const struct http_request *request)
{
    if (!cache->plain || cache->sequence != exporter->latest->sequence) {
        struct buffer out = {0};
        size_t last_length = cache->plain ? cache->plain->content.length : 0;
        cached_response_free(cache);
        buffer_reserve(&out, last_length + last_length / 8); /* avoids copies as it grows */
        write(exporter, &out);
        *cache = (struct cached_response){exporter->latest->sequence, body_new(&out)};
    }
    return cached_response_body(cache, suffix, takes_gzip(request->accept_encoding));
}

static bool is_stalled(const struct exporter *exporter)
{
    return monotonic_ns() - exporter->taken_ns > 3 * exporter->interval_ns + STALE_MARGIN;
}

static struct http_response serve_metrics(struct exporter *exporter,
                                          const struct http_request *request)
{
    /* These depend on the time of the request, so they are written before the slower part. */
    struct buffer totals = {0};
    write_pcm_totals(exporter, &(struct exposition){&totals});
    return (struct http_response){
        OK, EXPOSITION_TYPE,
        cached_body(exporter, &exporter->metrics_cache, write_metrics, &totals, request)};
}

static struct http_response serve_sample(struct exporter *exporter,
                                         const struct http_request *request)
{
    return (struct http_response){
        OK, JSON_TYPE,
        cached_body(exporter, &exporter->sample_cache, write_sample, &(struct buffer){0}, request)};
}

static struct http_response serve_names(struct exporter *exporter,
                                        const struct http_request *request)
{
    struct buffer out = {0};
    if (!exporter->names_body) {
        struct exposition names = {&out, .headers_only = true};
        expose_metrics(&names, exporter->metrics, exporter->latest);
        write_pcm_totals(exporter, &names);
        exporter->names_body = body_new(&out);
    }
    return (struct http_response){OK, "text/plain; charset=utf-8", body_ref(exporter->names_body)};
}

static struct http_response serve_pcm(struct exporter *exporter, const char *type, int seconds)
{
    struct buffer out = {0};
    struct pcm_report report;
    if (!pcm_report(exporter->pcm, seconds, &report))
        return text_response(UNAVAILABLE, "hwtop has not run for that many seconds yet");
    if (equals(type, JSON_TYPE))
        print_pcm_json(&out, &report);
    else
        expose_pcm(&(struct exposition){&out}, &report, true);
    vector_free(&report.objects);
    return (struct http_response){OK, type, body_new(&out)};
}

static struct http_response serve_totals(struct exporter *exporter,
                                         const struct http_request *request)
{
    return serve_pcm(exporter, pcm_type(request->accept), 0);
}

static struct http_response serve_per_second(struct exporter *exporter,
                                             const struct http_request *request)
{
    const char *rest = request->path + strlen(PER_SECOND), *type = pcm_type(request->accept);
    uint64_t seconds = 1;
    rest += *rest == '/';
    if (*rest && (!isdigit((unsigned char)*rest) || !scan_u64(&rest, &seconds) || seconds < 1 ||
                  seconds > PCM_HISTORY_SECONDS || rest[*rest == '/']))
        return text_response(BAD_REQUEST, "the seconds must be a whole number from 1 to 30");
    if (!type)
        return text_response(NOT_ACCEPTABLE,
                             "ask with Accept: " JSON_TYPE " or Accept: " EXPOSITION_TYPE);
    return serve_pcm(exporter, type, (int)seconds);
}

static struct http_response serve_health(const struct exporter *exporter)
{
    struct buffer out = {0};
    const char *status = is_stalled(exporter) ? "stalled" : exporter->latest ? "ok" : "starting";
    print_health(&out, status, exporter->latest);
    return (struct http_response){equals(status, "ok") ? OK : UNAVAILABLE, JSON_TYPE,
                                  body_new(&out)};
}

static struct http_response serve_index(void)
{
    struct buffer out = {0};
    buffer_add_string(&out, index_page);
    return (struct http_response){OK, "text/html; charset=utf-8", body_new(&out)};
}

static struct http_response route(struct exporter *exporter, const struct http_request *request)
{
    static const struct {
        const char *path;
        struct http_response (*respond)(struct exporter *exporter,
                                        const struct http_request *request);
    } routes[] = {
        {"/", serve_totals},       {"/metrics", serve_metrics},    {"/names", serve_names},
        {"/sample", serve_sample}, {PER_SECOND, serve_per_second},
    };
    const char *path = starts_with(request->path, PER_SECOND "/") ? PER_SECOND : request->path;
    if (equals(path, "/health"))
        return serve_health(exporter);
    if (equals(path, "/") && !pcm_type(request->accept))
        return serve_index();
    array_each(known, routes) {
        if (!equals(path, known->path))
            continue;
        if (is_stalled(exporter))
            return text_response(UNAVAILABLE, "sampling has stalled");
        if (!exporter->latest)
            return text_response(UNAVAILABLE, "the first sample is not ready yet");
        return known->respond(exporter, request);
    }
    return text_response(NOT_FOUND, "there is no such page; / lists the pages");
}

struct http_response handle_request(void *context, const struct http_request *request)
{
    struct exporter *exporter = context;
    pthread_mutex_lock(&exporter->lock);
    add_queued_samples(exporter);
    struct http_response response = route(exporter, request);
    pthread_mutex_unlock(&exporter->lock);
    return response;
}
