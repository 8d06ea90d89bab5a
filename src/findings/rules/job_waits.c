/* Rules about a job that makes progress, but spends most of its time waiting. */
#include "findings/rules/jobs.h"

#define LEAST_STEADY_SECONDS 10
#define LEAST_SAMPLES 12
#define LEAST_GIL_SAMPLES 8
#define LEAST_GAP 0.35 /* between the waits of a straggler and of the other ranks */
/* A spinning wait is known only from samples, so a gap must be this many standard errors wide. */
#define CERTAIN_ERRORS 5
#define IDLE_PERCENT 75
#define SPINNING_PERCENT 10
#define BUSY_WORKER_PERCENT 50
#define THROTTLED_PERCENT 25

static double steady_seconds(struct rule_row row, const char *share)
{
    return rule_number(row, "steady_seconds") * rule_number(row, share) / 100;
}

static bool is_well_sampled(struct rule_row row)
{
    return rule_number(row, "steady_samples") >= LEAST_SAMPLES &&
           rule_number(row, "steady_seconds") >= LEAST_STEADY_SECONDS;
}

/*
 * The part of a wait that recurs. The longest waits, as for an evaluation, are `excused`. NAN if
 * too little time remains.
 */
static double recurring_share(struct rule_row row, const char *share, double excused)
{
    double rest = rule_number(row, "steady_seconds") - excused;
    double least = fmax(LEAST_STEADY_SECONDS, steady_seconds(row, "steady_still_percent") / 2);
    return rest >= least ? fmax(steady_seconds(row, share) - excused, 0) / rest : NAN;
}

double mean_of(const rule_row_vector *rows, const char *column)
{
    double sum = 0;
    vector_each(row, rows)
        sum += rule_number(*row, column);
    return sum / (double)rows->count;
}

/* The steady waits leave out `broadcast` and `recv`, but a rank in those holds nobody up. */
static double all_waits_percent(struct rule_row row)
{
    return fmax(rule_number(row, "steady_wait_percent"),
                rule_number(row, "peer_wait_percent") + rule_number(row, "card_wait_percent"));
}

/* A process that takes no steps, such as an idle helper, is no straggler. */
static struct rule_row least_waiting(const rule_row_vector *mains)
{
    struct rule_row found = {mains->items->evaluation};
    vector_each(primary, mains)
        if (is_well_sampled(*primary) &&
            rule_number(*primary, "steady_still_percent") < IDLE_PERCENT &&
            !(all_waits_percent(*primary) >= all_waits_percent(found)))
            found = *primary;
    return found;
}

/* Whether `waiter` waits clearly more than `slow` does, step after step. */
static bool waits_for(struct rule_row waiter, struct rule_row slow, double threshold)
{
    double own_pause = rule_number(waiter, "steady_seconds") - rule_number(slow, "steady_seconds");
    double longest = steady_seconds(waiter, "steady_still_percent");
    double waited = recurring_share(waiter, "steady_wait_percent", fmax(longest, own_pause));
    double rest = rule_number(slow, "steady_seconds") - fmax(longest - fmax(own_pause, 0), 0);
    double gap = waited - all_waits_percent(slow) / 100 * rule_number(slow, "steady_seconds") /
                              fmax(rest, 1);
    double mean = waited - gap / 2;
    double error =
        sqrt(mean * (1 - mean) *
             (1 / rule_number(waiter, "steady_samples") + 1 / rule_number(slow, "steady_samples")));
    bool spins = rule_number(waiter, "steady_spin_percent") >= SPINNING_PERCENT;
    return is_well_sampled(waiter) && 100 * waited >= threshold && gap >= LEAST_GAP &&
           (gap >= CERTAIN_ERRORS * error || !spins);
}

struct short_string describe_straggler(struct rule_row slow)
{
    static const struct {
        const char *column, *words;
    } waits[] = {{"data_wait_percent", "waits for data"},
                 {"storage_wait_percent", "waits for storage"},
                 {"lock_wait_percent", "waits for a lock or the GIL"}};
    struct short_string line = in_line_text(slow, "work_line");
    array_each(wait, waits)
        if (rule_number(slow, wait->column) >= 40)
            return short_format("%s%s", wait->words, line.text);
    double delayed = rule_number(slow, "cpu_wait_percent");
    if (delayed >= 50)
        return short_format("waits for a CPU %.0f%% of the time%s%s", delayed,
                            *line.text ? ", and is" : "", line.text);
    return short_format("%s%s", *line.text ? "is" : "works all the time", line.text);
}

struct rule_row find_straggler(const rule_row_vector *mains, double threshold,
                               rule_row_vector *waiters)
{
    struct rule_row slow = mains->count > 1 ? least_waiting(mains) : (struct rule_row){0};
    size_t certain = 0;
    vector_each(primary, mains) {
        if (!slow.pair.now || primary->pair.now == slow.pair.now)
            continue;
        certain += waits_for(*primary, slow, threshold);
        if (rule_number(*primary, "steady_wait_percent") >= threshold)
            vector_push(waiters, *primary);
    }
    return waiters->count && 2 * certain >= mains->count ? slow : (struct rule_row){0};
}

RULE_CHECK(job_straggler, job)
{
    if (!is_first_of_job(job))
        return;
    rule_row_vector mains = {0}, waiters = {0};
    list_main_processes(job, &mains);
    struct rule_row slow = find_straggler(&mains, rule_threshold(job), &waiters);
    if (slow.pair.now && rule_condition_met(job)) {
        rule_report(job, SEVERITY_WARNING,
                    "%s is held up: %s wait%s %.0f%% of the time for %s, which %s",
                    job_label(job).text, ranks_text(&waiters).text, waiters.count > 1 ? "" : "s",
                    mean_of(&waiters, "steady_wait_percent"), rank_text(slow).text,
                    describe_straggler(slow).text);
        set_job_subject(job, slow);
    }
    vector_free(&mains);
    vector_free(&waiters);
}

