/*
 * Makes events of the new lines in `kernel_log`. It runs after every other back end that reports
 * events, and leaves out the deaths and the Xids that they report.
 */
#include "backends/common/events.h"

#include "backends/accelerator/columns.h"
#include "backends/kernel_log/columns.h"
#include "backends/process/columns.h"
#include "query/cgroup_match.h"

/* A row gives at most one event in this time. The next event counts the lines in between. */
#define FLOOD_PERIOD (10 * SECOND)
/* Another back end can learn of the same thing this much later or earlier. Both must pass. */
#define OTHER_SOURCE_DELAY (2500 * MILLISECOND)
#define OTHER_SOURCE_SAMPLES 2

/* The time of a sample. */
struct moment {
    uint64_t sequence;
    int64_t time_ns; /* 0: never */
};

/* What has been reported of one row. */
struct progress {
    struct key key;
    uint64_t lines;
    int64_t reported_ns;
    struct moment waiting_since; /* when a line was found that is not reported yet */
};

/* An OOM kill, or a card's Xid, that another back end has reported. */
struct other_event {
    struct moment moment;
    uint64_t card, xid; /* the hash of the bus id; both are 0 for an OOM kill */
    enum severity severity;
};

typedef VECTOR(struct progress) progress_vector;

struct state {
    progress_vector progress, spare; /* in the order of the table's rows */
    VECTOR(struct other_event) others;
};

static struct moment moment_of(const struct sample_context *ctx)
{
    return (struct moment){ctx->snapshot->sequence, ctx->snapshot->time_ns};
}

static bool is_long_before(struct moment earlier, struct moment later)
{
    return later.sequence >= earlier.sequence + OTHER_SOURCE_SAMPLES &&
           later.time_ns >= earlier.time_ns + OTHER_SOURCE_DELAY;
}

static struct other_event *find_other(const struct state *state, uint64_t card, uint64_t xid)
{
    vector_each(other, &state->others)
        if (other->card == card && other->xid == xid)
            return other;
    return NULL;
}

static void note_other_events(struct state *state, const struct sample_context *ctx)
{
    vector_each(event, &sample_latest(ctx, &event_spec)->rows) {
        uint64_t xid = row_counter(*event, EVENTS_XID);
        uint64_t card = xid ? hash_string(row_string(*event, EVENTS_SUBJECT)) : 0;
        if (!xid && !equals(row_string(*event, EVENTS_KIND), "oom_kill"))
            continue;
        struct other_event *other = find_other(state, card, xid);
        other = other ? other : vector_push(&state->others, (struct other_event){{0}, card, xid});
        other->moment = moment_of(ctx);
        other->severity = severity_named(row_text(*event, EVENTS_SEVERITY));
    }
}

static const struct row *card_in(const struct table *cards, const struct row *row)
{
    for (size_t i = 0; row_has(row, LOG_DEVICE) && i < table_size(cards); i++)
        if (text_equal(row_text(cards->rows.items[i], CARD_BUS_ID), row_text(row, LOG_DEVICE)))
            return cards->rows.items[i];
    return NULL;
}

static const struct row *process_in(const struct table *processes, const struct row *row)
{
    return row_has(row, LOG_PID) ? table_find_id(processes, row_counter(row, LOG_PID)) : NULL;
}

static bool is_reported_by_other(const struct state *state, const struct sample_context *ctx,
                                 const struct row *row, struct moment since)
{
    const struct table *processes = sample_latest(ctx, &process_spec);
    const struct other_event *other = NULL;
    if (log_is_about(row, ABOUT_CRASH)) /* with exit records, every crash is an `exit` event */
        return (processes && !table_reason(processes, PROCESS_EXIT_SIGNAL)) ||
               (process_in(processes, row) && has_event_for(ctx, process_in(processes, row)));
    if (log_is_about(row, ABOUT_OOM_KILL))
        other = find_other(state, 0, 0);
    else if (row_has(row, LOG_XID))
        other =
            find_other(state, hash_string(row_string(row, LOG_DEVICE)), row_counter(row, LOG_XID));
    /* NVIDIA's library does not say that an NVLink error was fatal, so the log's line must. */
    return other && !is_long_before(other->moment, since) &&
           other->severity >= severity_named(row_text(row, LOG_SEVERITY));
}

/* A card has its vendor's number only if the vendor's library has answered for it. */
static bool other_may_report(const struct sample_context *ctx, const struct row *row)
{
    const struct row *card = card_in(sample_latest(ctx, &card_spec), row);
    if (log_is_about(row, ABOUT_OOM_KILL))
        return system_value(ctx->snapshot, "oom_kills").known;
    return row_has(row, LOG_XID) && card && row_has(card, CARD_VENDOR_INDEX);
}

static const char *text_of(const struct sample_context *ctx, const char *table, const char *column,
                           const struct row *row)
{
    const struct field *field = schema_field(ctx->snapshot->schema, table, column);
    return text_or(field_value(ctx->snapshot, field, (struct row_pair){row}).text, NULL);
}

/* The process may be gone. Then only the log can say where it ran. */
static void tie_to_process(struct event *event, const struct sample_context *ctx,
                           const struct row *row)
{
    event->pid = (int)row_number(row, LOG_PID);
    event->process = process_in(sample_latest(ctx, &process_spec), row);
    if (!event->process)
        event->process = process_in(sample_earlier(ctx, &process_spec), row);
    event->cgroup = text_of(ctx, "processes", "cgroup", event->process);
    event->container = text_of(ctx, "processes", "container", event->process);
    if (event->cgroup || !row_has(row, LOG_CGROUP))
        return;
    event->cgroup = row_string(row, LOG_CGROUP);
    event->container =
        text_of(ctx, "cgroups", "container", cgroup_at(ctx->snapshot, event->cgroup).now);
}

