/*
 * Finds the deaths in a sample. Each is the consequence of an earlier death, a repetition of one,
 * the outcome of a finding or a fault, or an incident of its own.
 */
#include <signal.h>

#include "findings/incidents/internal.h"

#define TOGETHER_TIME                                                           \
    (5 * SECOND) /* for processes with no closer tie than a container or parent \
                  */
#define STACK_AGE_LIMIT (600 * SECOND)
#define RANK_LIMIT 1024

typedef VECTOR(struct death) death_vector;

void death_free(struct death *death)
{
    subject_free(&death->subject);
    text_unref(death->event_text);
    text_unref(death->signal);
    text_unref(death->last_frame);
}

static struct death death_copy(const struct death *death)
{
    struct death copy = *death;
    copy.subject = subject_copy(&death->subject);
    copy.event_text = text_ref(death->event_text);
    copy.signal = text_ref(death->signal);
    copy.last_frame = text_ref(death->last_frame);
    return copy;
}

/* Reading processes */

/* The processes as they are in a sample, or as they were before it. */
struct processes {
    const struct snapshot *snapshot;
    const struct relation *relation;
};

static const struct table *rows_of(struct processes processes)
{
    return processes.snapshot->now[processes.relation->slot];
}

static struct value value_of(struct processes processes, const struct row *process,
                             const char *column)
{
    return field_value(processes.snapshot, relation_field(processes.relation, column),
                       (struct row_pair){process});
}

static struct text *text_of(struct processes processes, const struct row *process,
                            const char *column)
{
    return (struct text *)value_of(processes, process, column).text;
}

static bool has_ended(struct processes processes, const struct row *process)
{
    return !process || value_of(processes, process, "exit_status").known ||
           strpbrk(text_or(text_of(processes, process, "state"), ""), "XZ");
}

static bool is_in(struct processes processes, const struct row *process,
                  const struct subject *place)
{
    struct subject around = {.container = place->container, .cgroup = place->cgroup};
    struct subject own = {.container = text_of(processes, process, "container"),
                          .cgroup = text_of(processes, process, "cgroup")};
    return subject_covers(&around, &own) || (own.cgroup && text_equal(own.cgroup, place->cgroup));
}

static struct processes processes_now(const struct incidents *incidents)
{
    return (struct processes){incidents->snapshot, incidents->processes};
}

/* `view` receives a snapshot of the previous readings. It borrows them, and must not be freed. */
static struct processes processes_before(const struct incidents *incidents, struct snapshot *view)
{
    view->schema = incidents->schema;
    view->now = view->before = incidents->snapshot->before;
    return (struct processes){view, incidents->processes};
}

static double last_rss(const struct incidents *incidents, const struct row *process)
{
    struct snapshot view = {0};
    struct processes before = processes_before(incidents, &view);
    return value_of(before, table_find(rows_of(before), process->key), "rss_bytes").number;
}

static void replace_text(struct text **slot, struct text *text)
{
    if (!text)
        return;
    text_unref(*slot);
    *slot = text_ref(text);
}

static void set_process(const struct incidents *incidents, struct death *death,
                        struct processes now, const struct row *process)
{
    death->has_process = true;
    death->key = process->key;
    death->subject.pid = (int)process->key.id;
    replace_text(&death->subject.name, text_of(now, process, "title"));
    replace_text(&death->subject.user, text_of(now, process, "user"));
    replace_text(&death->signal, text_of(now, process, "exit_signal"));
    death->parent = to_int(value_of(now, process, "ppid"));
    death->launcher = to_int(value_of(now, process, "launcher_pid"));
    death->rank = to_int(value_of(now, process, "rank"));
    death->status = to_int(value_of(now, process, "exit_status"));
    death->ended_seconds_ago = value_of(now, process, "ended").number;
    death->life_seconds =
        MAX(value_of(now, process, "age_seconds").number - death->ended_seconds_ago, 0);
    death->rss_bytes = last_rss(incidents, process);
    death->last_frame = last_frame_of(&incidents->stacks, death->key,
                                      death->wall_ns - STACK_AGE_LIMIT, &death->last_frame_ns);
}

/*
 * The kernel kills the largest process, and a launcher may then kill the others at once. So of
 * several that got SIGKILL, the victim is named only if it was more than twice as large as the
 * rest.
 */
