/* Gives each finding, and each event that is not a death, to the incident that it belongs to. */
#include "findings/incidents/internal.h"

#define SYMPTOM_LIMIT 256 /* in one incident */

void symptom_free(struct symptom *symptom)
{
    subject_free(&symptom->subject);
    text_unref(symptom->kind);
    text_unref(symptom->text);
    row_unref(symptom->finding);
}

static struct symptom symptom_of(const struct relation *relation, const struct row *row)
{
    struct text *kind = text_in(relation, row, "kind");
    return (struct symptom){
        .subject = subject_of(relation, row),
        .kind = text_ref(kind),
        .text = text_ref(text_in(relation, row, "text")),
        .topic = topic_of(text_or(kind, "")),
        .severity = severity_named(text_in(relation, row, "severity")),
        .times = 1,
    };
}

/* A container that was started again has another cgroup, so the name decides. */
static bool is_recurrence(const struct symptom *old, const struct symptom *new)
{
    if (old->finding && new->finding && old->finding->key.id == new->finding->key.id)
        return true;
    return !old->is_open && text_equal(old->kind, new->kind) &&
           text_equal(old->subject.name, new->subject.name) &&
           text_equal(old->subject.container, new->subject.container) &&
           (old->finding || text_equal(old->text, new->text));
}

static bool have_same_subject(const struct subject *a, const struct subject *b)
{
    if (a->container && b->container)
        return text_equal(a->container, b->container);
    return a->pid == b->pid ? a->pid || text_equal(a->name, b->name)
                            : subject_covers(a, b) || subject_covers(b, a);
}

static bool is_about_file_server(const struct symptom *symptom)
{
    return starts_with(text_or(symptom->kind, ""), "file_server_");
}

static bool are_related(const struct symptom *old, const struct symptom *new)
{
    enum topic first = old->topic->topic, second = new->topic->topic;
    bool is_close = old->is_open || new->start_ns - old->end_ns <= CONSEQUENCE_TIME;
    if (!is_close)
        return false;
    /* A job stalls when one of its processes is stuck, or when its card fails. */
    if (second == TOPIC_JOB && old->topic->outcome == ENDS_IN_ANY_FAILURE && first != TOPIC_JOB)
        return have_same_subject(&old->subject, &new->subject) ||
               subject_covers(&old->subject, &new->subject);
    if (first == TOPIC_BUSY_MACHINE)
        return second == first;
    if (first == TOPIC_DISK && is_about_file_server(new))
        return false;
    /* A disk's error shows in the devices above it too, and it makes processes hang. */
    if ((first == TOPIC_DISK || first == TOPIC_SHARED_STORAGE) &&
        (second == first || second == TOPIC_IO))
        return true;
    /* hwtop notices a silent server long before the kernel logs it. */
    if (second == TOPIC_SHARED_STORAGE && is_about_file_server(old))
        return true;
    if (first == TOPIC_DEVICE || second == TOPIC_DEVICE)
        return text_equal(old->subject.name, new->subject.name);
    if (first == TOPIC_CARD)
        return second == TOPIC_CARD && text_equal(old->subject.name, new->subject.name);
    return (first ? first == second : text_equal(old->kind, new->kind)) &&
           have_same_subject(&old->subject, &new->subject);
}

/* Whether the symptom goes with an incident's deaths: it is their loop, cause or consequence. */
static bool goes_with_deaths(const struct incident *incident, const struct symptom *symptom)
{
    const struct death *death = &incident->latest;
    const struct subject *subject = &symptom->subject;
    bool is_there =
        subject_covers(subject, &death->subject) ||
        (subject->container && text_equal(subject->container, death->subject.container));
    if (!incident->deaths)
        return false;
    switch (symptom->topic->topic) {
    case TOPIC_RESTARTS:
        return subject->container ? is_there : text_equal(subject->name, death->subject.name);
    case TOPIC_MEMORY:
        return is_there && death->is_oom_kill;
    case TOPIC_JOB:
        return is_there && incident->aftermath.ranks_ended < incident->aftermath.ranks;
    default:
        return subject->pid && subject->pid == death->subject.pid;
    }
}

static struct incident *related_incident(const struct incidents *incidents,
                                         const struct symptom *new)
{
    for (size_t i = incidents->open.count; i--;) {
        struct incident *incident = incidents->open.items[i];
        if (incident->symptoms.count == SYMPTOM_LIMIT)
            continue;
        if (goes_with_deaths(incident, new))
            return incident;
        vector_each(old, &incident->symptoms)
            if (are_related(old, new))
                return incident;
    }
    return NULL;
}

/* Takes ownership of `new`. */
static void merge(struct incident *incident, struct symptom *old, struct symptom *new)
{
    bool is_same_finding =
        old->finding && new->finding &&key_equal(old->finding->key, new->finding->key);
    incident_extend(incident, new->severity, new->start_ns, new->end_ns);
    bool sums_up = is_same_finding && row_has(new->finding, FINDING_IS_CLOSING);
    if (new->severity < old->severity && !sums_up) {
        text_unref(new->text);
        new->text = text_ref(old->text);
        new->severity = old->severity;
    }
    new->start_ns = old->start_ns;
    new->times = old->is_open || is_same_finding ? old->times : old->times + new->times;
    symptom_free(old);
    *old = *new;
}

