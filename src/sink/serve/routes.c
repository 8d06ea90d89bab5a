/* What each path answers. */
#include <ctype.h>
#include <strings.h>

#include "output/metrics/health.h"
#include "sink/serve/exporter.h"
#include "util/parse.h"

#define JSON_TYPE "application/json"
#define PER_SECOND "/persecond"

/* Old figures must not pass for new ones: a sample is served for three intervals and this long. */
#define GRACE (5 * SECOND)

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
    "<li><a href=\"names\">/names</a>: every metric that it can have, with its meaning\n"
    "<li><a href=\"sample\">/sample</a>: the latest sample as JSON\n"
    "<li><a href=\"health\">/health</a>: whether sampling goes on, and what cannot be read\n"
    "</ul>\n<p>With <code>Accept: " JSON_TYPE "</code> or <code>Accept: " EXPOSITION_TYPE
    "</code>, this page, <a href=\"persecond\">/persecond</a> and /persecond/SECONDS answer as "
    "pcm-sensor-server does.\n</html>\n";

/* Cuts the next item off a header's list, drops its blanks and weight, and says if that is 0. */
static const char *next_offer(char **list, bool *refused)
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

/* As in pcm-sensor-server, the first that is on offer wins, whatever its weight. */
static const char *pcm_type(const char *accept)
{
    char *copy = xstrdup(accept), *list = copy;
    const char *type = NULL;
    for (const char *offer; !type && (offer = next_offer(&list, &(bool){false}));)
        type = strcasecmp(offer, JSON_TYPE) == 0                    ? JSON_TYPE
               : strcasecmp(offer, "text/plain;version=0.0.4") == 0 ? EXPOSITION_TYPE
                                                                    : NULL;
    free(copy);
    return type;
}

static bool takes_gzip(const char *accept_encoding)
{
    char *copy = xstrdup(accept_encoding), *list = copy;
    bool takes = false, refused = false;
    for (const char *offer; (offer = next_offer(&list, &refused));)
        takes |= strcasecmp(offer, "gzip") == 0 && !refused;
    free(copy);
    return takes;
}

static void write_pcm_totals(const struct exporter *exporter, struct exposition *exposition)
{
    struct pcm_report report;
    pcm_report_gradually(exporter->pcm, monotonic_ns() - exporter->taken_ns, &report);
    expose_pcm(exposition, &report, false);
    vector_free(&report.places);
}

static void write_metrics(struct exporter *exporter, struct buffer *out)
{
    expose_metrics(&(struct exposition){out}, exporter->metrics, exporter->latest);
}

static void write_sample(struct exporter *exporter, struct buffer *out)
{
    printer_print(&exporter->printer, exporter->latest, out);
}

static struct body *current(struct exporter *exporter, struct edition *edition,
                            void (*write)(struct exporter *, struct buffer *),
                            struct buffer *ending, const struct question *question)
{
    if (!edition->plain || edition->sequence != exporter->latest->sequence) {
        struct buffer out = {0};
        size_t last_length = edition->plain ? edition->plain->content.length : 0;
        edition_free(edition);
        buffer_reserve(&out, last_length + last_length / 8); /* growing would copy it */
        write(exporter, &out);
        *edition = (struct edition){exporter->latest->sequence, body_new(&out)};
    }
    return edition_body(edition, ending, takes_gzip(question->accept_encoding));
}

static bool is_stalled(const struct exporter *exporter)
{
    return monotonic_ns() - exporter->taken_ns > 3 * exporter->interval_ns + GRACE;
}

static struct answer answer_metrics(struct exporter *exporter, const struct question *question)
{
    /* These depend on the time of the request, so they are written before the slower part. */
    struct buffer totals = {0};
    write_pcm_totals(exporter, &(struct exposition){&totals});
    return (struct answer){
        OK, EXPOSITION_TYPE,
        current(exporter, &exporter->of_metrics, write_metrics, &totals, question)};
}