static void find_victim(const struct incidents *incidents, struct death *death)
{
    struct processes now = processes_now(incidents);
    const struct field *status = relation_field(now.relation, "exit_status");
    const struct row *largest = NULL;
    double most = 0, second = 0;
    int count = 0;
    for (size_t i = 0; i < table_size(rows_of(now)); i++) {
        const struct row *process = rows_of(now)->rows.items[i];
        if (row_number(process, status->index) != 128 + SIGKILL ||
            !is_in(now, process, &death->subject))
            continue;
        double rss = last_rss(incidents, process);
        count++;
        second = MAX(second, MIN(rss, most));
        largest = rss > most ? process : largest;
        most = MAX(most, rss);
    }
    if (!largest || most <= 2 * second)
        return;
    set_process(incidents, death, now, largest);
    death->is_inferred = count > 1;
}

/* Finding the deaths in a sample */

static struct death death_at(const struct incidents *incidents, const struct row *event)
{
    struct death death = {subject_of(incidents->events, event),
                          .wall_ns = incidents->snapshot->wall_ns};
    const char *path = text_or(death.subject.cgroup, NULL);
    struct snapshot view = {0};
    const struct row *cgroup = cgroup_at(processes_before(incidents, &view).snapshot, path).now;
    cgroup = cgroup ? cgroup : cgroup_at(incidents->snapshot, path).now;
    if (cgroup) {
        death.cgroup_key = cgroup->key;
        death.limit_bytes = (double)row_number(cgroup, incidents->memory.limit->index);
    }
    return death;
}

static const struct row *ended_process(const struct incidents *incidents, int pid)
{
    struct processes now = processes_now(incidents);
    const struct table *table = rows_of(now);
    for (size_t i = table_lower_bound(table, (struct key){(uint64_t)pid});
         i < table_size(table) && table->rows.items[i]->key.id == (uint64_t)pid; i++)
        if (has_ended(now, table->rows.items[i]))
            return table->rows.items[i];
    return NULL;
}

static void take_death_event(struct incidents *incidents, const struct row *event, void *context)
{
    death_vector *deaths = context;
    const char *kind = text_or(text_in(incidents->events, event, "kind"), "");
    bool is_oom_kill = equals(kind, "oom_kill");
    if (!is_oom_kill && !equals(kind, "exit"))
        return;
    struct death *death = vector_push(deaths, death_at(incidents, event));
    const struct row *process = ended_process(incidents, death->subject.pid);
    death->severity = severity_named(text_in(incidents->events, event, "severity"));
    death->event_text = text_ref(text_in(incidents->events, event, "text"));
    death->is_oom_kill = is_oom_kill;
    if (!process && is_oom_kill && death->subject.pid) /* the victim is still exiting */
        process = table_find_id(rows_of(processes_now(incidents)), (uint64_t)death->subject.pid);
    if (process)
        set_process(incidents, death, processes_now(incidents), process);
    else if (is_oom_kill && !death->subject.pid)
        find_victim(incidents, death);
    if (is_oom_kill)
        death->growth = memory_growth_in(&incidents->memory, text_or(death->subject.cgroup, "/"));
}

static const struct row *oldest_ended_in(struct processes processes, const struct subject *place)
{
    const struct field *status = relation_field(processes.relation, "exit_status");
    const struct row *oldest = NULL;
    for (size_t i = 0; i < table_size(rows_of(processes)); i++) {
        const struct row *process = rows_of(processes)->rows.items[i];
        if (row_has(process, status->index) && is_in(processes, process, place) &&
            (!oldest || process->key.generation < oldest->key.generation))
            oldest = process;
    }
    return oldest;
}

/* A process has its exit status while it exits, but its container stops only when it is gone. */
static void find_earlier_exit(const struct incidents *incidents, struct death *death)
{
    struct snapshot view = {0};
    struct processes before = processes_before(incidents, &view);
    const struct row *oldest = oldest_ended_in(before, &death->subject);
    if (oldest && !equals(text_or(text_of(before, oldest, "state"), ""), "X"))
        set_process(incidents, death, before, oldest);
}

/* No event tells of a quick failure, but it matters if its container stops with it. */
static void take_failed_container(struct incidents *incidents, const struct row *event,
                                  void *context)
{
    struct processes now = processes_now(incidents);
    if (!equals(text_or(text_in(incidents->events, event, "kind"), ""), "container_stop"))
        return;
    struct death death = death_at(incidents, event);
    const struct row *oldest = oldest_ended_in(now, &death.subject);
    bool is_new = table_find(incidents->snapshot->now[incidents->events->slot], event->key);
    death.severity = SEVERITY_MINOR;
    if (oldest)
        set_process(incidents, &death, now, oldest);
    else if (is_new)
        find_earlier_exit(incidents, &death);
    /* After an earlier stop, a new process belongs to the container's next run. */
    bool is_of_next_run =
        !is_new && !table_find(incidents->snapshot->before[now.relation->slot], death.key);
    if (death.status && !is_of_next_run)
        vector_push((death_vector *)context, death);
    else
        death_free(&death);
}

