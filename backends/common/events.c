#include "backends/common/events.h"

#include "backends/process/columns.h"

#define NO_PROCESS "the event is not about one process"
#define NOT_LOGGED "the event is not from the kernel's log"

// clang-format off
static const struct column columns[] = {
    /* The screen fills this column when it lists the events of many samples. */
    [EVENTS_WHEN] = {"when", "TIME", KIND_TEXT, UNIT_ID,
        "The time of the sample that has the event", "hwtop",
        .flags = COLUMN_INTERNAL | COLUMN_SEARCHED, .holds = HOLDS_NAME},
    [EVENTS_SEVERITY] = {"severity", "SEVERITY", KIND_TEXT, UNIT_ID,
        "minor, notice, warning or critical", "hwtop", .flags = COLUMN_SEARCHED, .priority = 1,
        .highlight = HIGHLIGHT_SEVERITY, .holds = HOLDS_NAME},
    [EVENTS_KIND] = {"kind", "KIND", KIND_TEXT, UNIT_ID,
        "exit, oom_kill, container_start, container_stop, kernel, or accelerator_ followed by "
        "added, lost, reset, fault, program_error, stale or recovered", "hwtop",
        .flags = COLUMN_SEARCHED, .priority = 2, .holds = HOLDS_NAME},
    [EVENTS_SUBJECT] = {"subject", "SUBJECT", KIND_TEXT, UNIT_ID,
        "The name of the process, container or device, the cgroup's path, the mount point, or the "
        "card's bus id", "hwtop", .flags = COLUMN_SEARCHED, .priority = 1, .holds = HOLDS_SUBJECT},
    [EVENTS_PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID, "The process that the event is about", "hwtop",
        NO_PROCESS, .flags = COLUMN_OPTIONAL},
    [EVENTS_USER] = {"user", "USER", KIND_TEXT, UNIT_ID, "The user of that process", "hwtop", NO_PROCESS,
        .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL, .holds = HOLDS_NAME},
    [EVENTS_UID] = {"uid", "UID", KIND_GAUGE, UNIT_ID, .flags = COLUMN_INTERNAL},
    [EVENTS_CONTAINER] = {"container", "CONTAINER", KIND_TEXT, UNIT_ID,
        "The container in which the event happened", "hwtop",
        "the event did not happen in a container", .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL,
        .holds = HOLDS_NAME},
    [EVENTS_CGROUP] = {"cgroup", "CGROUP", KIND_TEXT, UNIT_ID,
        "The cgroup in which the event happened; for an accelerator, the cgroups of the "
        "processes that use it, one on each line", "hwtop",
        "the event does not belong to one cgroup", .holds = HOLDS_NAME},
    [EVENTS_TEXT] = {"text", "EVENT", KIND_TEXT, UNIT_ID,
        "What happened, in words", "hwtop", .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 3,
        .holds = HOLDS_SENTENCE},
    [EVENTS_LOGGED] = {"logged", "LOGGED", KIND_TEXT, UNIT_ID,
        "When the kernel logged the line, in UTC; of several lines, the latest", "/dev/kmsg",
        NOT_LOGGED, .flags = COLUMN_OPTIONAL, .holds = HOLDS_TIME, .added = 1},
    [EVENTS_TOPIC] = {"topic", "TOPIC", KIND_TEXT, UNIT_ID,
        "What the kernel's line is about, as in the table kernel_log", "hwtop", NOT_LOGGED,
        .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL, .holds = HOLDS_NAME, .added = 2},
    [EVENTS_LINES] = {"lines", "LINES", KIND_GAUGE, UNIT_COUNT,
        "How many lines of the kernel's log the event stands for", "/dev/kmsg", NOT_LOGGED,
        .flags = COLUMN_OPTIONAL, .added = 3},
    [EVENTS_LOGGED_NS] = {"logged_ns", "LOGGED", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    [EVENTS_XID] = {"xid", "XID", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    /* The part of the text that quotes only names. --redact writes the text again from it. */
    [EVENTS_PROBLEM] = {"problem", "PROBLEM", KIND_TEXT, .flags = COLUMN_INTERNAL,
        .holds = HOLDS_NAME},
    /* The text without the count of lines, for an incident, which has its own count. */
    [EVENTS_UNCOUNTED] = {"uncounted_text", "TEXT", KIND_TEXT, .flags = COLUMN_INTERNAL,
        .holds = HOLDS_SECRET},
};
// clang-format on

const struct table_spec event_spec = {
    .name = "events",
    .help = "What happened in this interval.",
    COLUMNS(columns),
    .kind = TABLE_EVENTS,
    .metrics = {.count_name = "total",
                .count_help = "Exits, kills, starts, stops and faults since hwtop started."},
};

static void set_log_cells(struct row *row, const struct event *event, const char *text)
{
    char time[TIME_TEXT_SIZE], count[NUMBER_SIZE], counted[1100];
    row_set_string(row, EVENTS_LOGGED, format_utc(time, event->logged_ns));
    row_set(row, EVENTS_LOGGED_NS, event->logged_ns);
    row_set_string(row, EVENTS_TOPIC, event->topic);
    row_set_string(row, EVENTS_PROBLEM, event->problem);
    row_set_counter(row, EVENTS_LINES, event->lines);
    if (event->lines == 1)
        return;
    row_set_string(row, EVENTS_UNCOUNTED, text);
    row_set_string(
        row, EVENTS_TEXT,
        FORMAT(counted, "%s (%s times)", text, format_grouped(count, (double)event->lines)));
}

void sample_event(struct sample_context *ctx, struct event event, const char *format, ...)
{
    char text[1024];
    FORMAT_ARGUMENTS(text, format);

    struct table *table = sample_latest(ctx, &event_spec);
    struct row *row = table_add(table, (struct key){ctx->snapshot->sequence, table->rows.count});
    row_set_string(row, EVENTS_SEVERITY, severity_name(event.severity));
    row_set_string(row, EVENTS_KIND, event.kind);
    row_set_string(row, EVENTS_SUBJECT, event.subject);
    row_set_string(row, EVENTS_CONTAINER, event.container);
    row_set_string(row, EVENTS_CGROUP, event.cgroup);
    row_set_string(row, EVENTS_TEXT, text);
    if (event.lines)
        set_log_cells(row, &event, text);
    if (event.xid)
        row_set_counter(row, EVENTS_XID, event.xid);
    if (event.pid)
        row_set(row, EVENTS_PID, event.pid);
    if (!event.process)
        return;
    row_copy_cell(row, EVENTS_PID, event.process, PROCESS_PID);
    row_copy_cell(row, EVENTS_USER, event.process, PROCESS_USER);
    row_copy_cell(row, EVENTS_UID, event.process, PROCESS_UID);
}

bool has_event_for(const struct sample_context *ctx, const struct row *process)
{
    vector_each(event, &sample_latest(ctx, &event_spec)->rows)
        if (row_counter(*event, EVENTS_PID) == process->key.id)
            return true;
    return false;
}

static void begin_events(void *memory, struct sample_context *ctx)
{
    sample_begin(ctx, &event_spec);
}

const struct backend event_backend = {.tables = {&event_spec}, .sample = begin_events};
