#include "findings/findings.h"

#define NO_PROCESS "the finding is not about one process"

// clang-format off
static const struct column columns[] = {
    /* The screen fills these two, in local time. */
    [FINDING_FROM] = {"from", "START", KIND_TEXT, UNIT_ID, "When the condition was first seen", "hwtop",
        .flags = COLUMN_INTERNAL | COLUMN_SEARCHED, .holds = HOLDS_NAME},
    [FINDING_UNTIL] = {"until", "END", KIND_TEXT, UNIT_ID, "When the condition was last seen", "hwtop",
        .flags = COLUMN_INTERNAL | COLUMN_SEARCHED, .holds = HOLDS_NAME},
    [FINDING_SEVERITY] = {"severity", "SEVERITY", KIND_TEXT, UNIT_ID,
        "How serious the finding is: notice, warning or critical", "hwtop",
        .flags = COLUMN_SEARCHED, .priority = 1, .highlight = HIGHLIGHT_SEVERITY,
        .holds = HOLDS_NAME},
    [FINDING_KIND] = {"kind", "KIND", KIND_TEXT, UNIT_ID,
        "The rule that made the finding, such as cpu_throttled", "hwtop",
        .flags = COLUMN_SEARCHED, .priority = 2, .holds = HOLDS_NAME},
    [FINDING_SUBJECT] = {"subject", "SUBJECT", KIND_TEXT, UNIT_ID,
        "What the finding is about: the name of a container, process, disk or interface, a "
        "cgroup's path, a mount point, a card's bus id, or system", "hwtop",
        .flags = COLUMN_SEARCHED, .priority = 1, .holds = HOLDS_SUBJECT},
    [FINDING_STARTED] = {"started", "STARTED", KIND_TEXT, UNIT_ID,
        "When the condition was first seen, in UTC; it may have begun before hwtop started",
        "hwtop", .priority = 1, .holds = HOLDS_TIME},
    [FINDING_ENDED] = {"ended", "ENDED", KIND_TEXT, UNIT_ID,
        "When the condition was last seen, in UTC; set when the finding ends", "hwtop",
        "the finding has not ended", .flags = COLUMN_OPTIONAL, .priority = 1, .holds = HOLDS_TIME},
    [FINDING_PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID,
        "The process that the finding is about", "hwtop", NO_PROCESS, .flags = COLUMN_OPTIONAL},
    [FINDING_USER] = {"user", "USER", KIND_TEXT, UNIT_ID,
        "The user of the process that the finding is about", "hwtop", NO_PROCESS,
        .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL, .holds = HOLDS_NAME},
    [FINDING_UID] = {"uid", "UID", KIND_GAUGE, UNIT_ID, .flags = COLUMN_INTERNAL},
    [FINDING_CONTAINER] = {"container", "CONTAINER", KIND_TEXT, UNIT_ID,
        "The container that the finding is about, or that its process is in", "hwtop",
        "the finding is not about one container", .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL,
        .holds = HOLDS_NAME},
    [FINDING_CGROUP] = {"cgroup", "CGROUP", KIND_TEXT, UNIT_ID,
        "The cgroup that the finding is about, or that its process is in", "hwtop",
        "the finding is not about one cgroup", .holds = HOLDS_NAME},
    [FINDING_PATHS] = {"cgroup_paths", "PATHS", KIND_TEXT, .flags = COLUMN_INTERNAL,
        .holds = HOLDS_NAME},
    [FINDING_RANK] = {"rank", "RANK", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    [FINDING_END_NS] = {"end_ns", "END", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    [FINDING_EVIDENCE] = {"evidence", "TABLE", KIND_TEXT, .flags = COLUMN_INTERNAL,
        .holds = HOLDS_NAME},
    [FINDING_EVIDENCE_ID] = {"evidence_id", "ID", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    [FINDING_EVIDENCE_GENERATION] = {"evidence_birth", "BIRTH", KIND_GAUGE,
        .flags = COLUMN_INTERNAL},
    [FINDING_TEXT] = {"text", "FINDING", KIND_TEXT, UNIT_ID,
        "What is wrong, with the figures and the likely cause", "hwtop",
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 3, .holds = HOLDS_SENTENCE},
    [FINDING_EXPLAINED_BY] = {"explained_by", "EXPLAINED-BY", KIND_TEXT, UNIT_ID,
        "The kind of another finding that is the cause of this one; this one is then listed last",
        "hwtop", "no other finding explains it", .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL,
        .priority = 1, .after = "kind", .added = 1, .holds = HOLDS_NAME},
    [FINDING_AS_OF] = {"as_of", "AS-OF", KIND_TEXT, UNIT_ID,
        "The time to which the text and its figures belong, in UTC", "hwtop",
        "the recording is from a release that did not note it", .after = "ended", .added = 2,
        .holds = HOLDS_TIME},
    [FINDING_AS_OF_NS] = {"as_of_ns", "AS-OF", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    /* The screen fills this, in local time. */
    [FINDING_AT] = {"at", "AS OF", KIND_TEXT, UNIT_ID, "The time to which the text belongs", "hwtop",
        .flags = COLUMN_INTERNAL | COLUMN_OPTIONAL, .after = "until", .holds = HOLDS_NAME},
    [FINDING_IS_CLOSING] = {"is_closing", "CLOSING", KIND_GAUGE, .flags = COLUMN_INTERNAL},
};
// clang-format on

const struct table_spec finding_spec = {
    .name = "findings",
    .help = "What is wrong now, the most serious first, and those that another explains last.",
    COLUMNS(columns),
    .needs = "filesystems",
    .kind = TABLE_FINDINGS,
    .order = "rank",
    .ties = "subject",
    .metrics = {.prefix = "finding",
                .labels = {"kind", "severity", "subject", "container"},
                .count_name = "active",
                .count_help = "What is wrong now."},
};

const struct table_spec finding_change_spec = {
    .name = "finding_changes",
    .help = "The findings that appeared or ended in this interval.",
    COLUMNS(columns),
    .kind = TABLE_FINDING_CHANGES,
    .order = "rank",
    .ties = "subject",
    .metrics = {.prefix = "findings",
                .count_name = "total",
                .count_help = "Findings since hwtop started."},
};

static const struct column fingerprint_columns[] = {
    {"judged_by", "RULES", KIND_GAUGE, .flags = COLUMN_INTERNAL},
};

/*
 * Stores thresholds_fingerprint(). A replay whose fingerprint differs evaluates the samples again.
 */
const struct table_spec rule_fingerprint_spec = {
    .name = "system_findings",
    .extends = "system",
    COLUMNS(fingerprint_columns),
};

enum severity worst_change(const struct table *changes)
{
    enum severity worst = SEVERITY_NONE;
    for (size_t i = 0; i < table_size(changes); i++) {
        const struct row *row = changes->rows.items[i];
        enum severity severity =
            row_has(row, FINDING_ENDED) ? SEVERITY_MINOR : finding_severity(row);
        worst = MAX(worst, severity);
    }
    return worst;
}

enum severity worst_event(const struct snapshot *snapshot)
{
    const struct table *events = snapshot_table(snapshot, "events");
    enum severity worst = worst_change(snapshot_table(snapshot, finding_change_spec.name));
    for (size_t i = 0; i < table_size(events); i++) {
        enum severity severity = event_severity(snapshot, (struct row_pair){events->rows.items[i]});
        worst = MAX(worst, severity);
    }
    return worst;
}