/* In the order in which they happened. Of two records of one death, that of the event is first. */
static int compare_deaths(const void *left, const void *right)
{
    const struct death *a = left, *b = right;
    if (a->is_oom_kill != b->is_oom_kill)
        return COMPARE(b->is_oom_kill, a->is_oom_kill);
    return a->ended_seconds_ago != b->ended_seconds_ago
               ? COMPARE(b->ended_seconds_ago, a->ended_seconds_ago)
               : COMPARE(b->severity, a->severity);
}

/* The other ranks */

static void list_ranks(const struct incidents *incidents, struct incident *incident)
{
    const struct death *death = &incident->first;
    struct aftermath *aftermath = &incident->aftermath;
    struct snapshot view = {0};
    struct processes before = processes_before(incidents, &view);
    if (!death->launcher)
        return;
    for (size_t i = 0; i < table_size(rows_of(before)) && aftermath->ranks < RANK_LIMIT; i++) {
        const struct row *process = rows_of(before)->rows.items[i];
        if (to_int(value_of(before, process, "ppid")) != death->launcher ||
            to_int(value_of(before, process, "launcher_pid")) != death->launcher ||
            to_int(value_of(before, process, "rank")) == death->rank || has_ended(before, process))
            continue;
        vector_push(&aftermath->ranks_left, process->key);
        aftermath->ranks++;
    }
}

void watch_ranks(struct incidents *incidents, struct incident *incident)
{
    struct aftermath *aftermath = &incident->aftermath;
    struct processes now = processes_now(incidents);
    int64_t now_ns = incidents->snapshot->wall_ns;
    for (size_t i = aftermath->ranks_left.count; i--;) {
        if (!has_ended(now, table_find(rows_of(now), aftermath->ranks_left.items[i])))
            continue;
        vector_remove(&aftermath->ranks_left, i);
        aftermath->ranks_ended++;
        aftermath->last_rank_ns = now_ns;
        incident_extend(incident, SEVERITY_NONE, now_ns, now_ns);
    }
    if (aftermath->ranks_left.count && now_ns - incident->first.wall_ns >= CONSEQUENCE_TIME) {
        aftermath->ranks_went_on = true;
        aftermath->ranks_left.count = 0;
    }
}

/* Joining a death to an incident */

/*
 * Somebody asked the process to end, or killed it soon after its start. A shell passes a signal on
 * as 128 plus its number.
 */
static bool is_routine(const struct death *death)
{
    int signal = death->status - 128;
    if (death->is_oom_kill)
        return false;
    if (!death->has_process)
        return death->severity < SEVERITY_WARNING;
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGPIPE ||
           (death->severity < SEVERITY_WARNING && death->event_text);
}

static bool was_alive_at(const struct death *death, const struct death *earlier)
{
    return death->life_seconds + death->ended_seconds_ago >
           to_seconds(death->wall_ns - earlier->wall_ns) + earlier->ended_seconds_ago;
}

static bool share_container(const struct death *a, const struct death *b)
{
    return a->subject.container && text_equal(a->subject.container, b->subject.container);
}

static void add_relative(struct incident *incident, const struct death *death)
{
    if (death->has_process && incident->family.count < RANK_LIMIT)
        vector_push(&incident->family, (struct relative){death->subject.pid, death->parent});
}

static bool is_relative(const struct incident *incident, const struct death *death)
{
    int pid = death->subject.pid;
    vector_each(dead, &incident->family)
        if (pid == dead->pid || pid == dead->parent || death->parent == dead->pid ||
            death->launcher == dead->pid)
            return true;
    return false;
}

/* One program, with one parent or killed by one signal in one place, as `pkill` does it. */
static bool are_alike(const struct death *a, const struct death *b)
{
    bool are_siblings = a->parent > 1 && a->parent == b->parent;
    bool were_killed_alike = a->signal && a->status == b->status &&
                             text_equal(a->subject.cgroup, b->subject.cgroup) &&
                             text_equal(a->subject.user, b->subject.user);
    return text_equal(a->subject.name, b->subject.name) && (are_siblings || were_killed_alike);
}

