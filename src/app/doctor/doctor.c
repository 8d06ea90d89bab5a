/* Takes a sample to examine, and prints the diagnoses. */
#include "app/doctor/doctor.h"

#include <poll.h>
#include <unistd.h>

#include "app/app.h"
#include "app/doctor/verify.h"
#include "backends/accelerator/columns.h"
#include "util/json_writer.h"
#include "util/unicode.h"

#define INTERVAL (250 * MILLISECOND)
#define TIMEOUT (15 * SECOND) /* a vendor's library can take seconds to start */

static const char *const health_names[] = {"works", "partly", "not", "absent"};

static bool is_starting(const struct snapshot *snapshot)
{
    const struct table *cards = snapshot_table(snapshot, card_spec.name);
    for (size_t i = 0; i < table_size(cards); i++)
        if (card_state_of(cards->rows.items[i]) == STATE_STARTING)
            return true;
    return false;
}

/* Samples until no accelerator is still starting. Returns the last sample, if there was one. */
static struct snapshot *take_settled_sample(struct app *app, struct buffer *problem)
{
    struct sample_source *source = app->source;
    struct request request = {INTERVAL, recorded_slots(source->schema)};
    struct source_config config = {SOURCE_BATCH, &app->collect, &app->settings.thresholds,
                                   &request};
    struct snapshot *snapshot = NULL;
    int64_t deadline_ns = monotonic_ns() + TIMEOUT;
    if (!source->ops->start(source, &config, problem))
        return NULL;
    while ((!snapshot || is_starting(snapshot)) && monotonic_ns() < deadline_ns) {
        poll(&(struct pollfd){source->ready_fd, POLLIN, 0}, 1, 100);
        struct snapshot *next = source->ops->take(source);
        if (next) {
            snapshot_unref(snapshot);
            snapshot = next;
        }
    }
    if (!snapshot)
        buffer_printf(problem, "no sample came: reading /proc or /sys hangs");
    return snapshot;
}

static void add_text(struct buffer *out, const struct checks *checks, bool ascii)
{
    int width = 0;
    vector_each(diagnosis, &checks->all)
        width = MAX(width, (int)strlen(diagnosis->source));
    buffer_printf(out, "hwtop %s on Linux ", HWTOP_VERSION);
    add_displayable(out, text_or(system_value(checks->snapshot, "kernel").text, "-"), ascii);
    buffer_printf(out, ", as %s\n\n", geteuid() == 0 ? "root" : "an ordinary user");
    vector_each(diagnosis, &checks->all) {
        buffer_printf(out, "%-*s  %-6s  ", width, diagnosis->source,
                      health_names[diagnosis->health]);
        add_displayable(out, diagnosis->cause, ascii);
        if (diagnosis->fix) {
            buffer_printf(out, "\n%*s  fix:    ", width, "");
            add_displayable(out, diagnosis->fix, ascii);
        }
        buffer_add_char(out, '\n');
    }
}

static void add_json(struct buffer *out, const struct checks *checks,
                     const struct verification *verification)
{
    struct json_writer json = {out};
    json_begin_object(&json, NULL);
    json_string(&json, "version", HWTOP_VERSION);
    json_unsigned(&json, "uid", geteuid());
    json_string(&json, "kernel", text_or(system_value(checks->snapshot, "kernel").text, NULL));
    json_begin_array(&json, "sources");
    vector_each(diagnosis, &checks->all) {
        json_begin_object(&json, NULL);
        json_string(&json, "source", diagnosis->source);
        json_string(&json, "status", health_names[diagnosis->health]);
        json_string(&json, "cause", diagnosis->cause);
        json_string(&json, "fix", diagnosis->fix);
        json_end_object(&json);
    }
    json_end_array(&json);
    if (verification->reports.count)
        add_verification_json(&json, verification);
    json_end_object(&json);
    json_end_line(&json);
}

int run_doctor(struct app *app)
{
    struct buffer problem = {0};
    struct snapshot *snapshot = take_settled_sample(app, &problem);
    struct checks checks = {app->source->root, snapshot};
    struct verification verification = {app->source};
    struct buffer out = {0};
    if (!snapshot)
        return print_problem(EXIT_FAILURE, &problem);
    print_warnings(&app->warnings);
    run_checks(&checks);
    if (app->options->verify)
        verify(&verification);
    if (app->options->print.format == FORMAT_JSON) {
        add_json(&out, &checks, &verification);
    } else {
        add_text(&out, &checks, app->ascii);
        if (app->options->verify)
            add_verification_text(&out, &verification, app->ascii);
    }
    size_t differences = 0;
    vector_each(report, &verification.reports)
        differences += count_verdicts(report, DIFFERS);
    verification_free(&verification);
    vector_each(diagnosis, &checks.all) {
        free(diagnosis->source);
        free(diagnosis->cause);
        free(diagnosis->fix);
    }
    vector_free(&checks.all);
    snapshot_unref(snapshot);
    int status = print_and_free(&out);
    return differences ? EXIT_FAILURE : status;
}
