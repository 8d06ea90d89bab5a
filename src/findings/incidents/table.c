/* The `incidents` table. */
#include "findings/incidents/internal.h"

#define NO_PROCESS "the incident is not about one process"

// clang-format off
static const struct column columns[] = {
    [INCIDENT_STARTED] = {"started", "STARTED", KIND_TEXT, UNIT_ID,
        "When the first sign of the incident was seen, in UTC", "hwtop", .priority = 2,
        .holds = HOLDS_TIME},
    [INCIDENT_ENDED] = {"ended", "ENDED", KIND_TEXT, UNIT_ID,
        "When the last sign of the incident was seen, in UTC", "hwtop",
        "the incident was still going on at the end of the period", .priority = 1,
        .holds = HOLDS_TIME},
    [INCIDENT_SEVERITY] = {"severity", "SEVERITY", KIND_TEXT, UNIT_ID,
        "How serious the incident was at its worst: notice, warning or critical", "hwtop",
        .flags = COLUMN_SEARCHED, .priority = 2, .highlight = HIGHLIGHT_SEVERITY,
        .holds = HOLDS_NAME},
    [INCIDENT_KIND] = {"kind", "KIND", KIND_TEXT, UNIT_ID,
        "oom_kill, exit or restart_loop if processes died; otherwise reboot, or the kind of the "
        "first finding or event", "hwtop", .flags = COLUMN_SEARCHED, .holds = HOLDS_NAME},
    [INCIDENT_SUBJECT] = {"subject", "SUBJECT", KIND_TEXT, UNIT_ID,
        "Whom the incident hit: a container, a program, a cgroup, a device, or system", "hwtop",
        .flags = COLUMN_SEARCHED, .priority = 1, .holds = HOLDS_SUBJECT},
    [INCIDENT_PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID,
        "The process that died first, or that the first finding is about", "hwtop", NO_PROCESS,
        .flags = COLUMN_OPTIONAL},
    [INCIDENT_USER] = {"user", "USER", KIND_TEXT, UNIT_ID, "The user of that process", "hwtop",
        NO_PROCESS, .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL, .holds = HOLDS_NAME},
    [INCIDENT_CONTAINER] = {"container", "CONTAINER", KIND_TEXT, UNIT_ID,
        "The container in which the incident happened", "hwtop",
        "the incident did not happen in one container", .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL,
        .holds = HOLDS_NAME},
    [INCIDENT_CGROUP] = {"cgroup", "CGROUP", KIND_TEXT, UNIT_ID,
        "The cgroup in which the incident happened; for an accelerator, the cgroups of the "
        "processes that use it, one on each line", "hwtop",
        "the incident does not belong to a cgroup", .holds = HOLDS_NAME},
    [INCIDENT_END_NS] = {"end_ns", "END", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    [INCIDENT_MOMENT_NS] = {"moment_ns", "MOMENT", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    [INCIDENT_POSITION] = {"position", "POSITION", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    [INCIDENT_EVIDENCE] = {"evidence", "TABLE", KIND_TEXT, .flags = COLUMN_INTERNAL,
        .holds = HOLDS_NAME},
    [INCIDENT_EVIDENCE_ID] = {"evidence_id", "ID", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    [INCIDENT_EVIDENCE_GENERATION] = {"evidence_birth", "BIRTH", KIND_GAUGE,
        .flags = COLUMN_INTERNAL},
    [INCIDENT_IS_DEATH] = {"is_death", "DEATH", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    [INCIDENT_TEXT] = {"text", "INCIDENT", KIND_TEXT, UNIT_ID,
        "What came first, whom it hit and how it ended", "hwtop",
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .priority = 3, .holds = HOLDS_SENTENCE},
};
// clang-format on

const struct table_spec incident_spec = {
    .name = "incidents",
    .help = "What went wrong in a period, in order. Related findings and events are one row.",
    COLUMNS(columns),
    .on_request = true,
    .of_period = true,
};

static void set_subject(struct row *row, const struct subject *subject)
{
    row_set_text(row, INCIDENT_SUBJECT, subject->name);
    row_set_text(row, INCIDENT_USER, subject->user);
    row_set_text(row, INCIDENT_CONTAINER, subject->container);
    row_set_text(row, INCIDENT_CGROUP, subject->cgroup);
    if (subject->pid)
        row_set(row, INCIDENT_PID, subject->pid);
}

static void set_evidence(struct row *row, const char *table, struct key key)
{
    row_set_string(row, INCIDENT_EVIDENCE, table);
    row_set_counter(row, INCIDENT_EVIDENCE_ID, key.id);
    row_set_counter(row, INCIDENT_EVIDENCE_GENERATION, key.generation);
}

static bool is_restart_loop(const struct incident *incident)
{
    vector_each(symptom, &incident->symptoms)
        if (symptom->topic->topic == TOPIC_RESTARTS)
            return true;
    return incident->deaths >= LOOP_DEATHS && incident->restarts;
}

static void set_death(struct row *row, const struct incident *incident)
{
    const struct death *death = &incident->first;
    set_subject(row, &death->subject);
    if (death->subject.container)
        row_set_text(row, INCIDENT_SUBJECT, death->subject.container);
    row_set_string(row, INCIDENT_KIND,
                   death->is_oom_kill          ? "oom_kill"
                   : is_restart_loop(incident) ? "restart_loop"
                                               : "exit");
    row_set(row, INCIDENT_IS_DEATH, true);
    if (death->has_process)
        set_evidence(row, "processes", death->key);
    else if (death->is_oom_kill)
        set_evidence(row, "cgroups", death->cgroup_key);
}

static void set_symptom(struct row *row, const struct symptom *symptom)
{
    const struct row *finding = symptom->finding;
    set_subject(row, &symptom->subject);
    row_set_text(row, INCIDENT_KIND, symptom->kind);
    if (finding && row_has(finding, FINDING_EVIDENCE))
        set_evidence(row, row_string(finding, FINDING_EVIDENCE),
                     (struct key){row_counter(finding, FINDING_EVIDENCE_ID),
                                  row_counter(finding, FINDING_EVIDENCE_GENERATION)});
}

struct row *incident_row(const struct incident *incident)
{
    if (incident->severity < (incident->symptoms.count ? SEVERITY_NOTICE : SEVERITY_WARNING))
        return NULL;
    char time[TIME_TEXT_SIZE];
    struct buffer text = {0};
    struct row *row =
        row_new(&incident_spec, (struct key){(uint64_t)incident->start_ns, incident->serial});
    row_set_string(row, INCIDENT_STARTED, format_utc(time, incident->start_ns));
    if (!incident_is_ongoing(incident)) {
        row_set_string(row, INCIDENT_ENDED, format_utc(time, incident->end_ns));
        row_set(row, INCIDENT_END_NS, incident->end_ns);
    }
    row_set_string(row, INCIDENT_SEVERITY, severity_name(incident->severity));
    row_set(row, INCIDENT_MOMENT_NS, incident->moment_ns);
    row_set_counter(row, INCIDENT_POSITION, incident->position);
    if (incident->deaths)
        set_death(row, incident);
    else
        set_symptom(row, incident->symptoms.items);
    describe_incident(incident, &text);
    row_set_string(row, INCIDENT_TEXT, text.bytes);
    buffer_free(&text);
    return row;
}

static int compare_most_serious_first(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    int by_severity = COMPARE(incident_severity(b), incident_severity(a));
    return by_severity ? by_severity : key_compare(b->key, a->key);
}

struct table *incidents_table(const struct incidents *incidents)
{
    struct table *table = table_new(&incident_spec, 0, -1);
    size_t left_out = incidents->left_out;
    vector_each(row, &incidents->closed)
        table_share(table, *row);
    vector_each(incident, &incidents->open) {
        struct row *row = incident_row(*incident);
        if (row)
            table_take(table, row);
    }
    if (table->rows.count > INCIDENT_LIMIT)
        vector_sort(&table->rows, compare_most_serious_first);
    for (; table->rows.count > INCIDENT_LIMIT; left_out++)
        row_unref(table->rows.items[--table->rows.count]);
    table->disordered = true;
    table_seal(table);
    if (left_out)
        table_set_missing(table, WHOLE_TABLE, REASON_LIMIT,
                          "only the %d most serious of %zu incidents are listed", INCIDENT_LIMIT,
                          INCIDENT_LIMIT + left_out);
    return table;
}
