/* Opening the recordings of --replay, and telling of their damage. */
#include "app/app.h"
#include "util/time_parse.h"

/* Times are printed to the millisecond, and one that is copied from there must match. */
static int64_t end_of_millisecond(int64_t ns)
{
    return ns - ns % MILLISECOND + MILLISECOND - 1;
}

static int choose_window(struct app *app)
{
    const struct options *options = &app->options;
    struct time_range extent = log_time_range(&app->log->timeline);
    struct time_context context = {extent.first_ns, extent.last_ns, extent.last_ns, extent.last_ns,
                                   extent.first_ns};
    struct buffer problem = {0};
    char first[TIME_TEXT_SIZE], last[TIME_TEXT_SIZE];
    int status = 0;
    app->from_ns = 0;
    app->to_ns = INT64_MAX;
    if (options->from && !parse_time(options->from, &context, &app->from_ns, &problem))
        status = print_error(EXIT_USAGE, "--from: %s", problem.bytes);
    if (options->from && !status)
        context = (struct time_context){app->from_ns, INT64_MAX, app->from_ns, extent.last_ns,
                                        MAX(app->from_ns, extent.first_ns)};
    if (!status && options->to && !parse_time(options->to, &context, &app->to_ns, &problem))
        status = print_error(EXIT_USAGE, "--to: %s", problem.bytes);
    buffer_free(&problem);
    if (status || (!options->from && !options->to) || extent.empty)
        return status;

    app->to_ns = options->to ? end_of_millisecond(app->to_ns) : INT64_MAX;
    if (app->to_ns < app->from_ns)
        return print_error(EXIT_USAGE, "--to: %s is before --from", options->to);
    if (!log_limit(app->log, app->from_ns, app->to_ns))
        return print_error(EXIT_FAILURE,
                           "no sample is from that time; the recording goes from %s to %s",
                           format_local(first, "%F %T", extent.first_ns),
                           format_local(last, "%F %T", extent.last_ns));
    return 0;
}

int open_replay(struct app *app)
{
    struct buffer problem = {0};
    app->log = log_open(app->own_schema, &app->options.replay, app->options.info, &app->warnings,
                        &problem);
    if (!app->log) {
        print_error(0, "%s", problem.bytes);
        buffer_free(&problem);
        return EXIT_FAILURE;
    }
    app->schema = app->log->schema;
    return choose_window(app);
}

static void describe_damage(const struct damage *damage, struct buffer *out)
{
    char time[TIME_TEXT_SIZE], bytes[NUMBER_SIZE], offset[NUMBER_SIZE];
    buffer_printf(out, "%s bytes at %s", format_grouped(bytes, (double)damage->bytes),
                  format_grouped(offset, (double)damage->offset));
    if (damage->samples)
        buffer_printf(out, ", with %llu sample%s", (unsigned long long)damage->samples,
                      damage->samples == 1 ? "" : "s");
    if (damage->after_ns)
        buffer_printf(out, ", after %s", format_local(time, "%F %T", damage->after_ns));
}

uint64_t torn_bytes(const struct volume *volume)
{
    return volume_has_writer(volume) ? 0 : rise(volume->scanned, volume->size);
}

void report_damage(const struct log *log, string_vector *lines)
{
    vector_each(each, &log->volumes) {
        const struct volume *volume = *each;
        vector_each(damage, &volume->damages) {
            struct buffer line = {0};
            buffer_printf(&line, "%s is damaged; skipped ", volume->path);
            describe_damage(damage, &line);
            vector_push(lines, line.bytes);
        }
        if (volume->damage_count > volume->damages.count)
            vector_push(lines, xformat("%s is damaged in more places than these", volume->path));
        if (torn_bytes(volume))
            vector_push(lines, xformat("%s is cut short; skipped its last %llu bytes", volume->path,
                                       (unsigned long long)torn_bytes(volume)));
    }
}
