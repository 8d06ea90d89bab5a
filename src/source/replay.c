/* Opens the recordings of --replay, applies --from and --to, and describes damage. */
#include <errno.h>

#include "app/app.h"
#include "log/hosts.h"
#include "util/time_parse.h"

#define LOST_FILES_NAMED 10

/* Times are printed to the millisecond, and one that is copied from there must match. */
static int64_t end_of_millisecond(int64_t ns)
{
    return ns - ns % MILLISECOND + MILLISECOND - 1;
}

static bool has_sample_at(const void *recording, int64_t wall_ns)
{
    const struct log *log = recording;
    vector_each(segment, &log->segments)
        if (wall_ns >= (*segment)->first_ns - (*segment)->first_interval_ms * MILLISECOND &&
            wall_ns <= (*segment)->last_ns)
            return true;
    return false;
}

static int choose_window(struct app *app)
{
    const struct options *options = &app->options;
    struct time_range range = log_time_range_of_all_hosts(app->log);
    struct time_context context = {.first_ns = range.first_ns,
                                   .last_ns = range.last_ns,
                                   .near_ns = range.last_ns,
                                   .minus_from_ns = range.last_ns,
                                   .plus_from_ns = range.first_ns,
                                   .has_sample_at = has_sample_at,
                                   .recording = app->log};
    struct buffer problem = {0};
    char first[TIME_TEXT_SIZE], last[TIME_TEXT_SIZE];
    int status = 0;
    app->from_ns = 0;
    app->to_ns = INT64_MAX;
    if (options->from && !parse_time(options->from, &context, &app->from_ns, &problem))
        status = print_error(EXIT_USAGE, "--from: %s", problem.bytes);
    if (options->from && !status) {
        /* A time of day is the first after --from, even if the recording ends before it. */
        context.first_ns = context.near_ns = app->from_ns;
        context.last_ns = MAX(app->from_ns, range.last_ns) + 2 * DAY;
        context.plus_from_ns = MAX(app->from_ns, range.first_ns);
    }
    context.is_end = true;
    if (!status && options->to && !parse_time(options->to, &context, &app->to_ns, &problem))
        status = print_error(EXIT_USAGE, "--to: %s", problem.bytes);
    buffer_free(&problem);
    if (status || (!options->from && !options->to) || range.empty)
        return status;

    app->to_ns = options->to ? end_of_millisecond(app->to_ns) : INT64_MAX;
    if (app->to_ns < app->from_ns)
        return print_error(EXIT_USAGE, "--to: %s is before --from", options->to);
    if (!log_limit(app->log, app->from_ns, app->to_ns))
        return print_error(EXIT_FAILURE,
                           "no sample is from that time; the recording goes from %s to %s",
                           format_local(first, "%F %T", range.first_ns),
                           format_local(last, "%F %T", range.last_ns));
    return 0;
}

/* The totals and peaks of a report would mean nothing for several machines together. */
static int refuse_several_hosts(struct app *app)
{
    host_vector hosts = log_hosts(app->log, app->from_ns, app->to_ns);
    struct buffer names = {0};
    int status = 0;
    if (hosts.count > 1) {
        describe_hosts(&hosts, true, &names);
        status = print_error(EXIT_FAILURE,
                             "--report describes one host, but the recordings are from %s. Give "
                             "--replay only one host's files, or choose its time with --from and "
                             "--to; --info lists both",
                             names.bytes);
    }
    buffer_free(&names);
    hosts_free(&hosts);
    return status;
}

int open_replay(struct app *app)
{
    struct buffer problem = {0};
    app->log = log_open(app->own_schema, &app->options.replay, app->options.info, &app->warnings,
                        &problem);
    int status = EXIT_FAILURE;
    if (app->log) {
        app->schema = app->log->schema;
        status = choose_window(app);
    }
    if (!status && app->options.report)
        status = refuse_several_hosts(app);
    else if (!status && !app->options.info)
        log_warn_of_hosts(app->log, app->from_ns, app->to_ns);
    /* A skipped file can be the reason for a failure. */
    for (size_t i = 0; status && i < app->warnings.count; i++)
        print_error(0, "%s", app->warnings.items[i]);
    if (problem.length)
        print_error(0, "%s", problem.bytes);
    buffer_free(&problem);
    return status;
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

uint64_t torn_bytes(const struct log_source *source)
{
    return source->had_writer ? 0 : rise(source->scanned, source->size);
}

static void report_lost_files(const struct log *log, string_vector *lines)
{
    size_t count = 0;
    vector_each(each, &log->sources) {
        const struct log_source *source = *each;
        if (!source->lost_samples || ++count > LOST_FILES_NAMED)
            continue;
        if (source->open_result == -ENOENT)
            vector_push(lines, xformat("%s was deleted, emptied or moved during the replay; "
                                       "skipped %llu of its samples",
                                       source->path, (unsigned long long)source->lost_samples));
        else
            vector_push(lines, xformat("cannot open %s again: %s; skipped %llu of its samples",
                                       source->path, strerror(-source->open_result),
                                       (unsigned long long)source->lost_samples));
    }
    if (count > LOST_FILES_NAMED)
        vector_push(
            lines, xformat("%zu more files were lost during the replay", count - LOST_FILES_NAMED));
}

void report_damage(const struct log *log, string_vector *lines)
{
    vector_each(each, &log->sources) {
        const struct log_source *source = *each;
        vector_each(damage, &source->damages) {
            struct buffer line = {0};
            buffer_printf(&line, "%s is damaged; skipped ", source->path);
            describe_damage(damage, &line);
            vector_push(lines, line.bytes);
        }
        if (source->damage_count > source->damages.count + (source->lost_samples > 0))
            vector_push(lines, xformat("%s is damaged in more places than these", source->path));
        if (torn_bytes(source))
            vector_push(lines, xformat("%s is cut short; skipped its last %llu bytes", source->path,
                                       (unsigned long long)torn_bytes(source)));
    }
    report_lost_files(log, lines);
}