static bool is_consequence(const struct death *death, const struct incident *incident)
{
    const struct death *cause = &incident->latest;
    int64_t delay_ns = death->wall_ns - cause->wall_ns;
    int pid = death->subject.pid;
    if (death->is_oom_kill || delay_ns > CONSEQUENCE_TIME ||
        (death->has_process && !was_alive_at(death, cause)))
        return false;
    if (cause->launcher && (death->launcher == cause->launcher || pid == cause->launcher))
        return true;
    if (delay_ns > TOGETHER_TIME)
        return false;
    if (cause->is_oom_kill && !cause->subject.pid)
        return subject_covers(&cause->subject, &death->subject);
    if (share_container(death, cause))
        return true;
    return cause->has_process && death->has_process &&
           (is_relative(incident, death) || are_alike(death, cause));
}

static bool is_repetition(const struct death *death, const struct death *earlier)
{
    const struct subject *now = &death->subject, *then = &earlier->subject;
    bool is_same_place = now->container || then->container ? share_container(death, earlier)
                                                           : text_equal(now->cgroup, then->cgroup);
    if (death->is_oom_kill && earlier->is_oom_kill)
        return is_same_place;
    if (death->wall_ns - earlier->wall_ns > RECURRENCE_TIME || was_alive_at(death, earlier))
        return false;
    /* The cgroup of a process that no sample saw alive is unknown. */
    return (is_same_place || !now->cgroup || !then->cgroup) && text_equal(now->name, then->name) &&
           text_equal(now->user, then->user);
}

static bool is_recent(const struct symptom *symptom, const struct death *death)
{
    return symptom->is_open || death->wall_ns - symptom->end_ns <= CONSEQUENCE_TIME;
}

static bool is_outcome(const struct death *death, const struct symptom *symptom)
{
    const struct subject *subject = &symptom->subject;
    enum outcome outcome = symptom->topic->outcome;
    if (!is_recent(symptom, death))
        return false;
    if (subject->pid && subject->pid == death->subject.pid && !symptom->finding)
        return true; /* such as the kernel's own line about this death */
    if (symptom->topic->topic == TOPIC_RESTARTS && !subject->container)
        return text_equal(subject->name, death->subject.name);
    if (symptom->topic->topic == TOPIC_MEMORY && death->is_oom_kill && !subject->cgroup)
        return death->growth.is_machine;
    if (outcome == ENDS_IN_SIGKILL && !death->is_oom_kill && death->status != 128 + SIGKILL)
        return false;
    return outcome && (subject_covers(subject, &death->subject) ||
                       (symptom->topic->topic == TOPIC_JOB && subject->container &&
                        text_equal(subject->container, death->subject.container)));
}

static void add_consequence(struct incident *incident, const struct death *death)
{
    struct aftermath *aftermath = &incident->aftermath;
    const struct death *cause = &incident->latest;
    bool is_of_launch = cause->launcher && death->launcher == cause->launcher;
    incident_extend(incident, is_routine(death) ? SEVERITY_NONE : death->severity, death->wall_ns,
                    death->wall_ns);
    add_relative(incident, death);
    if (incident->deaths == 1 && !is_of_launch && death->event_text && !aftermath->others++)
        aftermath->first_other = text_ref(death->subject.name);
}

static void count_death(struct incidents *incidents, struct incident *incident,
                        const struct death *death)
{
    const struct death *first = &incident->first;
    int64_t growth_ns = incident->deaths ? 0 : death->growth.from.wall_ns;
    if (!incident->deaths++) {
        incident->first = death_copy(death);
        incident->moment_ns = death->wall_ns;
        incident->position = incidents->position;
        incident->shortest_life = death->life_seconds;
        list_ranks(incidents, incident);
    }
    death_free(&incident->latest);
    incident->latest = death_copy(death);
    incident->family.count = 0;
    add_relative(incident, death);
    incident->deaths_differ |= death->is_oom_kill != first->is_oom_kill ||
                               (!death->is_oom_kill && death->status != first->status);
    incident->shortest_life = MIN(incident->shortest_life, death->life_seconds);
    incident->longest_life = MAX(incident->longest_life, death->life_seconds);
    incident_extend(incident, death->severity, growth_ns ? growth_ns : death->wall_ns,
                    death->wall_ns);
    if (incident->deaths == LOOP_DEATHS)
        incident->severity = MAX(incident->severity, SEVERITY_WARNING);
}

