/* The rule about a job that has stopped making progress. */
#include "findings/rules/jobs.h"
#include "model/wait_names.h"

/* Start-up, a checkpoint or an evaluation may show no progress for this many times the threshold.
 */
#define PAUSE_FACTOR 10

struct stall {
    struct rule_row job;
    rule_row_vector mains;
    rule_row_vector waiters,
        others; /* the main processes that wait for peers or a card; the rest */
    bool is_distributed;
    double seconds;
};

static bool state_is(struct rule_row row, const char *state)
{
    return rule_text_is(row, "thread_state", state);
}

static bool activity_is(struct rule_row row, const char *activity)
{
    return rule_text_is(row, "activity", activity);
}

static size_t count_in_state(const rule_row_vector *rows, const char *state)
{
    size_t count = 0;
    vector_each(row, rows)
        count += state_is(*row, state);
    return count;
}

/* The first worker that is not waiting for work, if the process waits for data. */
static struct rule_row stuck_worker(struct rule_row primary)
{
    rule_row_vector workers = {0};
    struct rule_row found = {primary.evaluation};
    if (activity_is(primary, "data"))
        list_workers(primary, &workers);
    vector_each(worker, &workers)
        if (!found.pair.now && !state_is(*worker, "idle") && !state_is(*worker, "listening"))
            found = *worker;
    vector_free(&workers);
    return found;
}

bool waits_for_job(struct rule_row primary)
{
    return (state_is(primary, "waiting") || state_is(primary, "following")) &&
           !activity_is(primary, "data");
}

double still_seconds(struct rule_row primary)
{
    rule_row_vector workers = {0};
    double seconds = or_zero(rule_number(primary, "still_seconds"));
    if (activity_is(primary, "data"))
        list_workers(primary, &workers);
    vector_each(worker, &workers)
        seconds = fmin(seconds, or_zero(rule_number(*worker, "still_seconds")));
    vector_free(&workers);
    return seconds;
}

/* A sample can catch a loop that mostly sleeps in the moment when it runs. */
static bool is_mostly_asleep(struct rule_row process)
{
    return runnable_percent(process) < 50;
}

static struct short_string describe_wait(struct rule_row row)
{
    const char *call = rule_text(row, "call"), *target = rule_text(row, "waits_on");
    bool is_file = activity_is(row, "storage") || (target && *target == '/');
    if (state_is(row, "stopped"))
        return short_format("has been stopped by a signal or a debugger");
    if (state_is(row, "running"))
        return short_format("%s", is_mostly_asleep(process_of(row)) ? "polls" : "spins");
    if (is_file)
        return short_format("%s %.120s",
                            !call                       ? "waits for"
                            : strstr(call, "read")      ? "is reading"
                            : strstr(call, "write")     ? "is writing"
                            : starts_with(call, "open") ? "is opening"
                                                        : "waits for",
                            target ? target : "a file");
    if (rule_text_is(row, "waits_on", WAITS_ON_SLEEP))
        return short_format("sleeps");
    return short_format("waits%s%.120s", target ? " for " : "", target ? target : "");
}

struct short_string describe_place(struct rule_row primary)
{
    struct rule_row worker = stuck_worker(primary);
    if (worker.pair.now)
        return short_format("waits for its loader worker (pid %.0f), which %s%s",
                            rule_number(worker, "pid"), describe_wait(worker).text,
                            in_line_text(worker, "line").text);
    if (activity_is(primary, "data") && (state_is(primary, "waiting") || state_is(primary, "idle")))
        return short_format("waits for data%s", in_line_text(primary, "line").text);
    return short_format("%s%s", describe_wait(primary).text, in_line_text(primary, "line").text);
}

/* "in all_reduce at main (train.py:61)" */
static struct short_string describe_collective(struct rule_row primary)
{
    const char *call = rule_text(primary, "call"), *line = rule_text(primary, "line");
    return short_format("%sin %.80s%s%.160s", activity_is(primary, "peers") ? "" : "for a card ",
                        call ? call : "a collective", line ? " at " : "", line ? line : "");
}

static bool is_same_text(struct rule_row a, struct rule_row b, const char *column)
{
    const char *text = rule_text(a, column);
    return text ? rule_text_is(b, column, text) : !rule_text(b, column);
}

