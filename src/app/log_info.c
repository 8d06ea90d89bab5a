/* --info: what recordings hold, as text or as one JSON object. */
#include <unistd.h>

#include "app/app.h"
#include "util/unicode.h"

typedef VECTOR(const char *) name_set;

struct summary {
    struct time_range range;
    name_set hosts, releases, narrowings;
    uint64_t samples, bytes, boots, gaps;
    int64_t gap_ns;
    uint32_t version;
    bool has_whole; /* a part that no filter narrowed */
};

static void add_name(name_set *set, const char *name)
{
    vector_each(known, set)
        if (equals(*known, name))
            return;
    if (*name)
        vector_push(set, name);
}

static struct summary summarise(struct log *log)
{
    struct summary summary = {log_time_range(&log->timeline)};
    const struct chapter *earlier = NULL;
    vector_each(chapter, &log->chapters) {
        int64_t gap = earlier ? gap_between(earlier, *chapter) : 0;
        summary.samples += (*chapter)->count;
        summary.boots += !earlier || earlier->boot != (*chapter)->boot;
        summary.gaps += gap > 0;
        summary.gap_ns = MIN(summary.gap_ns + gap, TIME_LIMIT);
        earlier = *chapter;
    }
    vector_each(declarations, &log->declarations) {
        add_name(&summary.hosts, (*declarations)->host);
        add_name(&summary.releases, (*declarations)->release);
        summary.has_whole |= !*(*declarations)->narrowed_to;
        add_name(&summary.narrowings, (*declarations)->narrowed_to);
    }
    vector_each(volume, &log->volumes) {
        summary.bytes += (*volume)->size;
        summary.version = MAX(summary.version, (*volume)->version);
    }
    return summary;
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

static void add_text(struct buffer *out, const struct log *log, const struct summary *summary)
{
    const struct time_range *range = &summary->range;
    char time[TIME_TEXT_SIZE], a[NUMBER_SIZE], b[NUMBER_SIZE];
    add_names(out, "host", &summary->hosts);
    add_names(out, summary->has_whole ? "in part" : "only", &summary->narrowings);
    if (!range->empty) {
        buffer_printf(out, "from     %s\n", format_local(time, "%F %T %z", range->first_ns));
        buffer_printf(out, "to       %s\n", format_local(time, "%F %T %z", range->last_ns));
        buffer_printf(out, "span     %s",
                      format_duration(a, to_seconds(MAX(range->last_ns - range->first_ns, 0))));
        if (summary->gaps)
            buffer_printf(out, ", with %s in %s gap%s",
                          format_duration(a, to_seconds(summary->gap_ns)),
                          format_grouped(b, (double)summary->gaps), summary->gaps > 1 ? "s" : "");
        if (summary->boots > 1)
            buffer_printf(out, ", over %s boots", format_grouped(a, (double)summary->boots));
        buffer_add_char(out, '\n');
    }
    buffer_printf(out, "samples  %s%s\n", format_grouped(a, (double)summary->samples),
                  volume_has_writer(log->volumes.items[log->volumes.count - 1])
                      ? ", and still being written"
                      : "");
    buffer_printf(out, "size     %s", format_bytes(a, (double)summary->bytes));
    if (log->volumes.count > 1)
        buffer_printf(out, " in %zu files", log->volumes.count);
    if (summary->samples)
        buffer_printf(out, ", %s a sample",
                      format_bytes(a, (double)summary->bytes / (double)summary->samples));
    buffer_printf(out, "\nformat   version %u\n", summary->version);
    add_names(out, "hwtop", &summary->releases);

    string_vector lines = {0};
    report_damage(log, &lines);
    if (!lines.count)
        vector_push(&lines, xstrdup("none"));
    vector_each(line, &lines)
        add_names(out, "damage", &(name_set){(const char **)line, 1});
    strings_free(&lines);
}

static void add_json_names(struct buffer *out, const char *key, const name_set *names)
{
    buffer_printf(out, "\"%s\":[", key);
    vector_each(name, names) {
        buffer_repeat(out, ',', name != names->items);
        json_string(out, *name);
    }
    buffer_add_string(out, "],");
}

static void add_json_damage(struct buffer *out, const struct volume *volume, struct damage damage)
{
    buffer_add_string(out, out->bytes[out->length - 1] == '[' ? "{\"file\":" : ",{\"file\":");
    json_string(out, volume->path);
    buffer_printf(out, ",\"offset\":%llu,\"bytes\":%llu,\"samples\":%llu}",
                  (unsigned long long)damage.offset, (unsigned long long)damage.bytes,
                  (unsigned long long)damage.samples);
}

static void add_json(struct buffer *out, const struct log *log, const struct summary *summary)
{
    char first[TIME_TEXT_SIZE], last[TIME_TEXT_SIZE];
    buffer_add_char(out, '{');
    add_json_names(out, "hosts", &summary->hosts);
    add_json_names(out, "filters", &summary->narrowings);
    add_json_names(out, "releases", &summary->releases);
    if (summary->range.empty)
        buffer_add_string(out, "\"from\":null,\"to\":null,");
    else
        buffer_printf(out, "\"from\":\"%s\",\"to\":\"%s\",",
                      format_utc(first, summary->range.first_ns),
                      format_utc(last, summary->range.last_ns));
    buffer_printf(out,
                  "\"samples\":%llu,\"gaps\":%llu,\"boots\":%llu,\"files\":%zu,\"size_bytes\":%llu,"
                  "\"format_version\":%u,\"damage\":[",
                  (unsigned long long)summary->samples, (unsigned long long)summary->gaps,
                  (unsigned long long)summary->boots, log->volumes.count,
                  (unsigned long long)summary->bytes, summary->version);
    vector_each(volume, &log->volumes) {
        vector_each(damage, &(*volume)->damages)
            add_json_damage(out, *volume, *damage);
        if (torn_bytes(*volume))
            add_json_damage(out, *volume, (struct damage){(*volume)->scanned, torn_bytes(*volume)});
    }
    buffer_add_string(out, "]}\n");
}

int run_info(struct app *app)
{
    struct summary summary = summarise(app->log);
    struct buffer out = {0};
    vector_each(warning, &app->warnings)
        print_error(0, "%s", *warning);
    (app->options.print.format == FORMAT_JSON ? add_json : add_text)(&out, app->log, &summary);
    vector_free(&summary.hosts);
    vector_free(&summary.releases);
    vector_free(&summary.narrowings);
    return print_answer(&out);
}
