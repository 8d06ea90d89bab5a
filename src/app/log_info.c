/* --info: what recordings hold, as text or as one JSON object. */
#include <unistd.h>

#include "app/app.h"
#include "log/hosts.h"
#include "source/damage.h"
#include "source/replay.h"
#include "util/json_writer.h"
#include "util/unicode.h"

typedef VECTOR(const char *) name_set;

struct log_info {
    struct time_range range;
    host_vector by_host;
    name_set hosts, releases, filters;
    uint64_t samples, bytes, boots, gaps;
    uint32_t version;
    bool has_unfiltered_part; /* some samples were recorded without a filter */
};

static void add_name(name_set *set, const char *name)
{
    vector_each(known, set)
        if (equals(*known, name))
            return;
    if (*name)
        vector_push(set, name);
}

static struct log_info gather_info(struct log *log)
{
    struct log_info info = {log_time_range_of_all_hosts(log), log_hosts(log, 0, INT64_MAX)};
    vector_each(segment, &log->segments)
        info.samples += (*segment)->count;
    vector_each(host, &info.by_host) {
        info.boots += host->boots;
        info.gaps += host->gaps;
    }
    vector_each(stored_schema, &log->stored_schemas) {
        add_name(&info.hosts, (*stored_schema)->host);
        add_name(&info.releases, (*stored_schema)->release);
        info.has_unfiltered_part |= !*(*stored_schema)->filter_text;
        add_name(&info.filters, (*stored_schema)->filter_text);
    }
    vector_each(source, &log->sources) {
        info.bytes += (*source)->size;
        info.version = MAX(info.version, (*source)->version);
    }
    return info;
}

static void add_names(struct buffer *out, const char *label, const name_set *names)
{
    if (!names->count)
        return;
    buffer_printf(out, "%-9s", label);
    vector_each(name, names) {
        buffer_add_string(out, name == names->items ? "" : ", ");
        add_displayable(out, *name, !locale_is_utf8());
    }
    buffer_add_char(out, '\n');
}

static void add_span(struct buffer *out, const struct recorded_host *host)
{
    char time[TIME_TEXT_SIZE], a[NUMBER_SIZE], b[NUMBER_SIZE];
    buffer_printf(out, "from     %s\n", format_local(time, "%F %T %z", host->first_ns));
    buffer_printf(out, "to       %s\n", format_local(time, "%F %T %z", host->last_ns));
    buffer_printf(out, "span     %s",
                  format_duration(a, to_seconds(MAX(host->last_ns - host->first_ns, 0))));
    if (host->gaps)
        buffer_printf(out, ", with %s in %s gap%s", format_duration(a, to_seconds(host->gap_ns)),
                      format_grouped(b, (double)host->gaps), host->gaps > 1 ? "s" : "");
    if (host->boots > 1)
        buffer_printf(out, ", over %s boots", format_grouped(a, (double)host->boots));
    buffer_add_char(out, '\n');
}

static void add_one_of_several_hosts(struct buffer *out, const struct recorded_host *host)
{
    char samples[NUMBER_SIZE];
    const char *name = *host->name ? host->name : "unknown";
    add_names(out, "host", &(name_set){&name, 1});
    add_span(out, host);
    buffer_printf(out, "samples  %s\n", format_grouped(samples, (double)host->samples));
    vector_each(source, &host->sources)
        add_names(out, "file", &(name_set){(const char **)&(*source)->path, 1});
    buffer_add_char(out, '\n');
}