/* Adds the rows that are at the same line as `model` to `alike`, and returns how many are not. */
static size_t select_alike(const rule_row_vector *rows, struct rule_row model,
                           rule_row_vector *alike)
{
    vector_each(row, rows)
        if (is_same_text(model, *row, "line") && is_same_text(model, *row, "activity"))
            vector_push(alike, *row);
    return rows->count - alike->count;
}

/* The row whose line the fewest others share. */
static struct rule_row rarest(const rule_row_vector *rows)
{
    struct rule_row found = *rows->items;
    size_t most_unlike = 0;
    vector_each(row, rows) {
        rule_row_vector alike = {0};
        size_t unlike = select_alike(rows, *row, &alike);
        found = unlike > most_unlike ? *row : found;
        most_unlike = MAX(most_unlike, unlike);
        vector_free(&alike);
    }
    return found;
}

/* The first of the job's cards whose column has this text, or any text if that is NULL. */
static struct rule_row find_card(const struct stall *stall, const char *column, const char *text)
{
    vector_each(client, rule_all_rows(stall->job, "accelerator_clients")) {
        struct rule_row card = rule_find(*client, "accelerators", client->pair.now->key.id);
        if (text ? !rule_text_is(card, column, text) : !rule_text(card, column))
            continue;
        vector_each(primary, &stall->mains)
            if (rule_number(*primary, "pid") == rule_number(*client, "pid"))
                return card;
    }
    return (struct rule_row){stall->job.evaluation};
}

/* The vendor's tool shows a hung job's cards as fully busy, which makes people doubt the finding.
 */
static struct short_string describe_cards(const struct stall *stall)
{
    struct rule_row faulty = find_card(stall, "action", NULL);
    struct rule_row waiting = find_card(stall, "activity", "waiting");
    if (faulty.pair.now)
        return short_format("; %s has a fault: %s", rule_label(faulty).text,
                            rule_text(faulty, "action"));
    if (waiting.pair.now)
        return short_format("; %s shows %.0f%% busy, but only waits", rule_label(waiting).text,
                            rule_number(waiting, "busy_percent"));
    return NO_TEXT;
}

static void report(const struct stall *stall, enum severity severity, struct rule_row evidence,
                   const char *cause)
{
    struct short_string label = job_label(stall->job), time = duration_text(stall->seconds);
    rule_set_closing_text(stall->job, severity, "%s made no progress for %s: %s", label.text,
                          time.text, cause);
    if (!rule_condition_met(stall->job))
        return;
    rule_report(stall->job, severity, "%s has made no progress for %s: %s%s", label.text, time.text,
                cause, describe_cards(stall).text);
    set_job_subject(stall->job, evidence);
}

static void report_culprits(const struct stall *stall, const rule_row_vector *culprits)
{
    char cause[1024];
    struct rule_row culprit = rarest(culprits), worker = stuck_worker(culprit);
    rule_row_vector alike = {0};
    select_alike(culprits, culprit, &alike);
    size_t waiters = stall->waiters.count, rest = stall->mains.count - alike.count;
    struct short_string who = stall->is_distributed ? rank_text(culprit) : short_format("it");
    struct short_string same = NO_TEXT, effect = NO_TEXT;
    if (alike.count > 1)
        same = short_format(", like %s", count_text((double)alike.count - 1, "other rank").text);
    if (waiters)
        effect = short_format(", and %s wait%s for %s", count_text((double)waiters, "rank").text,
                              waiters > 1 ? "" : "s", alike.count > 1 ? "them" : "it");
    else if (rest)
        effect = short_format(", and %s stand%s still too",
                              count_text((double)rest, "other rank").text, rest > 1 ? "" : "s");
    FORMAT(cause, "%s %s%s%s", who.text, describe_place(culprit).text, same.text, effect.text);
    report(stall, SEVERITY_CRITICAL, worker.pair.now ? worker : culprit, cause);
    vector_free(&alike);
}

static bool is_barrier(const char *call)
{
    return call && (strcasestr(call, "barrier") || equals(call, ACCELERATE_BARRIER) ||
                    equals(call, JAX_BARRIER));
}

