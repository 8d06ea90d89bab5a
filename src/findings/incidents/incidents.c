/* Keeps the incidents that are open, and closes each one when nothing more can join it. */
#include "findings/incidents/internal.h"
#include "util/path.h"

#define OPEN_LIMIT 512

struct incidents *incidents_new(const struct schema *schema, const struct filter *filter)
{
    static const struct filter everything;
    struct incidents *incidents = xcalloc(1, sizeof *incidents);
    *incidents = (struct incidents){
        .schema = schema,
        .filter = filter ? filter : &everything,
        .events = schema_relation(schema, "events"),
        .processes = schema_relation(schema, "processes"),
        .cgroups = schema_relation(schema, "cgroups"),
        .findings = schema_relation(schema, finding_spec.name),
        .changes = schema_relation(schema, finding_change_spec.name),
    };
    memory_histories_init(&incidents->memory, schema);
    last_stacks_init(&incidents->stacks, schema);
    return incidents;
}

static void incident_free(struct incident *incident)
{
    vector_each(symptom, &incident->symptoms)
        symptom_free(symptom);
    vector_free(&incident->symptoms);
    death_free(&incident->first);
    death_free(&incident->latest);
    vector_free(&incident->aftermath.ranks_left);
    vector_free(&incident->family);
    text_unref(incident->aftermath.first_other);
    free(incident);
}

void incidents_free(struct incidents *incidents)
{
    if (!incidents)
        return;
    vector_each(incident, &incidents->open)
        incident_free(*incident);
    vector_each(row, &incidents->closed)
        row_unref(*row);
    vector_free(&incidents->open);
    vector_free(&incidents->closed);
    memory_histories_clear(&incidents->memory);
    last_stacks_clear(&incidents->stacks);
    table_unref(incidents->known_findings);
    text_unref(incidents->boot_id);
    free(incidents);
}

struct text *text_in(const struct relation *relation, const struct row *row, const char *column)
{
    return row_text(row, relation_field(relation, column)->index);
}

struct subject subject_of(const struct relation *relation, const struct row *row)
{
    struct text *holders = spec_has_findings(relation->spec) ? row_text(row, FINDING_PATHS) : NULL;
    struct text *cgroup = text_in(relation, row, "cgroup");
    return subject_copy(
        &(struct subject){text_in(relation, row, "subject"), text_in(relation, row, "user"),
                          text_in(relation, row, "container"), cgroup ? cgroup : holders,
                          (int)row_number(row, relation_field(relation, "pid")->index)});
}

struct subject subject_copy(const struct subject *subject)
{
    return (struct subject){text_ref(subject->name), text_ref(subject->user),
                            text_ref(subject->container), text_ref(subject->cgroup), subject->pid};
}

void subject_free(struct subject *subject)
{
    text_unref(subject->name);
    text_unref(subject->user);
    text_unref(subject->container);
    text_unref(subject->cgroup);
}

/* The root cgroup is no evidence: on some machines it holds every process. */
static bool is_within_any(const char *path, const char *folders)
{
    char folder[1024];
    for (const char *rest = folders; *rest; rest += *rest == '\n') {
        int length = (int)strcspn(rest, "\n");
        if (length > 1 && path_within(path, FORMAT(folder, "%.*s", length, rest)))
            return true;
        rest += length;
    }
    return false;
}

bool subject_covers(const struct subject *outer, const struct subject *inner)
{
    if (outer->pid)
        return outer->pid == inner->pid;
    return (outer->container && text_equal(outer->container, inner->container)) ||
           (outer->cgroup && inner->cgroup &&
            is_within_any(inner->cgroup->bytes, outer->cgroup->bytes));
}

void take_rows(struct incidents *incidents, const struct relation *relation,
               const struct table *table, row_taker *take, void *context)
{
    struct compiled_filter compiled;
    if (!table_size(table))
        return;
    filter_compile(&compiled, incidents->filter, incidents->snapshot, relation);
    vector_each(row, &table->rows)
        if (filter_match(&compiled, (struct row_pair){*row}))
            take(incidents, *row, context);
    compiled_filter_free(&compiled);
}

bool incident_is_ongoing(const struct incident *incident)
{
    vector_each(symptom, &incident->symptoms) {
        /* A finding about the memory of a container that has stopped is only waiting to end. */
        bool is_over = incident->is_stopped && symptom->topic->topic == TOPIC_MEMORY &&
                       text_equal(symptom->subject.container, incident->latest.subject.container);
        if (symptom->is_open && !is_over)
            return true;
    }
    return false;
}