static bool is_starved(struct rule_row primary, double threshold)
{
    double longest = steady_seconds(primary, "steady_still_percent");
    return is_well_sampled(primary) &&
           100 * recurring_share(primary, "steady_data_percent", longest) >= threshold;
}

/* The workers' most frequent line, and their mean shares. Workers with no sample are left out. */
struct loaders {
    size_t count;
    struct rule_row typical;
    double running, storage, delayed;
};

static struct loaders survey_loaders(struct rule_row primary)
{
    rule_row_vector workers = {0}, sampled = {0};
    struct loaders loaders = {.typical = {primary.evaluation}};
    size_t most = 0;
    list_workers(primary, &workers);
    vector_each(worker, &workers)
        if (rule_text(*worker, "top_line") ||
            rule_number(*worker, "running_percent") >= BUSY_WORKER_PERCENT)
            vector_push(&sampled, *worker);
    vector_each(worker, &sampled) {
        const char *line = rule_text(*worker, "top_line");
        size_t same = 1;
        vector_each(other, &sampled)
            same += line && rule_text_is(*other, "top_line", line);
        loaders.typical = same > most ? *worker : loaders.typical;
        most = MAX(most, same);
    }
    loaders.count = workers.count;
    loaders.running = mean_of(&sampled, "running_percent");
    loaders.storage = mean_of(&sampled, "storage_wait_percent");
    loaders.delayed = mean_of(&sampled, "cpu_wait_percent");
    vector_free(&workers);
    vector_free(&sampled);
    return loaders;
}

/* More workers help only if there are CPUs for them. */
static struct short_string suggest_workers(struct rule_row primary, const char *advice)
{
    struct rule_row machine = machine_of(primary), cgroup = cgroup_of(process_of(primary));
    double idle =
        round(rule_number(machine, "cpu_count") * (1 - rule_number(machine, "cpu_percent") / 100));
    if (is_throttled(cgroup, THROTTLED_PERCENT))
        return short_format(", and the job has used up its CPU limit; try a higher limit");
    if (!(idle >= 1))
        return short_format(", and no CPU is idle; try making that code faster");
    return short_format(", and %s idle; try %s",
                        idle > 1 ? short_format("%.0f CPUs are", idle).text : "1 CPU is", advice);
}

static struct short_string describe_loaders(struct rule_row primary, const struct loaders *loaders,
                                            bool names_rank)
{
    struct short_string owner = names_rank ? rank_text(primary) : short_format("it");
    struct short_string line = in_line_text(loaders->typical, "top_line");
    struct short_string who =
        short_format("%s%s %s", owner.text, names_rank ? "'s" : "s",
                     count_text((double)loaders->count, "loader worker").text);
    bool is_one = loaders->count == 1;
    if (!loaders->count)
        return short_format("; %s loads the data itself%s%s", owner.text,
                            in_line_text(primary, "data_line").text,
                            suggest_workers(primary, "loader workers").text);
    if (loaders->running + loaders->delayed >= BUSY_WORKER_PERCENT)
        return short_format("; %s %s busy%s%s", who.text, is_one ? "is" : "are", line.text,
                            suggest_workers(primary, "more workers").text);
    if (loaders->storage >= BUSY_WORKER_PERCENT)
        return short_format("; %s wait%s for storage%s", who.text, is_one ? "s" : "", line.text);
    return *line.text ? short_format("; %s %s mostly blocked%s", who.text, is_one ? "is" : "are",
                                     line.text)
                      : NO_TEXT;
}

RULE_CHECK(job_starved, job)
{
    if (!is_first_of_job(job))
        return;
    rule_row_vector mains = {0}, starved = {0};
    list_main_processes(job, &mains);
    vector_each(primary, &mains)
        if (is_starved(*primary, rule_threshold(job)))
            vector_push(&starved, *primary);
    if (starved.count && rule_condition_met(job)) {
        struct rule_row primary = *starved.items;
        struct loaders loaders = survey_loaders(primary);
        struct short_string label = job_label(job);
        if (starved.count < mains.count)
            label = short_format("%s of %s", ranks_text(&starved).text, label.text);
        rule_report(job, SEVERITY_WARNING, "%s wait%s for data %.0f%% of the time%s", label.text,
                    starved.count > 1 && starved.count < mains.count ? "" : "s",
                    mean_of(&starved, "steady_data_percent"),
                    describe_loaders(primary, &loaders, starved.count > 1).text);
        set_job_subject(job, primary);
    }
    vector_free(&mains);
    vector_free(&starved);
}

RULE_CHECK(gil_bound, process)
{
    if (!(rule_number(process, "gil_waiters") >= rule_threshold(process)) ||
        !(rule_number(process, "gil_samples") >= LEAST_GIL_SAMPLES) || !rule_condition_met(process))
        return;
    struct short_string line = in_line_text(process, "gil_line");
    /* The holder queues too, each time that it has had its turn. */
    rule_report(process, SEVERITY_WARNING,
                "%.0f threads of %s queue for the GIL%s%s; try processes in place of threads",
                rule_number(process, "gil_peak_waiters") + 1, job_label(process).text,
                *line.text ? ", which is mostly held" : "", line.text);
    set_job_subject(process, process);
}
