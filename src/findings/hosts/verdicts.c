#include "findings/hosts/verdicts.h"

#include "findings/rules/jobs.h"

/* Hosts begin to watch at different times, so their figures for one stall differ. */
#define LEAST_SHARE_OF_STALL 0.5
#define LEAST_STALL_SECONDS 2
/* A stall's length is rounded down to this, so that all hosts tell of it in the same words. */
#define STALL_STEP_SECONDS 10

static const char *host_of(const struct spread_job *job, struct rule_row row)
{
    for (size_t i = 0; i < job->mains.count; i++)
        if (job->mains.items[i].evaluation == row.evaluation)
            return job->hosts.items[i];
    return "";
}

/* "rank 5 on gpu-4" */
static struct short_string rank_on_host(const struct spread_job *job, struct rule_row row)
{
    return short_format("%s on %.200s", rank_text(row).text, host_of(job, row));
}

/* "7 ranks on 4 hosts", or "rank 0 on gpu-1". The rows of one host must be neighbours. */
static struct short_string ranks_on_hosts(const struct spread_job *job, const rule_row_vector *rows)
{
    size_t hosts = 0;
    vector_each(row, rows)
        hosts += row == rows->items || row->evaluation != row[-1].evaluation;
    return hosts == 1
               ? short_format("%s on %.200s", ranks_text(rows).text, host_of(job, *rows->items))
               : short_format("%zu ranks on %zu hosts", rows->count, hosts);
}

static bool has_other_host(const rule_row_vector *rows, struct rule_row row)
{
    vector_each(other, rows)
        if (other->evaluation != row.evaluation)
            return true;
    return false;
}

/* A rank that cannot be seen may be the true cause. */
static struct short_string describe_unseen(const struct spread_job *job, size_t unread)
{
    double unseen = fmax(job->world_size - (double)job->mains.count, 0) + (double)unread;
    return unseen > 0 ? short_format("; nothing is known of %s", count_text(unseen, "rank").text)
                      : NO_TEXT;
}

struct stall {
    rule_row_vector waiters;
    struct rule_row culprit; /* of the other ranks, the one that has stood still longest */
    size_t others, unread;
    double seconds; /* for which all waiters have stood still */
};

static struct stall survey_stall(const struct spread_job *job)
{
    struct stall stall = {.seconds = INFINITY};
    vector_each(primary, &job->mains) {
        if (!rule_text(*primary, "thread_state") || isnan(rule_number(*primary, "still_seconds"))) {
            stall.unread++;
        } else if (waits_for_job(*primary)) {
            vector_push(&stall.waiters, *primary);
            stall.seconds = fmin(stall.seconds, still_seconds(*primary));
        } else if (!rule_text_is(*primary, "thread_state", "listening")) {
            if (!stall.others++ || still_seconds(*primary) > still_seconds(stall.culprit))
                stall.culprit = *primary;
        }
    }
    return stall;
}

/* A rank that works, or is in a checkpoint, may well let the others go on soon. */
static void describe_stall(const struct spread_job *job, const struct stall *stall,
                           struct verdict *verdict)
{
    char cause[1024];
    struct rule_row culprit = stall->culprit;
    bool is_still =
        still_seconds(culprit) >=
        LEAST_SHARE_OF_STALL * fmin(stall->seconds, rule_number(culprit, "window_seconds"));
    double step = stall->seconds < STALL_STEP_SECONDS ? 1 : STALL_STEP_SECONDS;
    struct short_string label = job_label(culprit);
    struct short_string time = duration_text(floor(stall->seconds / step) * step);
    struct short_string place =
        is_still ? describe_place(culprit)
                 : short_format("is still working%s", in_line_text(culprit, "line").text);
    struct short_string others =
        stall->others > 1 ? short_format("; %s %s not wait either",
                                         count_text((double)stall->others - 1, "other rank").text,
                                         stall->others > 2 ? "do" : "does")
                          : NO_TEXT;
    FORMAT(cause, "%s %s, and %s wait%s for it%s%s", rank_on_host(job, culprit).text, place.text,
           ranks_on_hosts(job, &stall->waiters).text, stall->waiters.count > 1 ? "" : "s",
           others.text, describe_unseen(job, stall->unread).text);
    FORMAT(verdict->text, "%s has made no progress for %s: %s", label.text, time.text, cause);
    FORMAT(verdict->closing_text, "%s made no progress for %s: %s", label.text, time.text, cause);
    verdict->culprit = culprit;
    verdict->is_shared = true;
    verdict->severity =
        is_still && rule_number(culprit, "in_pause") != 1 ? SEVERITY_CRITICAL : SEVERITY_NOTICE;
}

bool judge_stall(const struct spread_job *job, double threshold, struct verdict *verdict)
{
    if (!job->is_stalled)
        return false;
    struct stall stall = survey_stall(job);
    bool has_culprit = stall.others && has_other_host(&stall.waiters, stall.culprit) &&
                       stall.seconds >= LEAST_STALL_SECONDS;
    if (has_culprit)
        describe_stall(job, &stall, verdict);
    vector_free(&stall.waiters);
    return has_culprit;
}

bool judge_straggler(const struct spread_job *job, double threshold, struct verdict *verdict)
{
    rule_row_vector waiters = {0};
    struct rule_row slow = find_straggler(&job->mains, threshold, &waiters);
    bool has_culprit = slow.pair.now && has_other_host(&waiters, slow);
    if (has_culprit) {
        *verdict = (struct verdict){slow, SEVERITY_WARNING};
        FORMAT(verdict->text, "%s is held up: %s wait%s %.0f%% of the time for %s, which %s",
               job_label(slow).text, ranks_on_hosts(job, &waiters).text,
               waiters.count > 1 ? "" : "s", mean_of(&waiters, "steady_wait_percent"),
               rank_on_host(job, slow).text, describe_straggler(slow).text);
    }
    vector_free(&waiters);
    return has_culprit;
}
