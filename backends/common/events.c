#include "backends/common/events.h"

#include "backends/process/columns.h"

enum {
    WHEN,
    SEVERITY,
    KIND,
    SUBJECT,
    PID,
    USER,
    UID,
    CONTAINER,
    CGROUP,
    TEXT
};

#define NO_PROCESS "the event is not about one process"

// clang-format off
static const struct column columns[] = {
    /* The screen fills this column when it lists the events of many samples. */
    [WHEN] = {"when", "TIME", KIND_TEXT, UNIT_ID,
        "The time of the sample that has the event", "hwtop",
        .flags = COLUMN_INTERNAL | COLUMN_SEARCHED, .holds = HOLDS_NAME},
    [SEVERITY] = {"severity", "SEVERITY", KIND_TEXT, UNIT_ID,
        "minor, notice, warning or critical", "hwtop", .flags = COLUMN_SEARCHED, .priority = 1,
        .highlight = HIGHLIGHT_SEVERITY, .holds = HOLDS_NAME},
    [KIND] = {"kind", "KIND", KIND_TEXT, UNIT_ID,
        "exit, oom_kill, container_start, container_stop, or accelerator_ followed by added, "
        "lost, reset, fault, program_error, stale or recovered", "hwtop", .flags = COLUMN_SEARCHED, .priority = 2,
        .holds = HOLDS_NAME},
    [SUBJECT] = {"subject", "SUBJECT", KIND_TEXT, UNIT_ID,
        "The name of the process or container, the cgroup's path, or the card's bus id", "hwtop",
        .flags = COLUMN_SEARCHED, .priority = 1, .holds = HOLDS_SUBJECT},
    [PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID, "The process that the event is about", "hwtop",
        NO_PROCESS, .flags = COLUMN_OPTIONAL},
    [USER] = {"user", "USER", KIND_TEXT, UNIT_ID, "The user of that process", "hwtop", NO_PROCESS,
        .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL, .holds = HOLDS_NAME},
    [UID] = {"uid", "UID", KIND_GAUGE, UNIT_ID, .flags = COLUMN_INTERNAL},
    [CONTAINER] = {"container", "CONTAINER", KIND_TEXT, UNIT_ID,
        "The container in which the event happened", "hwtop",
        "the event did not happen in a container", .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL,
        .holds = HOLDS_NAME},
    [CGROUP] = {"cgroup", "CGROUP", KIND_TEXT, UNIT_ID,
        "The cgroup in which the event happened; for an accelerator, the cgroups of the "
        "processes that use it, one on each line", "hwtop",
        "the event does not belong to one cgroup", .holds = HOLDS_NAME},
    [TEXT] = {"text", "EVENT", KIND_TEXT, UNIT_ID,
        "What happened, in words", "hwtop", .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 3,
        .holds = HOLDS_SENTENCE},
};
// clang-format on

static const struct table_spec spec = {
    .name = "events",
    .help = "What happened in this interval.",
    COLUMNS(columns),
    .kind = TABLE_EVENTS,
    .metrics = {.count_name = "total",
                .count_help = "Exits, kills, starts and stops since hwtop started."},
};

void sample_event(struct sample_context *ctx, struct event event, const char *format, ...)
{
    char text[1024];
    FORMAT_ARGUMENTS(text, format);

    struct table *table = sample_latest(ctx, &spec);
    struct row *row = table_add(table, (struct key){ctx->snapshot->sequence, table->rows.count});
    row_set_string(row, SEVERITY, severity_name(event.severity));
    row_set_string(row, KIND, event.kind);
    row_set_string(row, SUBJECT, event.subject);
    row_set_string(row, CONTAINER, event.container);
    row_set_string(row, CGROUP, event.cgroup);
    row_set_string(row, TEXT, text);
    if (!event.process)
        return;
    row_copy_cell(row, PID, event.process, PROCESS_PID);
    row_copy_cell(row, USER, event.process, PROCESS_USER);
    row_copy_cell(row, UID, event.process, PROCESS_UID);
}

bool has_event_for(const struct sample_context *ctx, const struct row *process)
{
    vector_each(event, &sample_latest(ctx, &spec)->rows)
        if (row_counter(*event, PID) == process->key.id)
            return true;
    return false;
}

static void begin_events(void *memory, struct sample_context *ctx)
{
    sample_begin(ctx, &spec);
}

const struct backend event_backend = {.tables = {&spec}, .sample = begin_events};
