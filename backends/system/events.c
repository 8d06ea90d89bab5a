#include "backends/system/events.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    KIND,
    SUBJECT,
    CGROUP,
    TEXT
};

// clang-format off
static const struct column columns[] = {
    [KIND] = {"kind", "KIND", KIND_TEXT, UNIT_ID,
        "container_start, container_stop or oom_kill", "hwtop",
        .flags = COLUMN_SEARCHED, .priority = 2},
    [SUBJECT] = {"subject", "SUBJECT", KIND_TEXT, UNIT_ID,
        "The container's name, or else the cgroup's path", "hwtop",
        .flags = COLUMN_SEARCHED, .priority = 1},
    [CGROUP] = {"cgroup", "CGROUP", KIND_TEXT, UNIT_ID, "Where it happened", "hwtop"},
    [TEXT] = {"text", "EVENT", KIND_TEXT, UNIT_ID,
        "What happened, in words", "hwtop", .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 3},
};
// clang-format on

static const struct table_spec spec = {
    .name = "events",
    .help = "What happened in this interval.",
    COLUMNS(columns),
};

void pass_event(struct pass *pass, const char *kind, const char *subject, struct text *cgroup,
                const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct table *table = pass_latest(pass, &spec);
    struct row *row = table_add(table, (struct key){pass->snapshot->sequence, table->rows.count});
    row_set_string(row, KIND, kind);
    row_set_string(row, SUBJECT, subject);
    row_set_text(row, CGROUP, cgroup);
    row_set_string(row, TEXT, text);
}

static void begin_events(void *memory, struct pass *pass)
{
    pass_begin(pass, &spec);
}

const struct backend event_backend = {.tables = {&spec}, .sample = begin_events};