/* The kernel can count an OOM kill one sample before its victim has finished exiting. */
static bool name_late_victim(struct incidents *incidents, struct incident *incident,
                             const struct death *death)
{
    struct death *kill = &incident->latest;
    if (!kill->is_oom_kill || kill->subject.pid || kill->wall_ns != incidents->previous_ns ||
        death->status != 128 + SIGKILL)
        return false;
    find_victim(incidents, kill);
    if (kill->has_process && incident->deaths == 1) {
        death_free(&incident->first);
        incident->first = death_copy(kill);
        incident->position = incidents->position;
        list_ranks(incidents, incident);
    }
    return kill->subject.pid == death->subject.pid;
}

/* Whether an incident has taken the death as one that it knows, or as a consequence of one. */
static bool absorb(struct incidents *incidents, const struct death *death)
{
    for (size_t i = incidents->open.count; i--;) {
        struct incident *incident = incidents->open.items[i];
        if (!incident->deaths)
            continue;
        if (death->has_process && key_equal(incident->latest.key, death->key))
            return true;
        if (incident->latest.is_oom_kill && !incident->latest.has_process && death->subject.pid &&
            death->subject.pid == incident->latest.subject.pid)
            return true; /* the exit of a victim that only the kernel's log had named */
        if (is_consequence(death, incident)) {
            if (!name_late_victim(incidents, incident, death))
                add_consequence(incident, death);
            return true;
        }
    }
    return false;
}

/* A finding about a job names one process, but the job ends with any rank or with its launcher. */
static bool ends_stalled_job(const struct incidents *incidents, const struct death *death,
                             const struct symptom *symptom)
{
    if (symptom->topic->topic != TOPIC_JOB || !symptom->topic->outcome || !death->has_process ||
        !is_recent(symptom, death))
        return false;
    struct snapshot view = {0};
    struct processes before = processes_before(incidents, &view);
    const struct row *named = table_find_id(rows_of(before), (uint64_t)symptom->subject.pid);
    int launcher = named ? to_int(value_of(before, named, "launcher_pid")) : 0;
    return launcher && (launcher == death->launcher || launcher == death->subject.pid);
}

static struct incident *incident_for(struct incidents *incidents, const struct death *death)
{
    for (size_t i = incidents->open.count; i--;) {
        struct incident *incident = incidents->open.items[i];
        if (incident->deaths && is_repetition(death, &incident->latest))
            return incident;
        vector_each(symptom, &incident->symptoms)
            if (is_outcome(death, symptom) || ends_stalled_job(incidents, death, symptom))
                return incident;
    }
    return incident_begin(incidents);
}

static void take_container_event(struct incidents *incidents, const struct row *event, void *unused)
{
    const char *kind = text_or(text_in(incidents->events, event, "kind"), "");
    const struct text *container = text_in(incidents->events, event, "container");
    int64_t now_ns = incidents->snapshot->wall_ns;
    if (!container || !starts_with(kind, "container_"))
        return;
    vector_each(each, &incidents->open) {
        struct incident *incident = *each;
        if (!incident->deaths || !text_equal(container, incident->latest.subject.container))
            continue;
        if (equals(kind, "container_stop") && now_ns - incident->end_ns <= CONSEQUENCE_TIME) {
            incident->is_stopped = true;
            incident_extend(incident, SEVERITY_NONE, now_ns, now_ns);
        } else if (equals(kind, "container_start") && incident->is_stopped) {
            incident->is_stopped = false;
            incident->restarts++;
        }
    }
}

void add_deaths(struct incidents *incidents)
{
    const struct relation *events = incidents->events;
    const struct table *now = incidents->snapshot->now[events->slot];
    const struct table *before = incidents->snapshot->before[events->slot];
    death_vector deaths = {0};
    take_rows(incidents, events, now, take_death_event, &deaths);
    take_rows(incidents, events, now, take_failed_container, &deaths);
    /* A container's last process can get its exit row one sample after the container stopped. */
    take_rows(incidents, events, before, take_failed_container, &deaths);
    vector_sort(&deaths, compare_deaths);
    vector_each(death, &deaths) {
        if (!absorb(incidents, death) && !is_routine(death))
            count_death(incidents, incident_for(incidents, death), death);
        death_free(death);
    }
    vector_free(&deaths);
    take_rows(incidents, events, now, take_container_event, NULL);
}