void incident_extend(struct incident *incident, enum severity severity, int64_t start_ns,
                     int64_t end_ns)
{
    incident->severity = MAX(incident->severity, severity);
    incident->start_ns = MIN(incident->start_ns, start_ns);
    incident->end_ns = MAX(incident->end_ns, end_ns);
}

static void drop_least_serious(struct incidents *incidents)
{
    size_t least = 0;
    enum severity lowest = SEVERITY_CRITICAL;
    for (size_t i = 0; i < incidents->closed.count && lowest > SEVERITY_NOTICE; i++) {
        enum severity severity = incident_severity(incidents->closed.items[i]);
        least = severity < lowest ? i : least;
        lowest = MIN(lowest, severity);
    }
    row_unref(incidents->closed.items[least]);
    vector_remove(&incidents->closed, least);
    incidents->left_out++;
}

static void close_incident(struct incidents *incidents, size_t index)
{
    struct row *row = incident_row(incidents->open.items[index]);
    if (row)
        vector_push(&incidents->closed, row);
    if (incidents->closed.count > INCIDENT_LIMIT)
        drop_least_serious(incidents);
    incident_free(incidents->open.items[index]);
    vector_remove(&incidents->open, index);
}

/* The oldest incident that has ended, or else the oldest of all. */
static size_t first_to_close(const struct incidents *incidents)
{
    for (size_t i = 0; i < incidents->open.count; i++)
        if (!incident_is_ongoing(incidents->open.items[i]))
            return i;
    return 0;
}

struct incident *incident_begin(struct incidents *incidents)
{
    int64_t now_ns = incidents->snapshot->wall_ns;
    if (incidents->open.count == OPEN_LIMIT)
        close_incident(incidents, first_to_close(incidents));
    struct incident *incident = xcalloc(1, sizeof *incident);
    *incident = (struct incident){incidents->serial++, .start_ns = now_ns, .moment_ns = now_ns,
                                  .position = incidents->position};
    return *vector_push(&incidents->open, incident);
}

static void follow_open_incidents(struct incidents *incidents)
{
    for (size_t i = 0; i < incidents->open.count; i++) {
        struct incident *incident = incidents->open.items[i];
        if (incident->aftermath.ranks_left.count)
            watch_ranks(incidents, incident);
        int64_t quiet_ns = llabs(incidents->snapshot->wall_ns - incident->end_ns);
        incident->stayed_stopped = incident->is_stopped && quiet_ns > CONSEQUENCE_TIME;
        if (quiet_ns > RECURRENCE_TIME && !incident_is_ongoing(incident))
            close_incident(incidents, i--);
    }
}

/* Nothing that was going on can be followed across a time without samples. */
static void notice_gap(struct incidents *incidents)
{
    const struct snapshot *snapshot = incidents->snapshot;
    bool has_rebooted = incidents->boot_id && snapshot->boot_id &&
                        !text_equal(incidents->boot_id, snapshot->boot_id);
    int64_t gap_ns = snapshot->wall_ns - snapshot->interval_ns - incidents->previous_ns;
    if (!has_rebooted && llabs(gap_ns) <= CONSEQUENCE_TIME)
        return;
    end_all_findings(incidents);
    memory_histories_clear(&incidents->memory);
    last_stacks_clear(&incidents->stacks);
    vector_each(incident, &incidents->open)
        (*incident)->aftermath.ranks_left.count = 0;
    /* A folder can hold the recordings of several hosts, each with its own boot id. */
    struct value uptime = system_value(snapshot, "uptime_seconds");
    if (has_rebooted && uptime.known &&
        uptime.number < to_seconds(snapshot->wall_ns - incidents->previous_ns))
        add_reboot(incidents, snapshot->wall_ns - (int64_t)(uptime.number * (double)SECOND));
}

void incidents_add(struct incidents *incidents, uint64_t position, const struct snapshot *snapshot)
{
    if (snapshot->wall_ns == incidents->previous_ns) /* the same sample, with more detail */
        return;
    incidents->snapshot = snapshot;
    incidents->position = position;
    if (incidents->previous_ns)
        notice_gap(incidents);
    last_stacks_add(&incidents->stacks, snapshot);
    add_findings(incidents);
    add_faults(incidents);
    add_deaths(incidents);
    follow_open_incidents(incidents);

    /* This comes last, so that a death finds the memory as it was before it. */
    memory_histories_add(&incidents->memory, snapshot);

    incidents->previous_ns = snapshot->wall_ns;
    if (snapshot->boot_id && snapshot->boot_id != incidents->boot_id) {
        text_unref(incidents->boot_id);
        incidents->boot_id = text_ref(snapshot->boot_id);
    }
    incidents->snapshot = NULL;
}
