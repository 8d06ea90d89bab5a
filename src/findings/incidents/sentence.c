/* Puts an incident into words: what came first, whom it hit, and how it ended. */
#include <math.h>

#include "findings/incidents/internal.h"
#include "findings/rule_api.h"

#define LISTED_SYMPTOMS 3

/* Begins the next part of the sentence. */
static void add_part(struct buffer *out, const char *joint)
{
    if (out->length)
        buffer_add_string(out, joint);
}

static const char *place_of(const struct death *death)
{
    const char *path = text_or(death->subject.cgroup, "/");
    return text_or(death->subject.container, equals(path, "/") ? NULL : path);
}

/* "train.py (rank 3, pid 902116)" */
static void add_victim(struct buffer *out, const struct death *death)
{
    buffer_printf(out, "%s (", text_or(death->subject.name, "a process"));
    if (death->launcher)
        buffer_printf(out, "rank %d, ", death->rank);
    buffer_printf(out, "pid %d)", death->subject.pid);
}

static void add_growth(struct buffer *out, const struct death *death)
{
    const struct memory_growth *growth = &death->growth;
    buffer_printf(out, "%s grew ",
                  growth->is_machine ? "the machine's memory in use" : place_of(death));
    if (growth->from.bytes >= growth->limit / 100)
        buffer_printf(out, "from %s ", bytes_text(growth->from.bytes).text);
    buffer_printf(out, "to %s %s", growth->is_machine ? "all of its" : "its limit of",
                  bytes_text(growth->limit).text);
}

static void add_oom_kill(struct buffer *out, const struct death *death)
{
    bool has_grown = death->growth.from.wall_ns;
    if (has_grown) {
        add_growth(out, death);
        buffer_add_string(out, ", and ");
    }
    if (!death->has_process) {
        buffer_add_string(out, has_grown ? "the kernel killed a process in it"
                                         : text_or(death->event_text, ""));
        return;
    }
    buffer_printf(out, "the kernel killed %s", death->is_inferred ? "a process, probably " : "");
    add_victim(out, death);
    if (death->subject.container && (!has_grown || death->growth.is_machine))
        buffer_printf(out, " in %s", death->subject.container->bytes);
    else if (place_of(death) && !has_grown)
        buffer_printf(out, " in %s", place_of(death));
    if (!has_grown)
        buffer_add_string(out, " for lack of memory");
    if (!has_grown && death->limit_bytes > 0)
        buffer_printf(out, ", at a limit of %s", bytes_text(death->limit_bytes).text);
}

static bool is_crash(const struct death *death)
{
    return death->signal && death->severity == SEVERITY_CRITICAL;
}

static void add_exit(struct buffer *out, const struct death *death)
{
    if (!death->has_process) {
        buffer_add_string(out, text_or(death->event_text, ""));
        return;
    }
    add_victim(out, death);
    if (death->subject.container)
        buffer_printf(out, " in %s", death->subject.container->bytes);
    if (death->signal)
        buffer_printf(out, " %s %s", is_crash(death) ? "crashed with" : "was killed by",
                      death->signal->bytes);
    else
        buffer_printf(out, " failed with status %d", death->status);
    buffer_printf(out, " after %s", duration_text(death->life_seconds).text);
}

static void add_lives(struct buffer *out, const struct incident *incident)
{
    double shortest = incident->shortest_life, longest = incident->longest_life;
    if (longest < 1)
        buffer_add_string(out, " within a second");
    else if (longest <= fmax(shortest * 1.5, shortest + 1))
        buffer_printf(out, " after about %s", duration_text((shortest + longest) / 2).text);
    else
        buffer_printf(out, " after at most %s", duration_text(longest).text);
}

/* "etl restarted 11 times: load.py failed 12 times, each time with status 1 after about 5 s" */
static void add_loop(struct buffer *out, const struct incident *incident)
{
    const struct death *last = &incident->latest;
    const char *container = text_or(last->subject.container, NULL);
    if (incident->restarts)
        buffer_printf(out, "%s restarted %s: ", container,
                      count_text(incident->restarts, "time").text);
    buffer_add_string(out, text_or(last->subject.name, "a process"));
    if (container && !incident->restarts)
        buffer_printf(out, " in %s", container);
    buffer_printf(out, " failed %s, %s ", count_text(incident->deaths, "time").text,
                  incident->deaths_differ ? "the last time" : "each time");
    if (last->is_oom_kill)
        buffer_add_string(out, "for lack of memory");
    else if (last->signal)
        buffer_printf(out, "with %s", last->signal->bytes);
    else
        buffer_printf(out, "with status %d", last->status);
    if (!incident->deaths_differ)
        add_lives(out, incident);
}

static void add_ranks(struct buffer *out, const struct incident *incident)
{
    const struct aftermath *after = &incident->aftermath;
    struct short_string ranks = after->ranks == 1
                                    ? short_format("its other rank")
                                    : short_format("its %d other ranks", after->ranks);
    if (!after->ranks_ended) {
        if (after->ranks_went_on)
            buffer_printf(out, "; %s kept running", ranks.text);
        return;
    }
    buffer_add_string(out, "; ");
    if (after->ranks_ended < after->ranks)
        buffer_printf(out, "%d of ", after->ranks_ended);
    if (after->last_rank_ns == incident->first.wall_ns)
        buffer_printf(out, "%s ended with it", ranks.text);
    else
        buffer_printf(out, "%s ended within %s", ranks.text,
                      duration_text(ceil(to_seconds(after->last_rank_ns - incident->first.wall_ns) +
                                         incident->first.ended_seconds_ago))
                          .text);
}

