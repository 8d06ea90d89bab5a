#include "source/replay.h"

#include "findings/replay.h"
#include "log/hosts.h"
#include "query/trace_filter.h"
#include "source/damage.h"
#include "util/path.h"
#include "util/time_parse.h"

#define MIN_REFRESH_PERIOD (125 * MILLISECOND)

struct replay {
    struct sample_source source;
    struct log *log;
    const path_list *paths;
    struct replay_period period;
    const struct collect_config *collect;
    struct replay_findings *findings; /* NULL until the start */

    uint64_t next_position;
    struct snapshot *found; /* passes a sample from keep_if_in_period to take_recorded */

    char name[256];
    int64_t refreshed_ns;
    bool has_listed_damage;
    size_t listed_damage_count;
};

static struct replay *replay_of(struct sample_source *source)
{
    return (struct replay *)source;
}

static bool start_replay(struct sample_source *source, const struct source_config *config,
                         struct buffer *problem)
{
    struct replay *replay = replay_of(source);
    replay->collect = config->collect;
    replay->findings = replay_findings_new(&replay->log->timeline, config->thresholds);
    return true;
}

static struct timeline *timeline_of(struct sample_source *source)
{
    return replay_findings_timeline(replay_of(source)->findings);
}

static bool keep_if_in_period(void *context, uint64_t position, struct snapshot *snapshot)
{
    struct replay *replay = context;
    replay->next_position = position + 1;
    /* If the clock was stepped, samples from outside the period can lie inside the window. */
    if (snapshot->wall_ns < replay->period.from_ns || snapshot->wall_ns > replay->period.to_ns)
        return true;
    replay->found = snapshot_ref(snapshot);
    return false;
}

static struct snapshot *take_recorded(struct sample_source *source)
{
    struct replay *replay = replay_of(source);
    struct timeline *timeline = timeline_of(source);
    replay->found = NULL;
    timeline->read(timeline, MAX(replay->next_position, replay->log->window.first),
                   keep_if_in_period, replay);
    source->has_ended = !replay->found;
    if (!replay->found)
        return NULL;
    const struct stored_schema *stored = replay->log->decoder.stored_schema;
    source->recorded_filter = stored ? stored->filter_text : NULL;
    struct snapshot *filtered =
        filter_traces(replay->found, replay->collect->filter, &replay->collect->traces);
    snapshot_unref(replay->found);
    return filtered;
}

static bool close_replay(struct sample_source *source)
{
    struct replay *replay = replay_of(source);
    replay_findings_free(replay->findings);
    log_free(replay->log);
    free(replay);
    return true;
}

/* The name includes the filter with which the last sample that was read had been recorded. */
static void update_name(struct replay *replay)
{
    const struct log *log = replay->log;
    const char *only = log->decoder.stored_schema ? log->decoder.stored_schema->filter_text : "";
    char files[32];
    FORMAT(replay->name, "%s%s%s%s",
           log->sources.count > 1 ? FORMAT(files, "%zu files", log->sources.count)
                                  : path_leaf(log->sources.items[0]->path),
           *only ? " (only " : "", only, *only ? ")" : "");
}

static void refresh(struct sample_source *source)
{
    struct replay *replay = replay_of(source);
    update_name(replay);
    if (monotonic_ns() - replay->refreshed_ns < MIN_REFRESH_PERIOD)
        return;
    log_follow(replay->log, replay->paths);
    replay->refreshed_ns = monotonic_ns();
}

static bool scan_for_findings(struct sample_source *source, bool *needs_redraw)
{
    uint64_t revision = timeline_of(source)->revision;
    bool has_more = replay_findings_scan_step(replay_of(source)->findings);
    *needs_redraw |= has_more || revision != timeline_of(source)->revision;
    return has_more;
}

static void list_damage(struct sample_source *source, string_vector *lines)
{
    struct replay *replay = replay_of(source);
    size_t count = 0;
    vector_each(file, &replay->log->sources)
        count += (*file)->damage_count;
    if (!replay->has_listed_damage || count != replay->listed_damage_count)
        report_damage(replay->log, lines);
    replay->has_listed_damage = true;
    replay->listed_damage_count = count;
}

static const struct source_ops replay_ops = {
    .start = start_replay,
    .take = take_recorded,
    .close = close_replay,
    .timeline = timeline_of,
    .refresh = refresh,
    .work_while_idle = scan_for_findings,
    .list_damage = list_damage,
};