/* The fault can have ended the card's holders already, so the earlier reading counts first. */
static const char *holders_of_card(const struct sample_context *ctx, const struct row *row)
{
    const struct row *card = card_in(sample_earlier(ctx, &card_spec), row);
    if (!card || !row_has(card, CARD_PATHS))
        card = card_in(sample_latest(ctx, &card_spec), row);
    return card ? text_or(row_text(card, CARD_PATHS), NULL) : NULL;
}

/* "train.py (4242) in job7" */
static void add_process(struct buffer *out, const struct event *event, const char *name)
{
    buffer_printf(out, "%s (%d)", event->process ? row_string(event->process, PROCESS_TITLE) : name,
                  event->pid);
    if (event->container)
        buffer_printf(out, " in %s", event->container);
}

static void add_subject(struct buffer *out, const struct sample_context *ctx,
                        const struct event *event, const struct row *row)
{
    const struct row *card = card_in(sample_latest(ctx, &card_spec), row);
    if (card)
        buffer_printf(out, "GPU %d (%s at %s)", (int)row_number(card, CARD_INDEX),
                      row_string(card, CARD_NAME), row_string(card, CARD_BUS_ID));
    else if (event->pid && !row_has(row, LOG_DEVICE))
        add_process(out, event, row_string(row, LOG_NAME));
    else
        buffer_add_string(out, row_string(row, LOG_LABEL));
    if (row_has(row, LOG_SERVER))
        buffer_printf(out, " %s", row_string(row, LOG_SERVER));
    if (row_has(row, LOG_MOUNT))
        buffer_printf(out, " (mounted at %s)", row_string(row, LOG_MOUNT));
}

static void report(struct sample_context *ctx, const struct row *row, uint64_t lines)
{
    bool is_named_by_server = row_has(row, LOG_SERVER) && !row_has(row, LOG_MOUNT);
    int64_t age_ns = MAX(ctx->uptime_ns, 0) - row_number(row, LOG_LATEST);
    struct event event = {"kernel",
                          severity_named(row_text(row, LOG_SEVERITY)),
                          row_string(row, is_named_by_server ? LOG_SERVER : LOG_NAME),
                          holders_of_card(ctx, row),
                          .xid = row_counter(row, LOG_XID),
                          .topic = row_string(row, LOG_TOPIC),
                          .problem = row_string(row, LOG_PROBLEM),
                          .logged_ns = ctx->snapshot->wall_ns - MAX(age_ns, 0),
                          .lines = lines};
    struct buffer text = {0};
    if (row_has(row, LOG_PID))
        tie_to_process(&event, ctx, row);
    add_subject(&text, ctx, &event, row);
    buffer_printf(&text, " %s", event.problem);
    if (event.pid && row_has(row, LOG_DEVICE)) {
        buffer_add_string(&text, "; the program is ");
        add_process(&text, &event, "a process");
    }
    if (row_has(row, LOG_ACTION))
        buffer_printf(&text, "; %s", row_string(row, LOG_ACTION));
    sample_event(ctx, event, "%s", text.bytes);
    buffer_free(&text);
}

static void follow_row(const struct state *state, struct sample_context *ctx, const struct row *row,
                       struct progress *progress)
{
    struct moment now = moment_of(ctx);
    uint64_t lines = row_counter(row, LOG_NEW_COUNT) - progress->lines;
    if (!lines)
        return;
    if (!progress->waiting_since.time_ns)
        progress->waiting_since = now;
    if (!is_reported_by_other(state, ctx, row, progress->waiting_since)) {
        if ((other_may_report(ctx, row) && !is_long_before(progress->waiting_since, now)) ||
            (progress->reported_ns && now.time_ns - progress->reported_ns < FLOOD_PERIOD))
            return;
        report(ctx, row, lines);
        progress->reported_ns = now.time_ns;
    }
    progress->lines += lines;
    progress->waiting_since.time_ns = 0;
}

static int compare_progress(const void *key, const void *progress)
{
    return key_compare(*(const struct key *)key, ((const struct progress *)progress)->key);
}

static int compare_times(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    int by_time = COMPARE(row_number(a, LOG_LATEST), row_number(b, LOG_LATEST));
    return by_time ? by_time : COMPARE(a->key.generation, b->key.generation);
}

static void report_new_lines(void *memory, struct sample_context *ctx)
{
    struct state *state = memory;
    VECTOR(struct row *) rows = {0};
    note_other_events(state, ctx);
    vector_swap(&state->progress, &state->spare);
    state->progress.count = 0;
    vector_each(row, &sample_latest(ctx, &kernel_log_spec)->rows) {
        const struct progress *known = vector_search(&state->spare, &(*row)->key, compare_progress);
        struct progress progress = known ? *known : (struct progress){(*row)->key};
        vector_push(&state->progress, progress);
        if (row_counter(*row, LOG_NEW_COUNT) > progress.lines)
            vector_push(&rows, *row);
    }
    vector_sort(&rows, compare_times);
    vector_each(row, &rows)
        follow_row(state, ctx, *row,
                   vector_search(&state->progress, &(*row)->key, compare_progress));
    vector_free(&rows);
}

static void close_events(void *memory)
{
    struct state *state = memory;
    vector_free(&state->progress);
    vector_free(&state->spare);
    vector_free(&state->others);
}

const struct backend kernel_event_backend = {
    .state_size = sizeof(struct state),
    .sample = report_new_lines,
    .close = close_events,
};