static void add_aftermath(struct buffer *out, const struct incident *incident)
{
    const struct aftermath *after = &incident->aftermath;
    if (after->ranks)
        add_ranks(out, incident);
    else if (after->others && !incident->first.subject.pid)
        buffer_printf(out, "; %d %s ended", after->others,
                      after->others == 1 ? "process" : "processes");
    else if (after->others == 1 && after->first_other)
        buffer_printf(out, "; %s ended with it", after->first_other->bytes);
    else if (after->others)
        buffer_printf(out, "; %d other processes ended with it", after->others);
}

/* A stack can be minutes old, and then says little about the death. */
static void add_last_frame(struct buffer *out, const struct death *death)
{
    double age = to_seconds(death->wall_ns - death->last_frame_ns) - death->ended_seconds_ago;
    buffer_printf(out, ", last seen in %s %s earlier", death->last_frame->bytes,
                  duration_text(age).text);
}

static void add_deaths_text(struct buffer *out, const struct incident *incident)
{
    const struct death *first = &incident->first;
    if (incident->deaths > 1 && !first->is_oom_kill && incident->latest.has_process &&
        text_equal(first->subject.name, incident->latest.subject.name)) {
        add_loop(out, incident);
        if (incident->stayed_stopped)
            buffer_add_string(out, "; then it stayed stopped");
        return;
    }
    (first->is_oom_kill ? add_oom_kill : add_exit)(out, first);
    if (first->last_frame)
        add_last_frame(out, first);
    add_aftermath(out, incident);
    if (incident->deaths > 1)
        buffer_printf(out, "; %s followed",
                      count_text(incident->deaths - 1,
                                 first->is_oom_kill && !incident->deaths_differ ? "more such kill"
                                                                                : "more failure")
                          .text);
    if (incident->restarts > 1)
        buffer_printf(out, "; the container restarted %d times", incident->restarts);
    else if (incident->restarts || incident->is_stopped)
        buffer_printf(out, "; the container %s", incident->is_stopped ? "stopped" : "restarted");
}

/* Whether the account of the deaths already says what the symptom says. */
static bool is_told_by_deaths(const struct incident *incident, const struct symptom *symptom)
{
    const struct death *first = &incident->first;
    if (!incident->deaths)
        return false;
    if (symptom->topic->topic == TOPIC_RESTARTS)
        return incident->deaths >= LOOP_DEATHS;
    if (symptom->topic->topic == TOPIC_MEMORY && symptom->topic->outcome == ENDS_IN_SIGKILL)
        return first->is_oom_kill &&
               (first->growth.from.wall_ns || symptom->start_ns >= first->wall_ns);
    return !symptom->finding && symptom->subject.pid && symptom->subject.pid == first->subject.pid;
}

/* The finding about a lasting fault quotes the event about its line in the kernel's log. */
static bool is_told_by_event(const struct incident *incident, const struct symptom *symptom)
{
    if (!equals(text_or(symptom->kind, ""), "kernel_fault"))
        return false;
    vector_each(event, &incident->symptoms)
        if (!event->finding && event->text &&
            strstr(text_or(symptom->text, ""), event->text->bytes))
            return true;
    return false;
}

static const struct symptom *worst_symptom(const struct incident *incident)
{
    const struct symptom *worst = incident->symptoms.items;
    vector_each(symptom, &incident->symptoms)
        worst = symptom->severity > worst->severity ? symptom : worst;
    return worst;
}

/* Many subjects can have one finding for one cause. Then one sentence stands for them all. */
static bool add_common_symptom(struct buffer *out, const struct incident *incident)
{
    const struct symptom *worst = worst_symptom(incident);
    int others = (int)incident->symptoms.count - 1;
    if (others < 1 || incident->deaths || worst->topic->topic != TOPIC_BUSY_MACHINE)
        return false;
    buffer_printf(out, "%s; %d other %s too", text_or(worst->text, ""), others,
                  others == 1 ? "program or container waits" : "programs or containers wait");
    return true;
}

/* Of many symptoms, the first, the worst and the last are told. Returns how many were not. */
static int add_symptoms(struct buffer *out, const struct incident *incident, bool after_death)
{
    const struct symptom *first = incident->symptoms.items, *worst = worst_symptom(incident);
    size_t count = incident->symptoms.count;
    int untold = 0;
    vector_each(symptom, &incident->symptoms) {
        if (is_told_by_deaths(incident, symptom) || is_told_by_event(incident, symptom) ||
            after_death != (incident->deaths && symptom->start_ns > incident->first.wall_ns))
            continue;
        if (count > LISTED_SYMPTOMS && symptom != first && symptom != worst &&
            symptom != first + count - 1) {
            untold++;
            continue;
        }
        add_part(out, "; then ");
        buffer_add_string(out, text_or(symptom->text, ""));
        if (symptom->times > 1)
            buffer_printf(out, " (seen %s)", count_text((double)symptom->times, "time").text);
    }
    return untold;
}

void describe_incident(const struct incident *incident, struct buffer *out)
{
    if (add_common_symptom(out, incident))
        return;
    int untold = add_symptoms(out, incident, false);
    if (incident->deaths) {
        add_part(out, "; then ");
        add_deaths_text(out, incident);
    }
    untold += add_symptoms(out, incident, true);
    if (untold)
        buffer_printf(out, "; and %d more related %s", untold,
                      untold == 1 ? "finding or event" : "findings or events");
}