static void add_text(struct buffer *out, const struct log *log, const struct log_info *info)
{
    char a[NUMBER_SIZE];
    if (info->by_host.count > 1) {
        vector_each(host, &info->by_host)
            add_one_of_several_hosts(out, host);
        buffer_printf(out, "hosts    %zu\n", info->by_host.count);
    } else {
        add_names(out, "host", &info->hosts);
    }
    add_names(out, info->has_unfiltered_part ? "in part" : "only", &info->filters);
    if (info->by_host.count == 1)
        add_span(out, info->by_host.items);
    buffer_printf(out, "samples  %s%s\n", format_grouped(a, (double)info->samples),
                  log_source_has_writer(log->sources.items[log->sources.count - 1])
                      ? ", and still being written"
                      : "");
    buffer_printf(out, "size     %s", format_bytes(a, (double)info->bytes));
    if (log->sources.count > 1)
        buffer_printf(out, " in %zu files", log->sources.count);
    if (info->samples)
        buffer_printf(out, ", %s a sample",
                      format_bytes(a, (double)info->bytes / (double)info->samples));
    buffer_printf(out, "\nformat   version %u\n", info->version);
    add_names(out, "hwtop", &info->releases);

    string_vector lines = {0};
    report_damage(log, &lines);
    if (!lines.count)
        vector_push(&lines, xstrdup("none"));
    vector_each(line, &lines)
        add_names(out, "damage", &(name_set){(const char **)line, 1});
    strings_free(&lines);
}

static void add_json_names(struct json_writer *json, const char *key, const name_set *names)
{
    json_begin_array(json, key);
    vector_each(name, names)
        json_string(json, NULL, *name);
    json_end_array(json);
}

static void add_json_damage(struct json_writer *json, const struct log_source *source,
                            struct damage damage)
{
    json_begin_object(json, NULL);
    json_string(json, "file", source->path);
    json_unsigned(json, "offset", damage.offset);
    json_unsigned(json, "bytes", damage.bytes);
    json_unsigned(json, "samples", damage.samples);
    json_end_object(json);
}

static void add_json_host(struct json_writer *json, const struct recorded_host *host)
{
    char time[TIME_TEXT_SIZE];
    name_set paths = {0};
    vector_each(source, &host->sources)
        vector_push(&paths, (*source)->path);
    json_begin_object(json, NULL);
    json_string(json, "host", *host->name ? host->name : NULL);
    json_string(json, "from", format_utc(time, host->first_ns));
    json_string(json, "to", format_utc(time, host->last_ns));
    add_json_names(json, "paths", &paths);
    json_unsigned(json, "samples", host->samples);
    json_unsigned(json, "gaps", host->gaps);
    json_unsigned(json, "boots", host->boots);
    json_end_object(json);
    vector_free(&paths);
}

static void add_json(struct buffer *out, const struct log *log, const struct log_info *info)
{
    char time[TIME_TEXT_SIZE];
    const struct time_range *range = &info->range;
    struct json_writer json = {out};
    json_begin_object(&json, NULL);
    add_json_names(&json, "hosts", &info->hosts);
    add_json_names(&json, "filters", &info->filters);
    add_json_names(&json, "releases", &info->releases);
    json_string(&json, "from", range->empty ? NULL : format_utc(time, range->first_ns));
    json_string(&json, "to", range->empty ? NULL : format_utc(time, range->last_ns));
    json_unsigned(&json, "samples", info->samples);
    json_unsigned(&json, "gaps", info->gaps);
    json_unsigned(&json, "boots", info->boots);
    json_unsigned(&json, "files", log->sources.count);
    json_unsigned(&json, "size_bytes", info->bytes);
    json_unsigned(&json, "format_version", info->version);
    json_begin_array(&json, "damage");
    vector_each(source, &log->sources) {
        vector_each(damage, &(*source)->damages)
            add_json_damage(&json, *source, *damage);
        if (torn_bytes(*source))
            add_json_damage(&json, *source,
                            (struct damage){(*source)->scanned, torn_bytes(*source)});
    }
    json_end_array(&json);
    json_begin_array(&json, "by_host");
    vector_each(host, &info->by_host)
        add_json_host(&json, host);
    json_end_array(&json);
    json_end_object(&json);
    json_end_line(&json);
}

int run_info(struct app *app)
{
    struct log *log = replay_log(app->source);
    struct log_info info = gather_info(log);
    struct buffer out = {0};
    print_warnings(&app->warnings);
    (app->options->print.format == FORMAT_JSON ? add_json : add_text)(&out, log, &info);
    hosts_free(&info.by_host);
    vector_free(&info.hosts);
    vector_free(&info.releases);
    vector_free(&info.filters);
    return print_and_free(&out);
}