/* Takes ownership of the symptom. One that is not `enough` by itself only joins an incident. */
static void add_symptom(struct incidents *incidents, struct symptom *new, bool is_enough)
{
    vector_each(incident, &incidents->open) {
        vector_each(old, &(*incident)->symptoms) {
            if (is_recurrence(old, new)) {
                merge(*incident, old, new);
                return;
            }
        }
    }
    struct incident *incident = related_incident(incidents, new);
    if (!incident && !is_enough) {
        symptom_free(new);
        return;
    }
    incident = incident ? incident : incident_begin(incidents);
    incident_extend(incident, new->severity, new->start_ns, new->end_ns);
    vector_push(&incident->symptoms, *new);
}

static bool is_cause_listed(const struct incidents *incidents, const struct row *finding)
{
    const struct text *cause = row_text(finding, FINDING_EXPLAINED_BY);
    vector_each(incident, &incidents->open)
        vector_each(symptom, &(*incident)->symptoms)
            if (cause && symptom->finding && text_equal(symptom->kind, cause))
                return true;
    return false;
}

static void take_finding(struct incidents *incidents, const struct row *row, void *unused)
{
    struct symptom symptom = symptom_of(incidents->findings, row);
    symptom.finding = row_copy(row);
    symptom.start_ns = finding_start_ns(row);
    symptom.is_open = !row_has(row, FINDING_END_NS);
    symptom.end_ns = symptom.is_open ? symptom.start_ns : row_number(row, FINDING_END_NS);
    add_symptom(incidents, &symptom, !is_cause_listed(incidents, row));
}

/* A finding has no recorded end if its recorder stopped first. */
static void end_findings_not_in(struct incidents *incidents, const struct table *findings)
{
    vector_each(incident, &incidents->open) {
        vector_each(symptom, &(*incident)->symptoms) {
            if (!symptom->is_open || table_find_id(findings, symptom->finding->key.id))
                continue;
            symptom->is_open = false;
            symptom->end_ns = MAX(incidents->previous_ns, symptom->start_ns);
            incident_extend(*incident, symptom->severity, symptom->start_ns, symptom->end_ns);
        }
    }
}

void end_all_findings(struct incidents *incidents)
{
    end_findings_not_in(incidents, NULL);
    table_unref(incidents->known_findings);
    incidents->known_findings = NULL;
}

void add_findings(struct incidents *incidents)
{
    struct table *findings = incidents->snapshot->now[incidents->findings->slot];
    take_rows(incidents, incidents->changes, incidents->snapshot->now[incidents->changes->slot],
              take_finding, NULL);
    if (findings == incidents->known_findings)
        return;
    end_findings_not_in(incidents, findings);
    take_rows(incidents, incidents->findings, findings, take_finding, NULL);
    table_unref(incidents->known_findings);
    incidents->known_findings = table_ref(findings);
}

/* An event from the kernel's log has its own time, and can stand for many lines. */
static void take_log_details(struct symptom *symptom, const struct relation *events,
                             const struct row *event)
{
    struct text *uncounted = text_in(events, event, "uncounted_text");
    int64_t logged_ns = row_number(event, relation_field(events, "logged_ns")->index);
    symptom->topic = topic_of(text_or(text_in(events, event, "topic"), ""));
    symptom->times = MAX(row_number(event, relation_field(events, "lines")->index) & INT32_MAX, 1);
    if (logged_ns > 0)
        symptom->start_ns = MIN(logged_ns, symptom->end_ns);
    if (!uncounted)
        return;
    text_unref(symptom->text);
    symptom->text = text_ref(uncounted);
}

static void take_fault(struct incidents *incidents, const struct row *event, void *unused)
{
    const char *kind = text_or(text_in(incidents->events, event, "kind"), "");
    if (equals(kind, "exit") || equals(kind, "oom_kill") || starts_with(kind, "container_"))
        return;
    struct symptom symptom = symptom_of(incidents->events, event);
    symptom.start_ns = symptom.end_ns = incidents->snapshot->wall_ns;
    if (equals(kind, "kernel"))
        take_log_details(&symptom, incidents->events, event);
    add_symptom(incidents, &symptom, symptom.severity >= SEVERITY_WARNING);
}

void add_faults(struct incidents *incidents)
{
    take_rows(incidents, incidents->events, incidents->snapshot->now[incidents->events->slot],
              take_fault, NULL);
}

void add_reboot(struct incidents *incidents, int64_t booted_ns)
{
    char text[160], gap[NUMBER_SIZE];
    FORMAT(text, "the machine was restarted; it booted %s after the last sample",
           format_duration(gap, to_seconds(booted_ns - incidents->previous_ns)));
    struct symptom symptom = {
        .subject.name = text_from("system"),
        .kind = text_from("reboot"),
        .text = text_from(text),
        .topic = topic_of("reboot"),
        .severity = SEVERITY_WARNING,
        .start_ns = incidents->previous_ns,
        .end_ns = incidents->snapshot->wall_ns,
        .times = 1,
    };
    add_symptom(incidents, &symptom, true);
}
