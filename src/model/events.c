#include "model/events.h"

static const char *const names[] = {"", "minor", "notice", "warning", "critical"};

const struct event_kind event_kinds[] = {
    {"exit", SEVERITY_MINOR, SEVERITY_CRITICAL, true, ""},
    {"oom_kill", SEVERITY_CRITICAL, SEVERITY_CRITICAL, true, "the kernel killed "},
    {"container_start", SEVERITY_NOTICE, SEVERITY_NOTICE, true},
    {"container_stop", SEVERITY_NOTICE, SEVERITY_NOTICE, true},
    {"kernel", SEVERITY_MINOR, SEVERITY_CRITICAL},
    {"accelerator_added", SEVERITY_NOTICE, SEVERITY_NOTICE, true},
    {"accelerator_recovered", SEVERITY_NOTICE, SEVERITY_NOTICE, true},
    {"accelerator_program_error", SEVERITY_WARNING, SEVERITY_WARNING, true},
    {"accelerator_stale", SEVERITY_WARNING, SEVERITY_WARNING, true},
    {"accelerator_reset", SEVERITY_WARNING, SEVERITY_WARNING, true},
    {"accelerator_fault", SEVERITY_WARNING, SEVERITY_CRITICAL, true},
    {"accelerator_lost", SEVERITY_CRITICAL, SEVERITY_CRITICAL, true},
};

const size_t event_kind_count = COUNT_OF(event_kinds);

const char *severity_name(enum severity severity)
{
    return names[severity];
}

enum severity severity_named(const struct text *name)
{
    for (enum severity severity = SEVERITY_MINOR; severity <= SEVERITY_CRITICAL; severity++)
        if (equals(text_or(name, ""), names[severity]))
            return severity;
    return SEVERITY_NOTICE;
}

enum severity event_severity(const struct snapshot *snapshot, struct row_pair event)
{
    return severity_named(
        field_value(snapshot, schema_field(snapshot->schema, "events", "severity"), event).text);
}
