#include "model/events.h"

#include "model/findings/findings.h"

static const char *const names[] = {"", "minor", "notice", "warning", "critical"};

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

enum severity event_severity(const struct snapshot *snapshot, struct record event)
{
    return severity_named(
        field_value(snapshot, schema_field(snapshot->schema, "events", "severity"), event).text);
}

enum severity worst_event(const struct snapshot *snapshot)
{
    const struct table *events = snapshot_table(snapshot, "events");
    enum severity worst = worst_change(snapshot_table(snapshot, finding_change_spec.name));
    for (size_t i = 0; i < table_size(events); i++) {
        enum severity severity = event_severity(snapshot, (struct record){events->rows.items[i]});
        worst = MAX(worst, severity);
    }
    return worst;
}