static struct answer answer_sample(struct exporter *exporter, const struct question *question)
{
    return (struct answer){
        OK, JSON_TYPE,
        current(exporter, &exporter->of_sample, write_sample, &(struct buffer){0}, question)};
}

static struct answer answer_names(struct exporter *exporter, const struct question *question)
{
    struct buffer out = {0};
    if (!exporter->of_names) {
        struct exposition names = {&out, .describing = true};
        expose_metrics(&names, exporter->metrics, exporter->latest);
        write_pcm_totals(exporter, &names);
        exporter->of_names = body_new(&out);
    }
    return (struct answer){OK, "text/plain; charset=utf-8", body_ref(exporter->of_names)};
}

static struct answer answer_pcm(struct exporter *exporter, const char *type, int seconds)
{
    struct buffer out = {0};
    struct pcm_report report;
    if (!pcm_report(exporter->pcm, seconds, &report))
        return answer_saying(UNAVAILABLE, "hwtop has not yet run that long");
    if (equals(type, JSON_TYPE))
        print_pcm_json(&out, &report);
    else
        expose_pcm(&(struct exposition){&out}, &report, true);
    vector_free(&report.places);
    return (struct answer){OK, type, body_new(&out)};
}

static struct answer answer_totals(struct exporter *exporter, const struct question *question)
{
    return answer_pcm(exporter, pcm_type(question->accept), 0);
}

static struct answer answer_per_second(struct exporter *exporter, const struct question *question)
{
    const char *rest = question->path + strlen(PER_SECOND), *type = pcm_type(question->accept);
    uint64_t seconds = 1;
    rest += *rest == '/';
    if (*rest && (!isdigit((unsigned char)*rest) || !scan_u64(&rest, &seconds) || seconds < 1 ||
                  seconds > PCM_LONGEST_SECONDS || rest[*rest == '/']))
        return answer_saying(BAD_REQUEST, "the seconds must be a whole number from 1 to 30");
    if (!type)
        return answer_saying(NOT_ACCEPTABLE,
                             "ask with Accept: " JSON_TYPE " or Accept: " EXPOSITION_TYPE);
    return answer_pcm(exporter, type, (int)seconds);
}

static struct answer answer_health(const struct exporter *exporter)
{
    struct buffer out = {0};
    const char *status = is_stalled(exporter) ? "stalled" : exporter->latest ? "ok" : "starting";
    print_health(&out, status, exporter->latest);
    return (struct answer){equals(status, "ok") ? OK : UNAVAILABLE, JSON_TYPE, body_new(&out)};
}

static struct answer answer_index(void)
{
    struct buffer out = {0};
    buffer_add_string(&out, index_page);
    return (struct answer){OK, "text/html; charset=utf-8", body_new(&out)};
}

static struct answer route(struct exporter *exporter, const struct question *question)
{
    static const struct {
        const char *path;
        struct answer (*answer)(struct exporter *exporter, const struct question *question);
    } routes[] = {
        {"/", answer_totals},       {"/metrics", answer_metrics},    {"/names", answer_names},
        {"/sample", answer_sample}, {PER_SECOND, answer_per_second},
    };
    const char *path = starts_with(question->path, PER_SECOND "/") ? PER_SECOND : question->path;
    if (equals(path, "/health"))
        return answer_health(exporter);
    if (equals(path, "/") && !pcm_type(question->accept))
        return answer_index();
    array_each(known, routes) {
        if (!equals(path, known->path))
            continue;
        if (is_stalled(exporter))
            return answer_saying(UNAVAILABLE, "sampling has stalled");
        if (!exporter->latest)
            return answer_saying(UNAVAILABLE, "the first sample is not yet over");
        return known->answer(exporter, question);
    }
    return answer_saying(NOT_FOUND, "there is no such page; / lists them");
}

struct answer answer_route(void *context, const struct question *question)
{
    struct exporter *exporter = context;
    pthread_mutex_lock(&exporter->lock);
    add_queued_samples(exporter);
    struct answer answer = route(exporter, question);
    pthread_mutex_unlock(&exporter->lock);
    return answer;
}