static void report_equal_waits(const struct stall *stall, double threshold)
{
    char cause[1024];
    struct rule_row odd = rarest(&stall->waiters);
    rule_row_vector alike = {0};
    size_t count = stall->waiters.count, unlike = select_alike(&stall->waiters, odd, &alike);
    double world = rule_number(process_of(odd), "world_size");
    bool is_whole = world == (double)count;
    /* The other hosts wait in a barrier while one rank saves or evaluates. */
    const char *call = rule_text(odd, "call");
    bool may_be_pause =
        !unlike && !is_whole && is_barrier(call) && stall->seconds < PAUSE_FACTOR * threshold;
    struct rule_row working = find_card(stall, "activity", "working");
    if (!stall->is_distributed && working.pair.now) {
        FORMAT(cause, "it waits %s; %s is working, so this may be one long kernel",
               describe_collective(odd).text, rule_label(working).text);
        may_be_pause = stall->seconds < PAUSE_FACTOR * threshold;
    } else if (!stall->is_distributed)
        FORMAT(cause, "it waits %s; check the card", describe_collective(odd).text);
    else if (unlike)
        FORMAT(cause, "%s wait%s %s, but %s elsewhere; the ranks may have taken different branches",
               ranks_text(&alike).text, alike.count > 1 ? "" : "s", describe_collective(odd).text,
               unlike > 1 ? short_format("%zu ranks wait", unlike).text : "1 rank waits");
    else
        FORMAT(cause, "%s %s; the cause may be %s",
               count > 1 ? short_format("all %zu ranks on this host wait", count).text
                         : short_format("%s waits", rank_text(odd).text).text,
               describe_collective(odd).text,
               is_whole ? "a card, the links between them, or a service on another host"
                        : "on another host");
    report(stall, may_be_pause ? SEVERITY_NOTICE : SEVERITY_CRITICAL, odd, cause);
    vector_free(&alike);
}

/* Whether the process stands where no healthy program rests, so that no waiting peer is needed. */
static bool is_stuck_itself(const struct stall *stall, struct rule_row primary)
{
    if (activity_is(primary, "data"))
        return !state_is(primary, "idle") || stuck_worker(primary).pair.now;
    if (state_is(primary, "running") || state_is(primary, "stopped"))
        return count_in_state(&stall->others, "blocked") > 0;
    return (activity_is(primary, "storage") || activity_is(primary, "lock")) &&
           (stall->is_distributed || rule_number(primary, "holds_card") == 1);
}

/* In a server, one rank waits for requests, and the others wait to hear from it. */
static bool is_idle_server(const struct stall *stall)
{
    size_t listening = count_in_state(&stall->others, "listening");
    bool all_follow = count_in_state(&stall->waiters, "following") == stall->waiters.count;
    vector_each(other, &stall->others)
        if (!state_is(*other, "listening") &&
            (!all_follow || state_is(*other, "stopped") ||
             !(activity_is(*other, "other") || state_is(*other, "idle") ||
               state_is(*other, "running"))))
            return false;
    return all_follow || listening;
}

static void explain_stall(struct stall *stall, double threshold)
{
    rule_row_vector culprits = {0};
    vector_each(primary, &stall->mains) {
        bool waits =
            waits_for_job(*primary) && (stall->is_distributed || !activity_is(*primary, "peers"));
        vector_push(waits ? &stall->waiters : &stall->others, *primary);
    }
    if (stall->waiters.count && is_idle_server(stall))
        return;
    vector_each(other, &stall->others)
        if (stall->waiters.count ? !state_is(*other, "listening") : is_stuck_itself(stall, *other))
            vector_push(&culprits, *other);
    if (culprits.count)
        report_culprits(stall, &culprits);
    else if (stall->waiters.count)
        report_equal_waits(stall, threshold);
    vector_free(&culprits);
}

RULE_CHECK(job_stalled, job)
{
    double threshold = rule_threshold(job), needed = threshold;
    if (!is_first_of_job(job) || !(rule_number(job, "still_seconds") >= threshold) ||
        is_paused(process_of(job)))
        return;
    struct stall stall = {job, .seconds = INFINITY};
    list_main_processes(job, &stall.mains);
    stall.is_distributed = stall.mains.count > 1 || rule_number(process_of(job), "world_size") > 1;
    vector_each(primary, &stall.mains) {
        stall.seconds = fmin(stall.seconds, still_seconds(*primary));
        if (rule_number(*primary, "in_pause") == 1)
            needed = PAUSE_FACTOR * threshold;
    }
    if (stall.mains.count && stall.seconds >= needed)
        explain_stall(&stall, threshold);
    vector_free(&stall.mains);
    vector_free(&stall.waiters);
    vector_free(&stall.others);
}