struct sample_source *replay_open(const struct schema *schema, const path_list *paths, bool verify,
                                  string_vector *warnings, struct buffer *problem)
{
    struct log *log = log_open(schema, paths, verify, warnings, problem);
    if (!log)
        return NULL;
    struct replay *replay = xcalloc(1, sizeof *replay);
    *replay = (struct replay){
        .source = {&replay_ops, log->schema, .name = replay->name, .ready_fd = -1,
                   .is_finite = true},
        .log = log,
        .paths = paths,
        .period = WHOLE_RECORDING,
    };
    return &replay->source;
}

/* hwtop prints times to the millisecond, and --to must include a sample whose time was copied. */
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

static bool parse_option(const char *option, const char *typed, const struct time_context *context,
                         int64_t *ns, struct buffer *problem)
{
    struct buffer cause = {0};
    bool valid = parse_time(typed, context, ns, &cause);
    if (!valid)
        buffer_printf(problem, "%s: %s", option, cause.bytes);
    buffer_free(&cause);
    return valid;
}

static struct time_context context_of(struct log *log)
{
    struct time_range range = log_time_range_of_all_hosts(log);
    return (struct time_context){.first_ns = range.first_ns,
                                 .last_ns = range.last_ns,
                                 .near_ns = range.last_ns,
                                 .minus_from_ns = range.last_ns,
                                 .plus_from_ns = range.first_ns,
                                 .has_sample_at = has_sample_at,
                                 .recording = log};
}

bool replay_parse_start(struct sample_source *source, const char *time,
                        struct replay_period *period, struct buffer *problem)
{
    struct time_context context = context_of(replay_log(source));
    *period = WHOLE_RECORDING;
    return parse_time(time, &context, &period->from_ns, problem);
}

bool replay_parse_period(struct sample_source *source, const char *from, const char *to,
                         struct replay_period *period, struct buffer *problem)
{
    struct time_range range = log_time_range_of_all_hosts(replay_log(source));
    struct time_context context = context_of(replay_log(source));
    *period = WHOLE_RECORDING;
    if (from) {
        if (!parse_option("--from", from, &context, &period->from_ns, problem))
            return false;
        /* A time of day in --to means the first one after --from, even past the recording's end. */
        context.first_ns = context.near_ns = period->from_ns;
        context.last_ns = MAX(period->from_ns, range.last_ns) + 2 * DAY;
        context.plus_from_ns = MAX(period->from_ns, range.first_ns);
    }
    if (!to)
        return true;
    context.is_end = true;
    if (!parse_option("--to", to, &context, &period->to_ns, problem))
        return false;
    period->to_ns = end_of_millisecond(period->to_ns);
    if (range.empty || period->to_ns >= period->from_ns)
        return true;
    buffer_printf(problem, "--to: %s is before --from", to);
    return false;
}

int64_t replay_last_ns(struct sample_source *source)
{
    struct time_range range = log_time_range_of_all_hosts(replay_log(source));
    return range.empty ? 0 : range.last_ns;
}

bool replay_set_period(struct sample_source *source, struct replay_period period,
                       struct buffer *problem)
{
    struct replay *replay = replay_of(source);
    struct time_range range = log_time_range_of_all_hosts(replay->log);
    char first[TIME_TEXT_SIZE], last[TIME_TEXT_SIZE];
    replay->period = period;
    if (range.empty || log_limit(replay->log, period.from_ns, period.to_ns))
        return true;
    buffer_printf(problem, "no sample is from that time; the recording goes from %s to %s",
                  format_local(first, "%F %T", range.first_ns),
                  format_local(last, "%F %T", range.last_ns));
    return false;
}

bool replay_require_one_host(struct sample_source *source, const char *option,
                             struct buffer *problem)
{
    struct replay *replay = replay_of(source);
    host_vector hosts = log_hosts(replay->log, replay->period.from_ns, replay->period.to_ns);
    bool has_one = hosts.count <= 1;
    if (!has_one) {
        buffer_printf(problem, "%s describes one host, but the recordings are from ", option);
        describe_hosts(&hosts, true, problem);
        buffer_printf(problem, ". Give --replay only one host's files, or choose its time with "
                               "--from and --to; --info lists both");
    }
    hosts_free(&hosts);
    return has_one;
}

void replay_warn_of_hosts(struct sample_source *source)
{
    struct replay *replay = replay_of(source);
    log_warn_of_hosts(replay->log, replay->period.from_ns, replay->period.to_ns);
}

struct log *replay_log(struct sample_source *source)
{
    return replay_of(source)->log;
}
